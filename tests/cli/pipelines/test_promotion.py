"""Promotion, and what every pipeline passes to its jobs: secrets, variables and a manual run's inputs."""

import subprocess

import pytest
import yaml

from tests.cli.pipelines.forge import Forge
from tests.cli.pipelines.runners import UNKNOWN_TO_ACTIONLINT, GitHub, GitLab
from tests.support.world import api_tool, client_tool, secret

PROMOTE = ("--promote", "staging,production")
FILES = {"github": ".github/workflows", "gitlab": ".gitlab"}
both_hosts = pytest.mark.parametrize("host", FILES)


@pytest.fixture
def team(project):
    environments = {
        "play": {"sandbox": True},
        "staging": {"organizationId": "a" * 24, "apiKeyEnv": "SMALLEST_A", "vars": {"base": "https://example.com"}},
        "production": {"organizationId": "b" * 24, "apiKeyEnv": "SMALLEST_B"},
        "eu.live": {"target": "elevenlabs"},
    }
    project.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": environments}))
    project.declare(
        api_tool("a", url="${base}/a", timeout="${wait-ms}"), secret("LIVE", version=2, environments=["production"])
    )
    return project


def generated(project, host):
    (file,) = (project.root / FILES[host]).iterdir()
    return yaml.safe_load(file.read_text())


def runner_for(project, host, scratch, *options):
    project.git("init")
    assert project.run("init", "--ci", host, "--source", "https://example.com/t.git", *options).status == 0
    project.git("add", "-A")
    project.git("commit", "-m", "Start")
    forge = Forge()
    forge.url = ""
    return {"github": GitHub, "gitlab": GitLab}[host](project, forge, scratch.mktemp("ci"))


@pytest.mark.parametrize("options", [("--env", "production"), ("--promote", "staging, production,eu.live")])
def test_actionlint_accepts_every_feature(team, program, options):
    team.run("init", "--ci", "github", "--keep-backups", *options)
    files = (team.root / FILES["github"]).iterdir()
    done = subprocess.run([program("actionlint"), *UNKNOWN_TO_ACTIONLINT, next(files)], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("listed", "said"),
    [
        ("staging,prodution", "no environment 'prodution'"),
        ("staging,production,staging", "'staging' more than once"),
        ("play,production", "'play' is a sandbox"),
        ("staging", "two or more"),
        ("staging,,production", "two or more"),
    ],
)
def test_a_bad_list_is_refused_before_any_write(team, listed, said):
    before = set(team.root.rglob("*"))
    assert said in team.run("init", "--ci", "github", "--promote", listed).err
    assert set(team.root.rglob("*")) == before


def test_github_promotes_one_commit_and_a_waiting_approval_holds_up_nothing(team):
    said = team.run("init", "--ci", "github", *PROMOTE).out
    assert "production the secrets SMALLEST_B, TOOLSYNC_SECRET_LIVE_V2" in said
    assert "TOOLSYNC_VAR_base, TOOLSYNC_VAR_wait_ms" in said
    workflow = generated(team, "github")
    jobs = workflow["jobs"]
    last = jobs["apply-production"]
    assert "concurrency" not in workflow
    assert [jobs[name]["concurrency"]["queue"] for name in ("apply-staging", "apply-production")] == ["max"] * 2
    assert last["concurrency"]["group"].endswith("${{ github.sha }}")
    assert (last["environment"], last["needs"]) == ("production", ["validate", "apply-staging"])
    assert last["if"] == "github.event_name == 'push' || github.event_name == 'workflow_dispatch'"
    for name in ("SMALLEST_B", "TOOLSYNC_SECRET_LIVE_V2"):
        assert [job for job in jobs if name in str(jobs[job])] == ["apply-production"]
    kept = last["steps"][-1]
    assert kept["if"] == "${{ always() }}"
    assert kept["with"]["path"] == "${{ github.workspace }}/.toolsync/history/production"
    assert "backups" not in str(workflow)


def test_gitlab_promotes_by_hand_and_never_on_a_schedule(team):
    team.run("init", "--ci", "gitlab", "--keep-backups", *PROMOTE)
    last = generated(team, "gitlab")["toolsync apply staging-production to production"]
    (rule,) = last["rules"]
    assert (rule["when"], rule["allow_failure"]) == ("manual", False)
    assert rule["if"].endswith('&& $CI_PIPELINE_SOURCE != "schedule"')
    assert last["needs"] == ["toolsync apply staging-production to staging"]
    assert (last["artifacts"]["access"], last["artifacts"]["when"]) == ("maintainer", "always")
    assert last["artifacts"]["paths"] == [".toolsync/history/production", ".toolsync/backups/production"]


@both_hosts
def test_inputs_stay_data_and_a_job_has_only_its_own_key(team, host, tmp_path_factory):
    runner = runner_for(team, host, tmp_path_factory, *PROMOTE)
    runner.record_calls()
    values = {"SMALLEST_A": "a", "SMALLEST_B": "b", "TOOLSYNC_VAR_base": "x", "TOOLSYNC_VAR_wait_ms": "1"}
    runner.stored = {"production": values}
    odd = ["$(echo run)", "`echo run`", "\"; echo run; '", "*", "--env staging", "a\\b", "${{ github.token }}"]
    runner.inputs = {"allow-deletes": "1 --yes", "overwrite": "Front desk\r\nb", "only": ", ".join(odd)}
    runner.inputs["accept"] = "parameter-removed, $(echo run)"
    arguments = runner.run("apply-production").out.split("\0")
    assert arguments[arguments.index("main") + 1 : -1] == [
        "--allow-deletes=1 --yes",
        "--overwrite=Front desk",
        *(["--overwrite=b", "--accept=parameter-removed", "--accept=$(echo run)"] + [f"--only={each}" for each in odd]),
        "keys=,b",
    ]


@both_hosts
def test_an_unset_variable_passes_the_keyless_job_and_stops_the_apply(team, host, tmp_path_factory):
    runner = runner_for(team, host, tmp_path_factory, *PROMOTE)
    checked = runner.run("validate")
    assert checked.status == 0, checked.text
    assert "TOOLSYNC_VAR_wait_ms: set this CI variable" in runner.run("apply-staging").err


def test_an_approval_after_a_newer_commit_writes_nothing(world, tmp_path_factory):
    environments = {"staging": {"target": "elevenlabs"}, "production": {"rateLimit": 1000}}
    world.write("toolsync.yaml", yaml.safe_dump({"environments": environments}))
    world.declare(client_tool("a"))
    runner = runner_for(world, "github", tmp_path_factory, *PROMOTE)
    world.git("commit", "--allow-empty", "-m", "Newer")
    assert "superseded" in runner.run("apply-production", "HEAD~").out
    assert world.writes() == []


def test_init_names_a_secret_that_the_kept_workflow_lacks(team):
    assert "edit it to pass" not in team.run("init", "--ci", "github", *PROMOTE).out
    team.declare(secret("LATER"))
    assert "edit it to pass TOOLSYNC_SECRET_LATER" in team.run("init", "--ci", "github", *PROMOTE).out


def test_a_manual_run_ships_one_tool_and_a_blank_selection_ships_none(world, tmp_path_factory):
    world.declare(client_tool("fix"), client_tool("later"))
    runner = runner_for(world, "gitlab", tmp_path_factory)
    runner.inputs = {"only": " "}
    assert "--only is empty" in runner.run("apply").err
    runner.inputs = {"only": "fix", "allow-deletes": "3"}
    assert runner.run("apply").status == 0
    assert world.tool_names() == ["fix"]


@both_hosts
def test_agents_tests_run_before_a_promotion_where_the_platform_has_them(team, host, tmp_path_factory, program):
    test = {"kind": "Test", "name": "asks", "elevenlabs": {"success_condition": "It asks."}}
    team.declare(test, {"kind": "Agent", "name": "Support", "testRefs": ["asks"]})
    runner = runner_for(team, host, tmp_path_factory, "--keep-backups", "--promote", "staging,eu.live,production")
    jobs = generated(team, host).get("jobs") or generated(team, host)
    (name,) = (name for name, job in jobs.items() if "test --remote" in str(job))
    runner.record_calls()
    called = runner.run(name if host == "github" else "apply-eu.live").out.split("\0")
    *command, report, _, _ = called[called.index("test") :]
    assert command == ["test", "--remote", "-C", ".", "--env", "eu.live", "--junit"]
    if host == "gitlab":
        assert (jobs[name]["artifacts"]["reports"], jobs[name]["artifacts"]["when"]) == ({"junit": report}, "always")
        assert "!= schedule" in jobs[name]["script"][-1]
    else:
        run, keep, _ = jobs[name]["steps"][-3:]
        assert run["if"] == "github.event_name != 'schedule'"
        assert keep["with"]["path"].rpartition("/")[2] == report.rpartition("/")[2]
        assert (
            subprocess.run(
                [program("actionlint"), *UNKNOWN_TO_ACTIONLINT, *(team.root / FILES[host]).iterdir()]
            ).returncode
            == 0
        )
