import pytest

from tests.cli.pipelines.forge import BOT, PERSON, Forge, serving
from tests.cli.pipelines.runners import GitHub, GitLab
from tests.support.world import KEY, Project, client_tool, code_tool, secret

SOURCE = "https://git.example.com/toolsync.git@v1"
MARKER = "<!-- toolsync plan: project-production -->"


@pytest.fixture(params=["github", "gitlab"])
def runner(request, world, tmp_path, tmp_path_factory):
    """The project is a subfolder of its repository."""
    repository = Project(tmp_path)
    repository.git("init")
    assert world.run("init", "--ci", request.param).status == 0
    with serving(Forge()) as forge:
        runner = {"github": GitHub, "gitlab": GitLab}[request.param](repository, forge, tmp_path_factory.mktemp("ci"))
        runner.source = SOURCE
        yield runner


def push(runner):
    runner.repository.git("add", "-A")
    runner.repository.git("commit", "--allow-empty", "-m", "Change")
    return runner.repository.git("rev-parse", "HEAD")


def test_one_comment_follows_a_pull_request_through_a_plan_a_block_and_a_failure(world, runner):
    others = [(PERSON, f"{MARKER}\nmine"), (BOT, f"quoting\n{MARKER}"), (BOT, "<!-- toolsync plan: staging -->")]
    for author, body in others:
        runner.forge.add(author, body)

    def plan():
        commit = push(runner)
        result = runner.run("plan")
        *untouched, ours = [each["body"] for each in runner.forge.comments]
        assert untouched == [body for _, body in others], result.text
        assert ours.startswith(f"{MARKER}\n") and commit in ours and KEY not in ours + result.text
        return result.status, ours

    world.declare(secret("WITHOUT_VALUE"), *(client_tool(f"tool_{n}", description="é" * 300) for n in range(150)))
    status, comment = plan()
    assert status == 0
    assert "tool_0" in comment and 50_000 < len(comment.encode()) < 60_000

    world.configure(suspend=True)
    world.declare(client_tool("held"))
    status, comment = plan()
    assert status == 3
    assert "Blocked" in comment and "tool_0" not in comment

    world.write("tools.d/all.yaml", "type: [")
    status, comment = plan()
    assert status == 1
    assert "The plan failed" in comment and "held" not in comment
    assert world.writes() == []


def test_a_push_applies_and_an_older_job_that_runs_later_is_skipped(world, runner):
    world.declare(client_tool("older"))
    older = push(runner)
    world.declare(client_tool("newer"))
    push(runner)
    assert runner.run("apply").status == 0
    assert runner.pip_call == f"install --quiet git+{SOURCE} key="
    runner.start_processes()
    late = runner.run("apply", older)
    assert late.status == 0 and "superseded" in late.out
    assert world.tool_names() == ["newer"]


def test_validate_needs_no_key(world, runner):
    world.declare(client_tool("a"))
    push(runner)
    runner.source = f"git+{SOURCE}"
    result = runner.run("validate")
    assert (result.status, result.out.splitlines()[0]) == (0, "production is valid: 1 tool.")
    assert runner.pip_call == f"install --quiet git+{SOURCE} key="
    assert world.requests() == []


def test_a_failing_case_fails_the_keyless_job(world, runner):
    world.add_sandbox("kore")
    world.declare(code_tool("a", tests=[{"name": "wrong", "expect": 2}]))
    push(runner)
    result = runner.run("validate")
    assert result.status == 1
    assert "1 case failed" in result.out


def test_without_a_source_the_job_says_so_and_the_old_plan_goes(runner):
    push(runner)
    runner.source = ""
    earlier = runner.forge.add(BOT, f"{MARKER}\r\nAn old plan")
    result = runner.run("plan")
    assert result.status == 1 and "Set the CI variable TOOLSYNC_SOURCE" in result.err
    assert "The plan failed" in earlier["body"]


@pytest.mark.parametrize("runner", ["github"], indirect=True)
def test_the_run_that_github_keeps_deploys_the_tip_and_nothing_untested(world, runner):
    def push_tool(name):
        world.declare(client_tool(name))
        return push(runner)

    older = push_tool("older")
    push_tool("tested")
    assert "superseded" in runner.deploy(older, meanwhile=lambda: push_tool("tip")).out
    assert world.writes() == []
    assert runner.deploy(older).status == 0
    assert world.tool_names() == ["tip"]
