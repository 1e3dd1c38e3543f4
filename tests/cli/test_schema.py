import json
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from controller.cli.main import run
from tests.support.world import agent, api_tool, client_tool

REPOSITORY = Path(__file__).parents[2]


@cache
def _checked(text):
    schema = json.loads(text)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.fixture
def validator(capsys):
    def build(*flags):
        assert run(["schema", *flags]) == 0
        return _checked(capsys.readouterr().out)

    return build


def examples():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md")]
    texts = [block for page in pages for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)]
    files = [*(REPOSITORY / "tools.d").rglob("*.yaml"), *(REPOSITORY / "controller/cli/templates").glob("*.yaml")]
    texts += [path.read_text() for path in (*files, REPOSITORY / "toolsync.yaml")]
    return [document for text in texts for document in yaml.safe_load_all(text)]


def test_every_manifest_and_config_in_the_repository_and_the_docs_fits(validator):
    manifests, configs = validator(), validator("--config")
    # An agent with inline tools is a seed for the sandbox, and no manifest.
    documents = [each for each in examples() if "tools" not in each]
    assert len(documents) > 15
    for document in documents:
        (configs if "version" in document and "kind" not in document else manifests).validate(document)


@pytest.mark.parametrize(
    ("manifest", "valid"),
    [
        ({"definition": api_tool("a")}, True),
        (agent("A", vars={"x": 1}, atoms={"firstMessage": "Hi."}), True),
        (agent("A", elevenlabs={"conversation_config": {"agent": {"prompt": {"llm": "gpt-4.1"}}}}), True),
        (agent("A", atoms={"prompt": "Hi."}), False),
        (agent("A", overrides={"default": {"atoms": {"firstMessage": None}}}), True),
        (agent("A", atoms=["a"]), False),
        (agent("A", kore={}), False),
        ([api_tool("a", method="get", timeout="${t}", headers={"X": 10}, auth=None), agent("A")], True),
        (client_tool("a", type="CLIENT_TOOL"), True),
        ([api_tool("t", kind="Template"), {"extends": ["t"], "name": "a", "headers": {"X": None}}], True),
        ({"kind": "Template", "name": "a b", "type": "api_call", "timeout": 2000}, True),
        ([{"kind": "Template", "name": "t", "toolRefs": []}, {"kind": "Agent", "extends": "t", "name": "A"}], True),
        ({"kind": "Template", "timeout": 2000}, False),
        ({"extends": "a", "type": "api_call", "timeot": 2000}, False),
        (api_tool("a", overrides={"live": {"extends": "b"}}), False),
        (api_tool("a", timeot=1000), False),
        (api_tool("a", timeout=5), False),
        (api_tool("a", method="FETCH"), False),
        (api_tool("a", type="end_call"), False),
        ({"type": "api_call", "name": "a"}, False),
        ({"name": "a"}, False),
        ([agent("A", tools=[])], False),
        (agent("A", replaceInline=True, playbooks={"a": [], "b": {"toolRefs": [], "prompt": "Hi"}}), True),
        (agent("A", playbooks={"a": {"promt": "Hi"}}), False),
        (api_tool("a", accept=["parameter-removed"]), True),
        (api_tool("a", accept=["parameter-gone"]), False),
    ],
    ids=str,
)
def test_the_schema_agrees_with_validate(validator, project, manifest, valid):
    project.write("tools.d/a.json", json.dumps(manifest))
    assert validator().is_valid(manifest) == valid
    assert (project.run("validate", "--var", "t=2000").status == 0) == valid


def test_the_shell_completes_commands_and_flags(project):
    def complete(words):
        env = {"_TOOLSYNC_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return project.run_process(env=env).out.split()

    assert complete("toolsync p") == ["plan", "pull"]
    assert complete("toolsync apply --al") == ["--allow-deletes"]
