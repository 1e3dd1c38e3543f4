import pytest

from controller.cli.project import Project
from controller.model.errors import InvalidInput


@pytest.fixture
def load(project):
    """What an environment should hold, after writing `text` as a manifest file."""

    def load(text=None, *, name="a.yaml", env=None, var=()):
        if text is not None:
            project.write(f"tools.d/{name}", text)
        opened = Project.open(project.root, var)
        return opened.load(opened.environment(env))

    return load


@pytest.fixture
def errors(load):
    def errors(*arguments, **options):
        with pytest.raises(InvalidInput) as raised:
            load(*arguments, **options)
        return [str(problem).removeprefix("tools.d/") for problem in raised.value.problems]

    return errors
