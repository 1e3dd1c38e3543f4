import pytest

from controller.manifests.config import choose_environment, load_config
from controller.model.errors import SetupError
from controller.sources.directory import Directory


@pytest.mark.parametrize(
    ("setting", "attribute", "value"),
    [
        ("", "prune", ()),
        ("prune: true", "prune", ("*",)),
        ("prune: [a_*]", "prune", ("a_*",)),
        ("target: Atoms", "rate_limit", 10),
        ("rateLimit: 2.5", "rate_limit", 2.5),
        ("sandbox: true", "sandbox", True),
        ("apiKeyEnv: SMALLEST_B", "api_key_variable", "SMALLEST_B"),
        ("organizationId: 0640e1", "account_id", "0640e1"),
        ("maxDeletes: 0", "max_deletes", 0),
        ("onDrift: HOLD", "on_drift", "hold"),
        ("suspend: true", "suspend", True),
        ("vars: {v: 1.10}", "variables", {"v": "1.10"}),
    ],
)
def test_setting(project, setting, attribute, value):
    project.write("toolsync.yaml", f"defaultEnvironment: p\nenvironments:\n  s: {{sandbox: true}}\n  p: {{{setting}}}")
    assert getattr(choose_environment(load_config(Directory(project.root)), None), attribute) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 2", "version 2 is not known"),
        ("# later", "the file is empty"),
        ("[a]", "the file must be one mapping"),
        ("defaultEnvironment: p", "there is no environment 'p'"),
        ("environments: {../p: }", "this cannot name an environment"),
        ("environments: {p: {baseUrl: a}}", "unknown key 'baseUrl'"),
        ("environments: {p: {prune: a_*}}", "'prune' must be true, false or a list of name patterns"),
        ("environments: {p: {rateLimit: 0}}", "'environments.p.rateLimit' must be at least 0.01"),
        ("environments: {p: {vars: {1a: b}}}", "this is not a variable's name"),
        ("environments: {p: {apiKeyEnv: HOME}}", "'apiKeyEnv' must be a variable's name that starts with SMALLEST_"),
        (
            "environments: {p: {organizationId: a}, q: }",
            "environment 'q' has no organizationId, so another environment's key could be used for it",
        ),
    ],
)
def test_refused(project, errors, text, cause):
    project.write("toolsync.yaml", text)
    assert [error.partition(";")[0] for error in errors()] == [f"toolsync.yaml:1: {cause}"]


def test_yml_is_not_passed_over(project, errors):
    project.write("toolsync.yml", "version: 1")
    assert errors() == ["toolsync.yml:1: this file is not read; rename it to toolsync.yaml"]


def test_several_environments_need_a_choice(project, load):
    project.write("toolsync.yaml", "environments: {p: , s: {sandbox: true}}")
    with pytest.raises(SetupError, match=r"--env \(p, s\)"):
        load()


@pytest.mark.parametrize(
    ("prefix", "prune", "shared"), [("q_", "[q_*]", ""), ("p_", "false", "p_a"), ("q_", "true", "p_a")]
)
def test_shared_organization(project, prefix, prune, shared):
    first = "p: {organizationId: o, vars: {x: p_}}"
    second = f"q: {{organizationId: o, prune: {prune}, vars: {{x: {prefix}}}}}"
    project.write("toolsync.yaml", f"environments:\n  {first}\n  {second}")
    project.write("tools.d/a.yaml", "type: client_tool\nname: ${x}a\ndescription: d")
    result = project.run("validate", "--env", "q")
    expected = f"toolsync.yaml:3: environments 'p' and 'q' share an account and both own {shared}"
    assert (result.status, result.err.partition(";")[0]) == ((1, expected) if shared else (0, ""))
