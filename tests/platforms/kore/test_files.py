from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.platforms.kore.abl import UnreadableFile, read_agent
from controller.platforms.kore.code_tool import KORE_CODE_TOOL
from controller.platforms.kore.tool_file import read_tools, write_tool
from tests.support.tool_files import ADD_TAX, UNTIDY
from tests.support.world import code_tool

FRAGMENTS = ['"', "\\", "\n", "\r", "\t", " ", "  ", "#", ": ", "|", ",", "(", ")", "->", "=", "'", "\u2028", "\x85"]
FRAGMENTS += ["TOOLS:", "code: |", "type: http", 'Allowed values: ["x"]', "\\n", "é", "a"]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=8).map("".join)
names = st.text("abc_", min_size=1, max_size=4)


@st.composite
def parameters(draw):
    kind = draw(st.sampled_from(["string", "number", "boolean", "enum", "object"]))
    parameter = {"name": draw(names), "type": kind, "description": draw(texts), "required": draw(st.booleans())}
    if kind == "enum":
        parameter["values"] = draw(st.lists(texts, min_size=1, max_size=3))
    if kind == "object":
        parameter["schema"] = {"type": "object", "properties": {draw(texts): {"type": "string"}}}
    defaults = {"number": st.integers(), "boolean": st.booleans(), "object": st.dictionaries(texts, texts, max_size=2)}
    return parameter | ({"default": draw(defaults.get(kind, texts))} if draw(st.booleans()) else {})


@given(texts, texts.filter(str.strip), st.lists(parameters(), max_size=3, unique_by=lambda each: each["name"]))
def test_a_tool_survives_writing_and_reading(description, code, declared):
    tool = code_tool("a", description=description, code=code, parameters=declared)
    text = write_tool(tool)
    (read,) = read_tools(text)
    assert KORE_CODE_TOOL.canonical(read) == KORE_CODE_TOOL.canonical(tool)
    assert write_tool(read, text) == text


@given(st.sampled_from([ADD_TAX, UNTIDY, "TOOLS:\n  ", ""]), st.integers(0, 400), st.integers(0, 20), texts)
def test_any_text_gives_a_result_or_a_named_error(sample, at, dropped, noise):
    text = sample[:at] + noise + sample[at + dropped :]
    assert read_agent("agents/a.agent.abl", text).row.name
    with suppress(UnreadableFile):
        assert all(KORE_CODE_TOOL.canonical(tool)["name"] for tool in read_tools(text))


def test_the_written_form():
    declared = [
        {"name": "net", "type": "number", "description": "Amount before tax.", "required": True},
        {"name": "region", "type": "string"},
        {"name": "rate", "type": "number", "default": 20},
    ]
    description, code = (
        'Add "sales tax"\nto a net amount.\n',
        "const gross = $net * 1.2;\r\n\r\n  return { gross };\r\n",
    )
    tool = code_tool("add_tax", description=description, language="javascript", code=code, parameters=declared)
    assert write_tool(tool) == ADD_TAX


def test_what_toolsync_does_not_know_keeps_its_spelling():
    (tool,) = read_tools(UNTIDY)
    assert [each["type"] for each in tool["parameters"]] == ["string[]", "{day: date, at?: string}", "string"]
    assert (tool["parameters"][2]["default"], tool["code"], tool["side_effects"]) == ("a, b)", "return 1", False)
    text = write_tool({**tool, "code": "return 2"}, UNTIDY)
    for kept in ("-> {found: {id: string}[]}\n", "auth_profile: crm_login\n", "      ids:\n        hidden: true\n"):
        assert kept in text
    assert (
        "    hints:\n      cacheable: true\n      tags:\n        - slow\n    notes: |\n      code: not this\n" in text
    )
    assert read_tools(write_tool(tool))[0]["hints"] == tool["hints"]


@pytest.mark.parametrize("key", ["outputs", "language", "name", "returns"])
def test_a_remote_key_named_like_a_manifests_field_survives(key):
    previous = ADD_TAX.replace("    params:", f"    {key}: theirs\n    params:")
    assert write_tool(read_tools(previous)[0], previous) == previous


@pytest.mark.parametrize("text", ["", "TOOLS:", "TOOLS:\n  a(b: string", "TOOLS:\n  a(b) -> x", "TOOLS:\n  MARK"])
def test_an_unreadable_file_is_named_without_being_quoted(text):
    with pytest.raises(UnreadableFile) as error:
        read_tools(text)
    assert "MARK" not in str(error.value)


def test_only_an_agents_signatures_are_read():
    text = (
        "AGENT: Billing_Desk\nTOOLS:\n  add_tax(net: number, region?: string) -> object\n    hints:\n"
        "      - other(x: string) -> y\n# a comment\n\n  refund\nFLOW:\n  later(a: string) -> b\n"
    )
    agent = read_agent("agents/billing_desk.agent.abl", text)
    assert (agent.row.name, [each.target for each in agent.head.read_only_refs]) == (
        "Billing_Desk",
        ["add_tax", "refund"],
    )
    assert agent.head.signatures == {"add_tax": {("net", "number", True), ("region", "string", False)}}


def test_a_rewrite_keeps_other_sections_comments_and_keys_that_a_manifest_also_has():
    before = (
        '# Owned by billing.\nVERSION: "2"\nTOOLS:\n  # Rounds down.\n  a() -> object\n    type: sandbox\n'
        "    # Ask before changing.\n    outputs:\n      total: number\n    name: Tax\n    returns: cents\n"
        "    code: |\n      # Old.\n      return 1\n\n# Reviewed.\nLIMITS:\n  calls: 5"
    )
    (tool,) = read_tools(before)
    text = write_tool({**tool, "language": "python", "code": "return 2"}, before)
    assert set(before.split("\n")) - set(text.split("\n")) <= {"      # Old.", "      return 1", ""}
    (read,) = read_tools(text)
    assert (read["code"], write_tool(read, text), "# Old." in text) == ("return 2", text, False)


def test_tools_on_an_agents_tools_line_are_references_too():
    assert [each.target for each in read_agent("a", "TOOLS: [add_tax, refund]").head.read_only_refs] == [
        "add_tax",
        "refund",
    ]
