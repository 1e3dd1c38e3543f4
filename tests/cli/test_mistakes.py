"""Slips at the keyboard and in scripts."""

import os
import subprocess

import pytest

from controller.cli.main import run
from controller.sandbox.faults import Fault
from tests.support.world import COMMAND, api_tool, client_tool, code_tool


@pytest.mark.parametrize("flag", [["--env", ""], ["--env="], ["--if-tip", ""]])
def test_an_empty_value_is_not_a_flag_left_out(world, flag):
    world.declare(client_tool("a"))
    result = world.apply(*flag)
    assert (result.status, world.requests()) == (1, [])
    assert result.err == f"error: the value after {flag[0].rstrip('=')} is empty; give one\n"


@pytest.mark.parametrize("command", ["pull", "plan"])
def test_a_folder_inside_a_project_is_not_taken_for_one(world, command):
    world.console.add_tool(client_tool("b"))
    world.declare(client_tool("a"))
    result = world.run(command, "-C", world.root / "tools.d")
    assert (result.status, world.requests(), "inside the project" in result.err) == (1, [], True)


def test_an_environment_without_a_config_names_the_file(project):
    project.declare(client_tool("a"))
    (project.root / "toolsync.yaml").unlink(missing_ok=True)
    assert "no toolsync.yaml here" in project.run("plan", "--env", "production").err


@pytest.mark.parametrize("command", ["validate", "plan"])
def test_a_mistyped_variable_is_pointed_out(world, command):
    world.configure(vars={"shop_api": "https://a.example.com"})
    world.declare(api_tool("a", url="${shop_api}/x"))
    assert "--var shopapi; did you mean 'shop_api'?" in world.run(command, "--var", "shopapi=x").err
    assert world.run(command, "--var", "shop_api=https://b.example.com").err == ""


def test_a_plan_for_another_environment_names_both(world, tmp_path):
    world.declare(client_tool("a"))
    (tmp_path / "plan.json").write_text('{"version": 1, "environment": "staging", "digest": "0"}')
    result = world.run("apply", "--env", "production", "--plan", tmp_path / "plan.json")
    assert (result.status, "for staging, not production" in result.err) == (3, True)


def test_no_remedy_overwrites_the_file_that_was_mistaken_for_a_plan(world):
    assert "--out plan.json`" in world.run("apply", "--plan", world.root / "toolsync.yaml").err


def test_a_wrong_kore_address_names_the_variable(kore):
    kore.declare(code_tool("a"))
    kore.sandbox.inject(Fault(status=404, times=None))
    assert "KORE_BASE_URL" in kore.plan().err
    assert "KORE_BASE_URL" in kore.run("doctor").out


def shell(world, script):
    return subprocess.run(["sh", "-c", script, "sh", *COMMAND], cwd=world.root, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('"$@" plan >/dev/full', "cannot write the output (No space left on device)"),
        ('"$@" --help >/dev/full', "No space left on device"),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" plan', "the working directory no longer exists; change to another"),
    ],
)
def test_one_line_names_the_cause(world, script, message):
    world.declare(client_tool("a"))
    result = shell(world, script)
    assert (result.returncode, result.stderr) == (1, f"error: {message}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--env", "production", "plan"], "options go after the command: toolsync plan --env …"),
        (["export"], "Missing option '--format'. Choose from: kore, markdown (see `toolsync export --help`)"),
    ],
)
def test_one_line_names_a_misplaced_or_missing_option(capsys, arguments, message):
    assert (run(arguments), capsys.readouterr().err) == (1, f"error: {message}\n")


def test_closed_streams_do_not_stop_an_apply(world):
    world.declare(client_tool("a"))
    assert (shell(world, '"$@" apply --yes >&- 2>&-').returncode, world.tool_names()) == (0, ["a"])


def test_a_reader_that_leaves_does_not_stop_an_apply(world):
    world.declare(client_tool("a"))
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        result = world.run_process("apply", "--yes", stdout=pipe)
    assert (result.status, result.err, world.tool_names()) == (0, "", ["a"])


def test_a_variable_that_is_not_text_is_refused(world):
    world.declare(client_tool("a", description="${note}"))
    result = world.run_process("apply", "--yes", "--var", os.fsdecode(b"note=caf\xe9"))
    assert (result.status, world.writes(), "note is not valid text" in result.err) == (1, [], True)


def test_a_pipeline_for_a_branch_that_the_repository_lacks_says_so(project):
    project.git("init", "--initial-branch", "master")
    project.git("commit", "--allow-empty", "-m", "Start")
    assert "Create the branch main" in project.run("init", "--ci", "github").out
    assert "Create the branch" not in project.run("init", "--ci", "github", "--branch", "master").out
