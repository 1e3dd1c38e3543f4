import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from controller.manifests.config import load_config
from controller.manifests.loading import load_one
from controller.manifests.schemas import AgentManifest
from controller.model.desired import Desired
from controller.model.errors import InvalidInput
from controller.tool_types.api_schema import ApiCallManifest
from tests.support.world import agent, api_tool, secret

SAMPLE = Path(__file__).with_name("vendor-answer.json").read_bytes()
KEYS = st.sampled_from([*ApiCallManifest.keys(), *AgentManifest.keys(), "definition", "data", "key", "value", "${v}"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | KEYS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4)
NOISE = st.binary(max_size=8) | st.sampled_from(
    [b"&a ", b"*a", b"<<: ", b"? ", b"${", b"\n---\n", b"!!map ", b"[", b"~"]
)
NAMES = st.sampled_from(["a.yaml", "a.json"])


class OneFile:
    def __init__(self, name, content):
        self.files = {f"tools.d/{name}": content}
        self.read = self.files.get

    def manifest_paths(self):
        return list(self.files), []


def loads_or_explains(name, content):
    tree = OneFile(name, content)
    config = load_config(tree)
    try:
        return isinstance(load_one(tree, config, config.environments["default"], {"v": "auth"}), Desired)
    except InvalidInput as error:
        return bool(error.problems) and all(each.location.line > 0 and each.remedy for each in error.problems)


@given(NAMES, st.binary() | VALUES.map(lambda value: json.dumps(value).encode()))
def test_arbitrary_file(name, content):
    assert loads_or_explains(name, content)


@given(NAMES, st.integers(0, len(SAMPLE)), st.integers(0, 20), NOISE)
def test_damaged_text(name, start, length, noise):
    assert loads_or_explains(name, SAMPLE[:start] + noise + SAMPLE[start + length :])


@given(NAMES, st.sampled_from([api_tool("a"), agent("a"), secret("A")]), KEYS, VALUES)
def test_replaced_field(name, manifest, key, value):
    assert loads_or_explains(name, json.dumps({**manifest, key: value}).encode())
