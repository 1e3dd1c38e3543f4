import pytest

BARE = "type: api_call\nname: a\ndescription: d\n"
API = BARE + "method: GET\nurl: https://a.test\n"
PARAMETER = "llmParameters: [{name: order_id, description: d, type: text}]\n"


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("# later\n", 1, "empty-file"),
        (BARE, 1, "incomplete-request"),
        (BARE + "method: GET\nurl: a.test", 5, "incomplete-request"),
        (API + "headers: {Authorization: Bearer abc}", 6, "literal-credential"),
        (API + "requestBody: {password: abc}", 6, "literal-credential"),
        (API + PARAMETER, 6, "unused-parameter"),
        (API + PARAMETER + "requestBody: '{{orderid}}'", 7, "misspelt-placeholder"),
        (API + "timeoutMs: 1000", 6, "field-without-effect"),
        (API + "auth: {type: none, token: T}", 6, "field-without-effect"),
    ],
)
def test_warning_fails_only_under_strict(project, text, line, code):
    project.write("tools.d/a.yaml", text)
    lenient, strict = project.run("validate"), project.run("validate", "--strict")
    (warning,) = lenient.err.splitlines()
    assert warning.startswith(f"tools.d/a.yaml:{line}: warning: ")
    assert warning.endswith(f"[{code}]")
    assert (lenient.status, strict.status) == (0, 1)


@pytest.mark.parametrize(
    "tail",
    [
        "timeoutMs:",
        "auth: {type: bearer, token: T, username: }",
        "headers: {Authorization: 'Bearer {{token}}'}",
        "headers: {Authorization: 'Bearer ${v}'}",
        "queryParams: [{'${v}': a}]",
        PARAMETER + "ignore: [requestBody]",
    ],
)
def test_no_warning(load, tail):
    assert load(API + tail, var=["v=key"]).warnings == ()
