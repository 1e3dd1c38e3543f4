import pytest

from controller.cli.options import assigned
from controller.manifests.loading import load_one
from controller.model.errors import InvalidInput
from controller.project import Checkout


@pytest.fixture
def load(project):
    """What an environment should hold, after writing `text` as a manifest file."""

    def load(text=None, *, name="a.yaml", env=None, var=()):
        if text is not None:
            project.write(f"tools.d/{name}", text)
        opened = Checkout.open(project.root, assigned(var))
        return load_one(opened.tree, opened.config, opened.environment(env), opened.variables)

    return load


@pytest.fixture
def errors(load):
    def errors(*arguments, **options):
        with pytest.raises(InvalidInput) as raised:
            load(*arguments, **options)
        return [str(problem).removeprefix("tools.d/") for problem in raised.value.problems]

    return errors
