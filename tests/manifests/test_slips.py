"""What goes live is what was meant, or a message names the slip."""

import pytest
import yaml

from controller.documents.parsing import parse
from controller.documents.writing import manifest_text

HEAD = "type: api_call\nname: a\nmethod: POST\n"
API = HEAD + "description: d\nurl: https://a.test\n"
COUNT = "llmParameters: [{name: n, description: d, type: number}]\n"


def codes(desired):
    return [warning.warning_code for warning in desired.warnings]


@pytest.mark.parametrize(
    ("tail", "code"),
    [
        ("requestBody:\n  a: Find order #12 by id", "cut-by-comment"),
        ("requestBody:\n  a: Press # to go on", "cut-by-comment"),
        ("requestBody:\n  a: Get the order # of a caller", "cut-by-comment"),
        ("requestBody:\n  a: Find the order\n    #12 by id", "cut-by-comment"),
        ("requestBody:\n  channel: #general", "cut-by-comment"),
        ("requestBody: [\n  é in #general\n ]", "cut-by-comment"),
        ("extra: {version: 1.10}", "zeros-dropped"),
        ("renamedFrom: [b\u200b]", "invisible-character"),
        ("requestBody: {'a\u200b': 1}", "invisible-character"),
        ("requestBody: {a: '{{b\u2060}}'}", "invisible-character"),
        ("requestBody: '{\"a\": {{b}},}'", "broken-json"),
        ("requestBody: a=b\nheaders: {content-type: application/json}", "broken-json"),
        (COUNT + "requestBody: {a: '{{n}}'}", "placeholder-type"),
        (COUNT.replace("number", "text") + "requestBody: {a: {{n}}}", "placeholder-type"),
    ],
)
def test_warning(load, tail, code):
    assert codes(load(API + tail)) == [code]


@pytest.mark.parametrize(
    "tail",
    [
        "timeout: 2000 #ms",
        "tests: [{name: t, input: {price: 10.50}}]",
        "requestBody: #later\n  a: Find an order. # shown to callers\n  b: Find it  # for now\n  c: 'a #1' #x",
        "requestBody: a={{b}}&c=d",
        "requestBody: <a>{{b}}</a>",
        "requestBody: '[urgent] {{b}}'",
        "requestBody: '{a'\nheaders: {Content-Type: text/plain}",
        "requestBody: {a: 0.00001, b: 1.0, c: -3, d: !!float 1.10, e: '007', f: 1.0e-07}",
        "queryParams: [{key: 'a b', value: c}, {key: flag}]",
        COUNT + "requestBody: {a: 'all {{n}}'}",
    ],
)
def test_quiet(load, tail):
    assert codes(load(API + tail)) == []


def cuts(text):
    return [(each.location.line, each.cause) for each in parse("a.yaml", text.encode())[1]]


@pytest.mark.parametrize(
    "text",
    [
        "description: Look up an order # given by the caller",
        "description: Look up order #123",
        "description: Look up an order # TODO",
        "description: Ask them to press #",
        "description: Order # of the caller",
        "description: Its number, e.g. #123",
        "description: Finds order no. #123",
        "description: Wait for 30 # of them",
        "description: #1 tool",
        "description: ऑर्डर खोजें # कॉलर का",
        "description: 查询订单 #123",
        "name: Support line #2",
        "fillerPhrases:\n- One moment # please",
        "playbooks:\n  a:\n    prompt: Ask for the order # first",
        "requestBody:\n  name: Order for {{id}} # of today",
        "requestBody:\n  color: #ff0000",
        "requestBody:\n  subject: Ticket #{{id}}",
        "requestBody:\n  subject: order #${number}",
        "requestBody:\n  channel: #{{team}}",
        "description: Order-lookup #2",
        "headers:\n  X-Note: order #12",
        "vars:\n  greeting: Hello {{name}} # and welcome",
        "elevenlabs:\n  first_message: Ask for the # key",
    ],
)
def test_free_text_is_cut(text):
    assert len(cuts(text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "timeout: 5000 #5 seconds",
        "timeout: #5000",
        "timeout: #${slow}",
        "url: ${api}/orders #${old_api}/orders",
        "code: return total # in cents",
        "enabled: false # for now",
        "method: POST #1 choice",
        "name: get_order #1 in use",
        "name: Support line # the main one",
        "values:\n- in transit # not yet delivered",
        "toolRefs:\n- refund # rarely",
        "promptFile: my prompts/support line.md # ours",
        "url: https://a.test/orders #12 in the tracker",
        "from:\n  operation: POST /orders # the new one",
        "description: Look up an order. # given by the caller",
        "description: Look up an order. #123",
        "description: Say yes or no. # short",
        'description: Ask "which one?" # short',
        "description: 查询订单。 # 备注",
        "description: Look up an order  # two spaces",
        "description: Look up an order  #123",
        "description: Look up an order\t# a tab",
        "description: Look up an order\n  # more below",
        "description: Look up an order\n#2 is next",
        "description: # later",
        "description: ${text} # from vars",
        "headers:\n  Authorization: Bearer ${token} # from CI",
        "headers:\n  Content-Type: application/json; charset=utf-8 # needed",
        "requestBody:\n  city: Paris # the default\n  source: voice #ours\n  n: 3 #4 is too many",
        "vars:\n  host: api.example.com #1\n  tenant: acme-eu # ours",
    ],
)
def test_a_comment_is_a_comment(text):
    assert cuts(text) == []


def test_a_cut_is_reported_on_the_line_of_its_key_or_item():
    text = "description: &d\n  Find an\n  order #1\nb:\n- x\n- Find an order\n    #2\nc: *d\nd: Find it #3"
    assert [(line, cause.partition(" starts")[0]) for line, cause in cuts(text)] == [
        (1, "' #' on line 3"),
        (6, "' #' on line 7"),
        (8, "' #' on line 3"),
        (9, "' #'"),
    ]


def test_no_cut_goes_unreported_in_a_long_file():
    assert len(cuts("- Find order #1\n" * 1_200)) == 1_200


def test_a_cut_variable_is_reported(project, load):
    project.write("toolsync.yaml", "environments:\n  dev:\n    vars:\n      a: Desk #2\n")
    assert [str(warning.location) for warning in load(API).warnings] == ["toolsync.yaml:4"]


@pytest.mark.parametrize(
    "url", ["h://a\n  /b", "'h://a\n  /b'", '"h://a\n  /b"', ">-\n  h://a\n  /b", "|\n  h://a\n  /b", "${u}/b"]
)
def test_folded_url(project, errors, url):
    project.write("toolsync.yaml", "environments:\n  dev:\n    vars:\n      u: >\n        h://a\n")
    assert "folded over lines" in errors(f"{HEAD}description: d\nurl: {url}\n")[0]


@pytest.mark.parametrize("url", ['"h://a\\\n  /b"', ">\n  h://a/b"])
def test_url_on_other_lines(load, url):
    assert load(f"{HEAD}description: d\nurl: {url}\n").tools[0].definition["url"] == "h://a/b"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (API.replace("name: a", "name: a\u200b"), "ZERO WIDTH SPACE (U+200B)"),
        (API.replace("name: a", "name:\xa0a"), "NO-BREAK SPACE (U+00A0)"),
        (API + "headers:\n\xa0\xa0A: b", "NO-BREAK SPACE (U+00A0)"),
        (API + "ignore:\n \u3000- url", "IDEOGRAPHIC SPACE (U+3000)"),
        (API + "---\n{kind: Agent, name: b, toolRefs: [a\u2060]}", "WORD JOINER (U+2060)"),
        (API + "requestBody: {a: order #12}\n", "quote the value on line 6"),
        *((API + f"requestBody: {{a: [{n}]}}", "quote it") for n in ("+1555", "007", "0x1F", "1e3", "9" * 20)),
        (API + "extra: {a: 007}", "quote it"),
        (API + "tests: [{name: t, input: {a: 007}}]", "quote it"),
    ],
)
def test_error(errors, text, words):
    assert words in errors(text)[0]


@pytest.mark.parametrize(
    "tail",
    [
        "headers: {Authorization Bearer abc}",
        "headers: {X-Key=abc}",
        "headers: {Authorization Basic abc: d}",
        "headersArray: [{key: 'X-Key: abc'}]",
        "queryParams: [{key: token=abc}]",
    ],
)
def test_name_and_value_run_together(errors, tail):
    (error,) = errors(API + tail)
    assert "run together" in error
    assert "abc" not in error


def test_an_unquoted_placeholder_goes_live_unquoted(world):
    world.write("tools.d/a.yaml", API + COUNT + "requestBody:\n  a: {{n}}\n  b: [{{ n }}, '{{c}}']\n")
    world.apply()
    assert world.definition("a")["requestBody"] == '{"a": {{n}}, "b": [{{ n }}, "{{c}}"]}'


def test_an_ignored_part_survives_beside_an_unquoted_placeholder(world):
    world.write("tools.d/a.yaml", API + "requestBody: {a: {{n}}, b: kept}")
    world.apply()
    world.write("tools.d/a.yaml", API + "requestBody: {c: {{n}}}\nignore: [requestBody.b]")
    world.apply()
    assert world.definition("a")["requestBody"] == '{"c": {{n}}, "b": "kept"}'


def test_what_is_written_loads_again(load):
    extra = {"long": 10**20, "small": 1e-7, "a\u3164": 1}
    (tool,) = load(manifest_text({**yaml.safe_load(API), "url": "h://a\n/b", "extra": extra})).tools
    assert tool.definition["url"] == "h://a\n/b"
    assert tool.extra == {(key,): value for key, value in extra.items()}
