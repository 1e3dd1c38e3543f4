import pytest

API = "type: api_call\nname: a\ndescription: d\n"
TOKEN = "sk_live_9f8e7d6c5b4a"


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("metod: GET", "4: unknown key 'metod'; did you mean 'method'?"),
        ("timeout: 5", "4: 'timeout' must be at least 1000; change the number"),
        ("timeout: 5s", "4: 'timeout' must be a whole number; write digits alone"),
        ("enabled: maybe", "4: 'enabled' must be true or false; write one of the two"),
        (
            "url: a\nurl: b",
            "5: the key 'url' is repeated, first on line 4; keep one, or put '---' between two manifests",
        ),
        ("url: {{id}}", '4: YAML reads an unquoted {{…}} as a mapping; quote the value, as in "{{id}}"'),
        ("url: !x a", "4: YAML reads a leading '!' as a tag, and toolsync has none; quote the value"),
        ("url: \x01", "4: this line holds a control character; remove it, or escape it inside double quotes"),
        ("auth: {type: bearer}", "4: bearer auth lacks 'token'; add what is missing"),
        ("headers: {A:b}", "4: a header's name and value run together; put a space after the colon"),
        ("headers: {A: b}\nheadersArray: [{key: A}]", "5: the header 'A' has two different values; keep one"),
        ("ignore: [name]", "4: 'name' identifies the tool; it cannot be ignored"),
        ("ignore: [auth.token]", "4: 'auth' can be ignored only as a whole; write 'auth'"),
        ("extra: {url: a}", "4: toolsync knows the field 'url'; move it out of 'extra'"),
        ("extra: {a: [~]}", "4: the platform refuses null; give a value, or leave the field out"),
        ("environments: [qa]", "4: there is no environment 'qa'; add it to toolsync.yaml"),
        (
            "llmParameters: [{name: p, description: d, type: enum}]",
            "4: the enum 'p' has no values; list them under 'values'",
        ),
        (
            "renamedFrom: [a]",
            "1: renamedFrom names 'a', which is still declared at tools.d/a.yaml:1; "
            "remove that manifest, or this entry",
        ),
        (
            "---\n" + API,
            "5: the tool 'a' is also declared at tools.d/a.yaml:1; keep one, or give each its own 'environments'",
        ),
        ("---\nkind: Agnet", "5: 'kind' must be Tool, Agent, Secret or Template; did you mean 'Agent'?"),
        ("---\n{kind: Agent, toolRefs: []}", "5: an agent needs a name or an id; add 'name'"),
        (
            "renamedFrom: [b]\n---\n{kind: Agent, name: x, toolRefs: [b]}",
            "6: no tool 'b' is declared for environment 'default'; use its new name, 'a'",
        ),
        (
            "---\n- {kind: Secret, name: T, version: 2}\n- {kind: Secret, name: T_V2}",
            "6: the secret at tools.d/a.yaml:5 is stored under this name; keep one",
        ),
    ],
)
def test_message(errors, tail, message):
    assert errors(API + tail) == [f"a.yaml:{message}"]


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("a.yaml", f"```yaml\n{API}```", "remove the Markdown fence"),
        ("a.json", "```json\n{}\n```", "remove the Markdown fence"),
        ("a.json", "{\n<<<<<<< HEAD\n}", "finish the Git merge that left this marker"),
        ("a.yaml", "a:\xa0b\nc: d", "replace the no-break space after the colon on line 1 with a plain one"),
        ("a.yaml", "a:\n\tb: c", "indent with plain spaces, not tabs or no-break spaces"),
        ("a.yaml", "a: Note: é", "quote a value that holds ': ', or line this key up with its neighbours"),
        ("a.yaml", "é: !a!b c", "quote the value"),
        ("a.yaml", "a: !{x}", "quote the value"),
    ],
)
def test_syntax_remedy(errors, name, text, remedy):
    assert [error.rpartition("; ")[2] for error in errors(text, name=name)] == [remedy]


@pytest.mark.parametrize(
    ("text", "line"),
    [('é: b\nc: "d\ne: f\n', 2), ("a: 'b\nc\n---\nd", 1), ("a: b\nc\n\nd: e", 2), ('a: "b\n  c\\q"', 2)],
    ids=["open-quote", "open-quote-before-a-document", "no-colon", "escape"],
)
def test_a_syntax_error_is_placed_where_it_can_be_mended(errors, text, line):
    assert errors(text)[0].startswith(f"a.yaml:{line}: not valid YAML")


def test_all_errors_come_at_once_and_nothing_is_written(world):
    world.write("tools.d/a.yaml", API + "timeout: 1\nmetod: GET")
    world.write("tools.d/b.json", "{,}")
    world.write("tools.d/c.yaml", "{type: client_tool, name: fine, description: d}")
    result = world.apply()
    places = [line.split(": ")[0] for line in result.err.splitlines() if line.startswith("tools.d/")]
    assert places == ["tools.d/a.yaml:4", "tools.d/a.yaml:5", "tools.d/b.json:1"]
    assert (result.status, world.writes()) == (1, [])


@pytest.mark.parametrize(
    "tail",
    [
        'headers: {Authorization: "Bearer @',
        "headers:\n  Authorization: Bearer @: x",
        "headers: {Authorization:Bearer @}",
        "headers: {@: [a]}",
        "headersArray: [{key: @, value: a}, {key: @, value: b}]",
        "auth: {type: bearer, token: Bearer @}",
        "auth: {type: bearer, token: T, @}",
        "url: https://a.test?key=@",
        "method: @",
        "url: *@",
        "url: ${@}",
        "ignore: [@]",
        "environments: [@]",
    ],
)
def test_no_message_repeats_a_credential(project, tail):
    project.write("tools.d/a.yaml", API + tail.replace("@", TOKEN))
    result = project.run("validate", "--strict")
    assert result.status == 1
    assert "tools.d/a.yaml:" in result.err
    assert TOKEN not in result.text
