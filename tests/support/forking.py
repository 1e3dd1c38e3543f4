"""The command in a process of its own, forked from one that has done the imports, which are most of a run's cost."""

import multiprocessing
import os
import sys

from controller.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
# Each child imports the main module again, which is pytest.
_CONTEXT.set_forkserver_preload([__name__, "pytest", "controller.cli.deploy", "httpcore"])


def fork(directory, *arguments):
    process = _CONTEXT.Process(target=_command, args=(directory, arguments, dict(os.environ)))
    process.start()
    return process


def exit_status(process):
    process.join(90)
    status = process.exitcode
    process.kill()
    return status


def _command(directory, arguments, variables):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv[1:] = arguments
    sys.stdout = sys.stderr = None
    sys.exit(main())
