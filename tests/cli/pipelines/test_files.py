import subprocess

import pytest
import yaml

from tests.cli.pipelines.runners import UNKNOWN_TO_ACTIONLINT

WORKFLOW = ".github/workflows/toolsync-production.yml"
INCLUDED = ".gitlab/toolsync-production.yml"


def read(project, path):
    return yaml.safe_load((project.root / path).read_text())


def configure(project, **environments):
    project.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": environments}))


@pytest.mark.parametrize("options", [[], ["--source", "https://example.com/t.git@v1", "--branch", "release/1.0"]])
def test_actionlint_accepts_the_workflow(project, program, options):
    actionlint = program("actionlint")
    project.run("init", "--ci", "github", *options)
    done = subprocess.run(
        [actionlint, *UNKNOWN_TO_ACTIONLINT, WORKFLOW], cwd=project.root, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_github_gives_each_job_only_what_it_needs(project):
    configure(project, production={"apiKeyEnv": "SMALLEST_LIVE_KEY"})
    assert "SMALLEST_LIVE_KEY" in project.run("init", "--ci", "github").out
    workflow = read(project, WORKFLOW)
    jobs = workflow["jobs"]
    # YAML 1.1 reads the key `on` as true.
    assert set(workflow[True]) == {"pull_request", "push", "schedule", "workflow_dispatch"}
    assert workflow["permissions"] == {"contents": "read"}
    assert [name for name, job in jobs.items() if "permissions" in job] == ["plan"]
    assert "head.repo.full_name == github.repository" in jobs["plan"]["if"]
    steps = [step for job in jobs.values() for step in job["steps"]]
    key = {"SMALLEST_LIVE_KEY": "${{ secrets.SMALLEST_LIVE_KEY }}"}
    assert {
        step["name"]: {name: value for name, value in step["env"].items() if "secrets." in value}
        for step in steps
        if "secrets." in str(step)
    } == {"Plan": key, "Apply": key}
    assert not [step for step in steps if "${{" in step.get("run", "")]
    checkout = jobs["apply"]["steps"][0]["with"]
    assert (checkout["fetch-depth"], checkout["persist-credentials"]) == (0, True)
    assert jobs["apply"]["concurrency"] == {"group": "toolsync-production-apply", "queue": "max"}


def test_gitlab_keeps_forks_keyless_and_applies_one_at_a_time(project):
    assert "include:" not in project.run("init", "--ci", "gitlab").out
    assert read(project, ".gitlab-ci.yml") == {"include": [{"local": f"/{INCLUDED}"}]}
    validate, plan, apply = (
        read(project, INCLUDED)[f"toolsync {job} production"] for job in ("validate", "plan", "apply")
    )
    assert "environment" not in validate
    (rule,) = plan["rules"]
    assert "&& $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID" in rule["if"]
    assert apply["rules"] == [{"if": '$CI_COMMIT_BRANCH == "main"'}]
    assert (apply["resource_group"], apply["variables"]["GIT_DEPTH"]) == ("toolsync-production-apply", "0")


@pytest.mark.parametrize(("host", "path"), [("github", WORKFLOW), ("gitlab", INCLUDED), ("gitlab", ".gitlab-ci.yml")])
def test_an_existing_pipeline_is_kept(project, host, path):
    file = project.write(path, "mine")
    result = project.run("init", "--ci", host)
    assert file.read_text() == "mine" and f"kept    {path}" in result.out
    assert ("include:" in result.out) == (path == ".gitlab-ci.yml")
    assert "TOOLSYNC_SOURCE" in result.out


@pytest.mark.parametrize(
    ("typed", "installed"),
    [
        ("https://example.com/t.git", "git+https://example.com/t.git"),
        ("git+https://example.com:8443/t@release/1.0", "git+https://example.com:8443/t@release/1.0"),
        ("ssh://git@example.com:22/t.git@v1", "git+ssh://git@example.com:22/t.git@v1"),
        ("git@example.com:you/t.git@v1", "git+ssh://git@example.com/you/t.git@v1"),
        ("file:///srv/__KEY__", "git+file:///srv/__KEY__"),
    ],
)
def test_the_source_is_written_as_pip_takes_it(project, typed, installed):
    assert "TOOLSYNC_SOURCE" not in project.run("init", "--ci", "github", "--source", typed).out
    assert read(project, WORKFLOW)["env"]["TOOLSYNC_SOURCE"] == installed


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--source", "https://hunter2@example.com/t.git", "credential"),
        ("--source", "git+ssh://me:hunter2@example.com/t.git", "credential"),
        ("--source", "https://example.com/t.git?token=hunter2", "credential"),
        ("--source", "https://example.com/${{secrets.A}}", "--source takes"),
        ("--source", 'https://example.com/t"\nrun: x', "--source takes"),
        ("--source", "http://example.com/t.git", "--source takes"),
        ("--source", "", "--source is empty"),
        *[("--branch", name, "--branch takes") for name in ("$(id)", "a'b", "a*", "-a", "a..b", "a/", "a\n")],
        ("--env", "sandbox", "is a sandbox"),
        ("--env", "${{ github.token }}", "production"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_written(project, option, value, said):
    result = project.run("init", "--ci", "github", option, value)
    assert result.status == 1 and said in result.err and "hunter2" not in result.text
    assert [path.name for path in project.root.rglob("*")] == ["tools.d"]


def test_names_that_yaml_would_guess_at_stay_text(project):
    configure(project, no={})
    project.run("init", "--ci", "github", "--branch", "1.10")
    variables = read(project, ".github/workflows/toolsync-no.yml")["env"]
    assert (variables["ENVIRONMENT"], variables["BRANCH"], variables["PROJECT"]) == ("no", "1.10", ".")


def test_of_several_environments_one_must_be_named(project):
    configure(project, staging={"organizationId": "a" * 24}, production={"organizationId": "b" * 24})
    assert "--env" in project.run("init", "--ci", "github").err
    assert project.run("init", "--ci", "github", "--env", "production").status == 0
    assert read(project, WORKFLOW)["env"]["ENVIRONMENT"] == "production"


def test_a_folder_that_a_pipeline_cannot_name_is_refused(project):
    project.git("init")
    result = project.run("init", "--ci", "gitlab", "-C", project.root / "$HOME")
    assert result.status == 1 and "cannot name the folder" in result.err


def test_the_pipeline_options_need_ci(project):
    assert "go with --ci" in project.run("init", "--branch", "live").err


def test_a_github_run_waits_as_a_whole_and_checks_out_everything(project):
    project.run("init", "--ci", "github")
    workflow = read(project, WORKFLOW)
    # GitHub refuses `queue` beside a `cancel-in-progress` that is true.
    assert (workflow["concurrency"]["queue"], "cancel-in-progress" in workflow["concurrency"]) == ("max", False)
    checkouts = [job["steps"][0]["with"] for job in workflow["jobs"].values()]
    assert [(each["submodules"], each["lfs"]) for each in checkouts] == [("recursive", True)] * 3


def test_gitlab_fetches_submodules_and_has_node_for_the_tests(project):
    project.run("init", "--ci", "gitlab")
    jobs = read(project, INCLUDED)
    assert {job["variables"]["GIT_SUBMODULE_STRATEGY"] for job in jobs.values() if "image" in job} == {"recursive"}
    assert "nodejs" in "".join(jobs["toolsync validate production"]["script"][:-1])


def test_init_gives_the_rules_that_keep_gitlabs_merge_checks(project):
    project.write(".gitlab-ci.yml", "unit: {script: make test}")
    warning, _, rules = project.run("init", "--ci", "gitlab", "--branch", "live").out.partition("\nworkflow:")
    assert "merge check" in warning
    assert yaml.safe_load(rules)["rules"] == [
        {"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'},
        {"if": '$CI_COMMIT_BRANCH == "live"'},
        {"if": '$CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"', "when": "never"},
        {"when": "always"},
    ]
