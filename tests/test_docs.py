"""Holds the README and the manual to the product: their links, their commands and their examples."""

import re
import runpy
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import typer

from controller.cli.main import build_app
from controller.model.codes import CODES
from tests.support.world import api_tool, webhook_config

REPOSITORY = Path(__file__).resolve().parents[1]
README = REPOSITORY / "README.md"
INDEX = REPOSITORY / "docs/index.md"
PAGES = sorted([*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def commands(script):
    """The arguments of each toolsync command in some lines of shell, up to a pipe, a redirection or a comment."""
    start = r"(?:^ *(?:\$ |\w+=\S+ )*|&& |\| )(?:\.venv/bin/)?toolsync +(\S.*)"
    for line in re.findall(start, script.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(re.sub(r"\$\([^)]*\)", "1", line), comments=True)
        ends = [index for index, word in enumerate(words) if re.match(r"[|&;]|\d?[<>]", word)]
        yield words[: min(ends, default=len(words))]


@pytest.fixture(scope="module")
def command_line():
    return typer.main.get_command(build_app())


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(REPOSITORY / "scripts/reference_pages.py")["PAGES"].items():
        assert (REPOSITORY / path).read_text() == text(), "run `make docs`"


def test_the_readme_links_the_index():
    assert INDEX in dict(links(README))


def test_the_index_links_every_page():
    assert set(PAGES) - {README, INDEX} - dict(links(INDEX)).keys() == set()


@every_page
def test_links_lead_somewhere(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert broken == []


@every_page
def test_commands_parse(page, command_line):
    """A command in a block must be whole. One in a sentence may leave out its arguments."""
    blocks = [text for language, text in BLOCK.findall(page.read_text()) if language in ("sh", "bash", "console")]
    mentions = [each.replace("\n", " ") for each in re.findall(r"`(toolsync [-a-z][^`]*)`", prose(page))]
    for scripts, whole in ((blocks, True), (mentions, False)):
        for words in commands("\n".join(scripts)):
            command = command_line if words[0].startswith("-") else command_line.commands[words.pop(0)]
            context = typer.Context(command)
            if whole and "--help" not in words and command is not command_line:
                command.parse_args(context, words)
            else:
                known = {flag for each in command.get_params(context) for flag in (*each.opts, *each.secondary_opts)}
                assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known


def test_the_table_of_warnings_has_the_codes_that_are_given():
    files = (path for path in (REPOSITORY / "controller").rglob("*.py") if path.name != "codes.py")
    source = "".join(path.read_text() for path in files)
    given = {*re.findall(r'[Aa]dvice\(\s*"([a-z-]+)"', source), *re.findall(r'Problem\(.*, "([a-z-]+)"[,)]', source)}
    assert len(given) > 15
    assert given - CODES.keys() == set()
    assert [code for code in CODES if f'"{code}"' not in source] == []


def follow(text, project):
    """Does what a reader would: saves each file that names its path, and runs each command."""
    for language, block in BLOCK.findall(text):
        if path := re.match(r"# (tools\.d/\S+)\n", block):
            project.write(path[1], block)
        if block.startswith("git init"):
            project.git("init")
        for words in commands(block):
            with chdir(project.root):
                result = project.run(*words, *(["--yes"] if words[0] == "apply" and "--plan" not in words else []))
            assert result.status == 0, f"{words}: {result.text}"
            if language == "console":
                assert block.partition("\n")[2] == result.out
            if words[0] == "init":
                config = (project.root / "toolsync.yaml").read_text().replace("replace-me", "project-1")
                project.write("toolsync.yaml", re.sub(r"rateLimit: \d+", "rateLimit: 1000", config))


def get_started(name, account):
    (account.root / "toolsync.yaml").unlink()
    tutorial, _ = (REPOSITORY / f"docs/getting-started/{name}.md").read_text().split("## Next steps")
    follow(tutorial, account)


@pytest.mark.parametrize(
    ("name", "fixture", "tool"), [("atoms", "world", api_tool), ("elevenlabs", "elevenlabs", webhook_config)]
)
def test_getting_started_puts_a_tool_on_a_live_agent(name, fixture, tool, request):
    account = request.getfixturevalue(fixture)
    account.console.add_tool(tool("from_the_console"))
    agent_id = account.console.add_agent("Support line")
    get_started(name, account)
    assert account.tool_names() == ["find_store", "from_the_console"]
    assert account.attached(agent_id) == ["find_store"]


def test_getting_started_on_kore_puts_a_tool_in_the_project(kore):
    get_started("kore", kore)
    assert kore.tool_names() == ["late_fee"]


def test_the_guide_to_whole_agents_fills_a_second_workspace(project):
    guide = (REPOSITORY / "docs/guides/agents.md").read_text()
    config = next(block for _, block in BLOCK.findall(guide) if block.startswith("# toolsync.yaml"))
    config = re.sub(r"organizationId: .*(\n.*apiKeyEnv.*)?", "sandbox: true\n    rateLimit: 1000", config)
    project.write("toolsync.yaml", f"{config}  atoms: {{sandbox: true, createAgents: true, rateLimit: 1000}}\n")
    project.write("tools.d/support.yaml", re.search(r"# tools.d/support.yaml\n(.*?)elevenlabs:", guide, re.DOTALL)[1])
    project.run("apply", "--yes", "--env", "production")
    follow(guide, project)
    assert project.plan("--env", "staging").actions == [("create", "Returns desk", "pending")]
    assert ("create", "Returns desk", "done") in project.apply("--env", "atoms").actions


def test_the_guide_to_testing_agents_ends_in_a_pass(project):
    (project.root / "toolsync.yaml").unlink(missing_ok=True)
    project.run("init", "--empty", "--target", "elevenlabs")
    follow((REPOSITORY / "docs/guides/agent-tests.md").read_text(), project)
    assert 'tests="1" failures="0" errors="0"' in (project.root / "report.xml").read_text()


def test_the_readme_shows_a_real_plan(project):
    shutil.copytree(REPOSITORY / "tools.d", project.root / "tools.d", dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "toolsync.yaml", project.root)
    project.apply()
    blocks = dict(BLOCK.findall(README.read_text()))
    for edit in re.split(r"(?m)^--- ", blocks["diff"])[1:]:
        path, *lines = edit.splitlines()
        old, new = ("\n".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        project.write(path, (project.root / path).read_text().replace(old, new))
    assert blocks["console"] == f"$ toolsync plan\n{project.run('plan').out}"


def test_the_readme_adopts_an_account(world):
    world.console.add_tool(api_tool("from_the_console"))
    (world.root / "toolsync.yaml").unlink()
    follow(README.read_text().split("## Use it on your account")[1], world)
    assert [path.name for path in world.root.glob("tools.d/**/*.yaml")] == ["from_the_console.yaml"]
