import pytest

TOOL = "type: api_call\nname: a\ndescription: "


@pytest.mark.parametrize(
    ("written", "value"),
    [("${v}", 'a"\nb: ${v}'), ("$${v}", "${v}"), ("$.a $5 $query {{x}} ${{x}}", "$.a $5 $query {{x}} ${{x}}")],
)
def test_filling(load, written, value):
    assert load(TOOL + written, var=['v=a"\nb: ${v}']).tools[0].definition["description"] == value


def test_precedence(load, project, monkeypatch):
    project.configure(vars={"a": "file", "b": "file", "c": "file"})
    monkeypatch.setenv("TOOLSYNC_VAR_a", "process")
    monkeypatch.setenv("TOOLSYNC_VAR_b", "process")
    assert load(TOOL + "${a} ${b} ${c}", var=["a=flag"]).tools[0].definition["description"] == "flag process file"


def test_other_process_variables_are_out_of_reach(errors, monkeypatch):
    monkeypatch.setenv("SMALLEST_API_KEY", "k")
    assert errors(TOOL + "${SMALLEST_API_KEY}") == [
        "a.yaml:3: the variable 'SMALLEST_API_KEY' is not defined for environment 'default'; "
        "set it under vars in toolsync.yaml, with --var, or as a TOOLSYNC_VAR_<name> that is not empty"
    ]


def test_keys_that_become_equal_are_refused(errors):
    assert errors(TOOL + "d\nheaders:\n  A: x\n  ${v}: y", var=["v=A"]) == [
        "a.yaml:6: with variables filled in, this key repeats the one on line 5; keep one"
    ]


def test_a_manifest_is_filled_only_in_its_environments(load, project):
    project.write("toolsync.yaml", "environments: {one: {sandbox: true, vars: {t: 2000}}, two: }")
    assert load(TOOL + "d\ntimeout: ${t}\nenvironments: [one]", env="one").tools[0].definition["timeout"] == 2000
    assert load(env="two").tools == ()
