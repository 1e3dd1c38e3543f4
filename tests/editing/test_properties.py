"""After a pull the plan is empty, whatever the account holds and however the manifests are written."""

import json
import re
import shutil

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from controller.sandbox.atoms.platform import AtomsPlatform
from tests.support.seeds import TIMES
from tests.support.world import KEY

MARK = "MARKED0credential"
EXAMPLES = settings(max_examples=10 * TIMES, phases=[Phase.generate])

_PIECES = ["a", "A", " ", "\n", "${x}", "$${", "{{id}}", ": ", " #", "'", '"', "\\", "é", "😀", "\x1b", "\x85", "\t"]
_PIECES += ["\r", "\u2028", "-", "*", "[", ",", ".", "null", "1e3", "no", "<<", "|", "../", "---", "?"]
texts = st.lists(st.sampled_from(_PIECES), max_size=4).map("".join)
names = st.sampled_from(["find", "Find", "find it", "find_it", "con", "a*", "../up", ""]) | texts
data = st.recursive(
    texts | st.sampled_from([None, True, 1, 1.5, 1e-7, "\ud800", {"token": MARK}, {"name": "secret", "value": MARK}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
_parameters = st.fixed_dictionaries(
    {"name": st.sampled_from("abc"), "type": st.sampled_from(["text", "enum"]), "description": texts.map("d{}".format)},
    optional={"values": st.lists(texts, max_size=2), "required": st.booleans()},
)
_pairs = st.lists(
    st.fixed_dictionaries({"key": texts | st.sampled_from(["Accept", "accept"]), "value": texts})
    | st.just({"key": "api_key", "value": MARK}),
    max_size=3,
)
_COMMON = {"description": texts, "enabled": st.booleans(), "llmParameters": st.lists(_parameters, max_size=3)}
FIELDS = {
    "api_call": {
        **_COMMON,
        "method": st.sampled_from(["GET", "post", "HEAD"]),
        "url": texts | st.sampled_from(["https://a.example/x", f"https://u:{MARK}@a.example", f"/x?key={MARK}"]),
        "timeout": st.sampled_from([5, 5000, 8000]),
        "headers": st.dictionaries(st.sampled_from(["Accept", "User-Agent", "a:b"]), texts) | st.just({"X": MARK}),
        "headersArray": _pairs,
        "queryParams": _pairs,
        "requestBody": data.map(json.dumps) | texts | st.just(f"password={MARK}"),
        "auth": st.sampled_from(["KEY", MARK, "a b"]).map(lambda token: {"type": "bearer", "token": token}),
    },
    "client_tool": {
        **_COMMON,
        "timeoutMs": st.sampled_from([1, 2000]),
        "fillerPhrases": st.lists(texts, max_size=3),
    },
    "end_call": {},
}
tools = st.one_of(
    st.fixed_dictionaries({"type": st.just(kind), "name": names}, optional=fields) for kind, fields in FIELDS.items()
)


def references(ids):
    return st.lists(st.sampled_from([*ids, "tool_" + "0" * 24]), unique=True, max_size=3)


def fill_account(world, draw):
    world.sandbox.platform = world.platform = AtomsPlatform(clock=world.clock.now)
    world.platform.api_key = KEY
    world.console = console = world.platform.console
    shutil.rmtree(world.root / "tools.d", ignore_errors=True)
    world.configure(prune=True, rateLimit=100_000)
    console.add_secret("KEY")
    kinds = {console.add_tool(tool, raw=True): tool["type"] for tool in draw(st.lists(tools, min_size=1, max_size=5))}
    agents = [console.add_agent(name, tool_refs=draw(references(kinds))) for name in draw(st.lists(names, max_size=2))]
    return kinds, agents


def contents(world):
    return {path: path.read_bytes() for path in sorted((world.root / "tools.d").iterdir())}


def pull_and_check(world):
    result = world.run("pull")
    assert result.status == 0, result.text
    assert world.plan().actions == []
    files = contents(world)
    assert MARK not in result.text
    assert MARK.encode() not in b"".join(files.values())
    return files


@EXAMPLES
@given(source=st.data())
def test_any_account_is_adopted(world, source):
    fill_account(world, source.draw)
    files = pull_and_check(world)
    assert world.run("pull").status == 0
    assert contents(world) == files


def restyled(text, style):
    """The same manifest as a person might keep it, with a numbered comment wherever one fits."""
    manifest = yaml.load(text, yaml.CSafeLoader)
    if style == "json":
        return json.dumps({"definition": manifest} if "type" in manifest else manifest, indent=2)
    if style != "pulled":
        value = [manifest] if style == "list" else manifest
        options = {"default_flow_style": {"flow": True, "mixed": None}.get(style, False)}
        text = yaml.dump(value, sort_keys=False, width=30 if style == "flow" else 999, **options)
    lines = text.split("\n")
    meaning = yaml.load(text, yaml.CSafeLoader)
    for number in range(len(lines)):
        trial = [*lines[:number], f"{lines[number]} # note{number}!", *lines[number + 1 :]]
        try:
            lines = trial if yaml.load("\n".join(trial), yaml.CSafeLoader) == meaning else lines
        except yaml.YAMLError:
            continue
    return "\n".join(lines)


@EXAMPLES
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@given(source=st.data())
def test_console_edits_are_taken_in_and_comments_stay(world, newline, source):
    draw = source.draw
    kinds, agents = fill_account(world, draw)
    assert world.run("pull").status == 0
    for path, content in contents(world).items():
        style = draw(st.sampled_from(["pulled", "list", "flow", "mixed", "json"]))
        # PyYAML writes by YAML 1.1, where this is text.
        style = "pulled" if b"1e3" in content else style
        path.unlink()
        text = restyled(content.decode(), style).replace("\n", newline)
        path.with_suffix(".json" if style == "json" else ".yaml").write_bytes(text.encode())
    before = contents(world)
    for tool_id, kind in kinds.items():
        world.console.edit_tool(tool_id, **draw(st.fixed_dictionaries({}, optional=FIELDS[kind])))
    for agent_id in agents:
        world.console.edit_draft(agent_id, tool_refs=draw(references(kinds)))
        world.console.publish(agent_id)
    after = pull_and_check(world)
    for path, content in before.items():
        assert set(re.findall(rb"# note\d+!", content)) == set(re.findall(rb"# note\d+!", after[path]))
