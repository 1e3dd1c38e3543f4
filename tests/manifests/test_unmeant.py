"""What would go live, or be left out, against the user's plain intent is an error."""

import pytest

from controller.model.errors import InvalidInput
from controller.project import Project

API = "type: api_call\nname: a\nmethod: POST\ndescription: d\nurl: https://a.test\n"
AGENT = "kind: Agent\nname: S\n"
CODE = "type: code_tool\nname: c\ndescription: d\nlanguage: javascript\n"
CONFLICT = "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> main\n"


@pytest.mark.parametrize(
    "tail",
    [
        "requestBody: {note: Hello, world}",
        "requestBody: {a: {amount: 1,000, b: c}}",
        "requestBody: {a:1}",
        "requestBody: {a: [{name}]}",
        "requestBody: {a: b, 'c'  # why\n  }",
        "headers: {Accept: a, b}",
        "overrides: {default: {requestBody: {a: b, c}}}",
    ],
)
def test_a_key_needs_its_colon(errors, tail):
    (error,) = errors(API + tail)
    assert error.startswith("a.yaml:6: inside {…}, a key needs its colon")


def test_a_key_with_its_colon_may_be_empty(load):
    (tool,) = load(API + "requestBody: {a: , b: 'c, d', \"e\":1, f: [g, h], i: {},}").tools
    assert tool.definition["requestBody"] == '{"a": null, "b": "c, d", "e": 1, "f": ["g", "h"], "i": {}}'


def test_a_key_needs_its_colon_in_the_configuration(project, errors):
    project.write("toolsync.yaml", "environments:\n  dev:\n    vars: {greeting: Hello, world}\n")
    assert errors(API)[0].startswith("toolsync.yaml:3: inside {…}, a key needs its colon")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (AGENT + "prompt: my file.md", "prompt"),
        (AGENT + "prompt: |\n  ./my file.md\n", "prompt"),
        (AGENT + "prompt: tools.d/my file.md", "prompt"),
        (AGENT + "playbooks: {a: {prompt: my file.md}}", "prompt"),
        (CODE + "code: x.js", "code"),
    ],
)
def test_a_file_name_in_place_of_text(project, errors, text, key):
    project.write("tools.d/my file.md", "Help.")
    project.write("tools.d/x.js", "return 1;")
    (error,) = errors(text)
    assert f"'{key}' names the file tools.d/" in error
    assert f"write '{key}File'" in error


@pytest.mark.parametrize("text", [AGENT + "prompt: suport.md", AGENT + "prompt: ../A.TXT", CODE + "code: lib/x.js"])
def test_the_name_of_a_missing_file_in_place_of_text(errors, text):
    (error,) = errors(text)
    assert f"that name would go live, and there is no file {text.split()[-1]}" in error


@pytest.mark.parametrize("prompt", ["Follow policy.md", "example.com", "Help."])
def test_a_prompt_that_only_ends_like_a_file_name_is_text(load, prompt):
    (agent,) = load(f"{AGENT}prompt: {prompt}").agents
    assert [each.text for each in agent.prompts.values()] == [prompt]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (AGENT + "promptFile: x.js", "x.js:2"),
        (AGENT + "playbooks: {a: {promptFile: x.js}}", "x.js:2"),
        (CODE + "codeFile: x.js", "x.js:2"),
        (AGENT + "prompt: |\n  a\n  >>>>>>> main\n", "a.yaml:5"),
        (AGENT + f'prompt: "{CONFLICT}"', "a.yaml:4"),
    ],
)
def test_a_git_conflict(project, errors, text, place):
    project.write("tools.d/x.js", CONFLICT.replace("\n", "\r\n"))
    assert errors(text) == [f"{place}: this line marks a Git conflict; finish the Git merge that left this marker"]


def test_what_only_looks_like_a_conflict(project, load):
    text = "Orders\n=======\n<<<<<<< RULES >>>>>>>\n<<<<<<<<<<\nGit writes <<<<<<< HEAD"
    project.write("tools.d/p.md", text)
    assert [prompt.text for prompt in load(AGENT + "promptFile: p.md").agents[0].prompts.values()] == [text]


def test_an_empty_process_variable_is_unset(project, load, errors, monkeypatch):
    text = API + "headers: {X-A: 'a${token}'}"
    monkeypatch.setenv("TOOLSYNC_VAR_token", "")
    assert "'token' is not defined" in errors(text)[0]
    assert load(var=["token="]).tools[0].definition["headers"] == {"X-A": "a"}
    project.configure(vars={"token": "b"})
    assert load().tools[0].definition["headers"] == {"X-A": "ab"}


def test_a_tool_that_no_environment_can_hold(project):
    project.write("toolsync.yaml", "defaultEnvironment: dev\nenvironments:\n  dev: {sandbox: true}\n")
    python = CODE.replace("javascript", "python") + "code: return 1\n"
    project.write("tools.d/c.yaml", python)
    advice = "kore: {target: kore, sandbox: true}"
    for command in (["validate"], ["plan"], ["apply", "--yes"]):
        result = project.run(*command)
        assert (result.status, advice in result.err) == (1, True)
    with pytest.raises(InvalidInput, match="none of its environments can hold"):
        Project.load(project.root)
    assert project.run("test", "c", "--input", "{}").status == 0
    assert project.run("export", "--format", "kore", "--out", str(project.root / "out")).status == 0
    project.write("toolsync.yaml", (project.root / "toolsync.yaml").read_text() + f"  {advice}\n")
    assert project.run("validate").status == 0
    project.write("tools.d/c.yaml", python + "environments: [dev]\n")
    assert "add 'kore' to its 'environments'" in project.run("validate").err


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("toolsync.yaml.txt", "toolsync.yaml"),
        ("toolsync.yml.txt", "toolsync.yaml"),
        ("toolsync.yaml.yaml", "toolsync.yaml"),
        (".toolsync.yaml", "toolsync.yaml"),
        ("tools.d/b.yaml.txt", "b.yaml"),
        ("tools.d/team/B.JSON.TXT", "B.JSON"),
        ("tools.d/b.yml.rtf", "b.yml"),
        ("tools.d/b.ymal", "b.yaml"),
    ],
)
def test_a_misnamed_file(project, errors, path, meant):
    project.write(path, API)
    assert errors(API) == [f"{path.removeprefix('tools.d/')}:1: this file is not read; rename it to {meant}"]


def test_a_configuration_saved_beside_the_real_one(project, errors):
    project.configure()
    project.write("toolsync.yaml.txt", "environments: {default: {sandbox: true}}")
    assert errors(API)[0].startswith("toolsync.yaml.txt:1: this file is not read")


def test_init_writes_no_second_configuration(project):
    project.write("toolsync.yaml.txt", "environments: {default: {sandbox: true}}")
    result = project.run("init")
    assert (result.status, "rename it to toolsync.yaml" in result.err) == (1, True)
    assert not (project.root / "toolsync.yaml").exists()


def test_the_log_takes_a_misnamed_file_for_no_removal(project):
    project.write("tools.d/a.yaml", API)
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "A step")
    project.git("mv", "tools.d/a.yaml", "tools.d/a.yaml.txt")
    project.git("add", ".")
    project.git("commit", "-m", "A step")
    assert "removed" not in (log := project.run("log", "a").out)
    assert "invalid" in log
