import pytest

from controller.manifests.loading import PastReader
from controller.model.codes import BREAKING_CODES
from controller.model.environment import Environment
from controller.model.errors import InvalidInput
from controller.platforms import platform_named
from controller.reconcile.source import DirectorySource, Selection
from controller.sources.commit import lineage_of
from tests.support.world import agent, api_tool, client_tool

AGENT = "kind: Agent\nname: A\n"
FROM_FILE = AGENT + "promptFile: p.md\n"


def texts(desired):
    return {path: prompt.text for path, prompt in desired.agents[0].prompts.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_people_save_it_gives_the_clean_prompt(project, load, encoding):
    project.write("tools.d/p.md", "Say é.\r\n\r\nUse ${x}.\r\n\r\n".encode(encoding))
    assert texts(load(FROM_FILE)) == {"prompt": "Say é.\n\nUse ${x}."}


def test_a_prompt_is_text_as_written_at_any_depth(load):
    text = "${x} $${ ${ \N{ZERO WIDTH JOINER}\N{NO-BREAK SPACE}!"
    desired = load(f'{AGENT}prompt: "{text}"\nplaybooks:\n  a: {{prompt: "{text}"}}\n  b: []\n')
    assert texts(desired) == {"prompt": text, "playbooks.a.prompt": text}
    assert desired.agents[0].tool_refs == {"playbooks.b": ()}


def test_a_variable_can_pick_the_file(project, load):
    project.write("prompts/de.txt", "Hallo")
    assert texts(load(AGENT + "promptFile: ../prompts/${to}.txt", var=["to=de"])) == {"prompt": "Hallo"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\xef\xbb\xbf \r\n", "empty"), (b"\x89PNG\r\n", "not UTF-8"), (b"text\0more", "not text")],
)
def test_an_unusable_file_is_an_error(project, errors, content, cause):
    project.write("tools.d/p.md", content)
    assert cause in errors(FROM_FILE)[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("promptFile: p.md", "there is no file tools.d/p.md"),
        ("promptFile: ../../p.md", "leaves the project"),
        ("promptFile: ../.env", "hidden"),
        ("prompt: ' '", "empty"),
        ("prompt: a\npromptFile: b", "keep one"),
        ("playbooks: {a: {}}", "neither"),
        ("playbooks: {a: b}", "must be a list of tools"),
        ("playbooks: {a: {promptfile: b}}", "did you mean 'promptFile'"),
        ("playbooks: {a: {toolRefs: [b]}}", "no tool 'b'"),
        ("toolRefs: []\naccept: [parameter-remove]", "did you mean 'parameter-removed'"),
    ],
)
def test_a_faulty_agent_is_an_error(errors, keys, cause):
    assert cause in errors(AGENT + keys)[0]


def test_a_link_out_of_the_project_is_an_error(project, errors, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "p.md"
    outside.write_text("Hello")
    (project.root / "p.md").symlink_to(outside)
    assert "leaves the project" in errors(AGENT + "promptFile: ../p.md")[0]


def test_only_a_playbook_has_a_limit_on_atoms(project, load, errors):
    playbook = AGENT + "playbooks: {a: {promptFile: p.md}}"
    project.write("tools.d/p.md", "é" * 30_000 + "\r\n")
    assert load(playbook).agents
    project.write("tools.d/p.md", "é" * 30_001)
    assert "30,001 characters" in errors(playbook)[0]
    assert load(FROM_FILE).agents


def test_a_platform_that_cannot_write_prompts_refuses_them(errors, monkeypatch):
    monkeypatch.setattr(type(platform_named("atoms")), "writes_prompts", False)
    assert "cannot write prompts" in errors(AGENT + "prompt: Hello")[0]


@pytest.mark.parametrize(
    ("given", "codes"), [(True, BREAKING_CODES), (False, set()), (["Likely-Rename"], {"likely-rename"})]
)
def test_fail_on_takes_a_switch_or_codes(project, given, codes):
    project.configure(failOn=given)
    assert DirectorySource(project.root, Selection(None, {})).read().environment.fail_on == codes


def test_accept_silences_only_its_own_manifest(load):
    tool = "type: api_call\nname: {}\ndescription: Find order #5 here\n"
    warnings = load(
        tool.format("a") + "accept: [incomplete-request, cut-by-comment]\n---\n" + tool.format("b")
    ).warnings
    assert [(each.location.line, each.warning_code) for each in warnings] == [
        (6, "incomplete-request"),
        (8, "cut-by-comment"),
    ]


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (agent("A", "get_a", prompt=r"Call get\_a."), []),
        (agent("A", "get_a", prompt="Call get_all."), ["never names 'get_a'"]),
        (agent("A", "get_a", prompt="Hello", accept=["prompt-never-names-tool"]), []),
        (agent("A", prompt="Call get_b."), ["'get_b', which is not attached"]),
        (agent("A", prompt="Call get_b.", keep=["get_*"]), []),
        (agent("A", prompt="Call get_b.", keep=["get_*", "!get_b"]), ["'get_b'"]),
        (agent("A", toolRefs=None, prompt="Call get_b, or old_a."), ["'old_a', which was renamed"]),
        (agent("A", "get_a", playbooks={"p": {"toolRefs": [], "prompt": "get_a"}, "q": {"prompt": "Hi"}}), []),
        (agent("A", "get_a", playbooks={"p": {"prompt": "Hi"}}), ["no prompt of agent 'A' names 'get_a'"]),
        (agent("A", "get_a", playbooks={"p": {"prompt": "Hi"}, "q": []}), []),
        (agent("A", playbooks={"p": {"toolRefs": [], "prompt": "get_b"}, "q": ["get_b"]}), ["playbook 'p'"]),
    ],
)
def test_validate_checks_a_prompt_against_its_tools(project, manifest, expected):
    project.declare(api_tool("get_a", renamedFrom=["old_a"]), client_tool("get_b"), manifest)
    lines = project.run("validate").err.splitlines()
    assert len(lines) == len(expected)
    assert all(part in line for part, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ("promptFile: p.md", "p.md:3:"),
        ("prompt: |\n  Hi.\n\n  Call get_b.", "a.yaml:7:"),
        (r'prompt: "Hi.\n\nCall get_b."', "a.yaml:4:"),
    ],
)
def test_a_warning_points_at_the_line_that_names_the_tool(project, keys, place):
    project.declare(client_tool("get_b"))
    project.write("tools.d/p.md", "Hi.\n\nCall get_b.\n")
    project.write("tools.d/a.yaml", f"{AGENT}toolRefs: []\n{keys}\n")
    assert place in project.run("validate", "--strict").err


def test_the_watcher_is_told_of_a_file_outside_the_manifests_even_before_it_exists(project):
    project.write("tools.d/a.yaml", AGENT + "promptFile: ../prompts/p.md")
    source, root = DirectorySource(project.root, Selection(None, {})), project.root.resolve()
    with pytest.raises(InvalidInput):
        source.read()
    paths = ["prompts", "prompts/p.md", "prompts/other.md", ".toolsync", "."]
    assert [path for path in paths if source.depends_on(root / path)] == ["prompts", "prompts/p.md"]


def test_the_past_reader_follows_a_prompt_file_through_history(world):
    world.write("tools.d/a.yaml", AGENT + "promptFile: ../p.md")
    for text in ("One", " ", "Two"):
        file = world.write("p.md", text)
        world.commit()
    file.unlink()
    file.symlink_to("../outside.md")
    world.commit()
    reader = PastReader(Environment(platform_named("atoms")), {}, {"A"})
    past = [reader.read(commit) for commit, _ in lineage_of(world.root).commits()]
    assert [each.agents and texts(each) for each in past] == [(), {"prompt": "Two"}, (), {"prompt": "One"}]
