"""Runs a script in bash, and answers its calls of toolsync in this process, which spares each its start-up."""

import io
import os
import socket
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from controller.cli.main import run
from tests.support.world import Result

# The body of a `toolsync` program that hands its call over, and ends as that call did.
HAND_OVER = r"""
printf '%s\0' "$@" > "$CALL/arguments"
env -0 > "$CALL/variables"
pwd >&"$CALL_SOCKET"
read -r status <&"$CALL_SOCKET"
cat "$CALL/out"
cat "$CALL/err" >&2
exit "$status"
"""


def bash(script, directory, variables, scratch):
    ours, theirs = socket.socketpair()
    ours.settimeout(90)
    with ours, ours.makefile() as calls, (scratch / "stdout").open("w") as out, (scratch / "stderr").open("w") as err:
        with theirs:
            process = subprocess.Popen(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
                cwd=directory,
                env={**variables, "CALL": str(scratch), "CALL_SOCKET": str(theirs.fileno())},
                stdout=out,
                stderr=err,
                pass_fds=[theirs.fileno()],
            )
        try:
            for line in calls:
                ours.sendall(b"%d\n" % _answer(line.rstrip("\n"), scratch))
            process.wait(90)
        finally:
            process.kill()
            process.wait()
    return Result(process.returncode, (scratch / "stdout").read_text(), (scratch / "stderr").read_text())


def _answer(directory, call):
    arguments, variables = (
        os.fsdecode((call / name).read_bytes()).split("\0")[:-1] for name in ("arguments", "variables")
    )
    with (
        chdir(directory),
        patch.dict(os.environ, (each.split("=", 1) for each in variables), clear=True),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        status = run(arguments)
    (call / "out").write_text(out.getvalue())
    (call / "err").write_text(err.getvalue())
    return status
