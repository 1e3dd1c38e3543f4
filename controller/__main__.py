"""Starts the `toolsync` command, taking charge of Ctrl-C before anything slow is imported."""

import atexit
import os
import sys
from types import SimpleNamespace


def _leave(*_: object) -> None:
    try:
        os.write(2, b"error: interrupted\n")
    finally:
        os._exit(1)


def _exit_at_once(statuses: list[int]) -> None:
    """Spare Python the taking apart of every module, which is all that it has left to do."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def _leave_out_extras() -> None:
    """Keep libraries from loading parts of theirs that no command uses."""
    # httpx loads a command line of its own whenever click and rich are installed, which takes a fifth of an idle run.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Pydantic would show the manifests to every plugin that is installed. Told not to, it still imports its search.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    sys.modules.setdefault("pydantic.plugin._loader", SimpleNamespace(get_plugins=tuple))  # type: ignore[arg-type]


def main() -> None:
    statuses: list[int] = []
    # Python calls it after it has waited for the threads, and after whatever is registered later.
    atexit.register(_exit_at_once, statuses)
    try:
        import gc
        import signal

        # Imports make many objects and next to no garbage, so collecting starts after them and passes over them.
        gc.disable()
        usual = signal.getsignal(signal.SIGINT)
        # An import can swallow a KeyboardInterrupt or turn it into another error, and there is nothing to undo yet.
        if usual is signal.default_int_handler:
            signal.signal(signal.SIGINT, _leave)
        _leave_out_extras()
        from controller.cli import main as command

        def on_loaded() -> None:
            gc.freeze()
            gc.enable()
            signal.signal(signal.SIGINT, usual)

        try:
            statuses.append(command.main(on_loaded=on_loaded))
        finally:
            # The status is settled, and a signal must not spoil the interpreter's way out.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        _leave()
    except Exception as error:
        # Python wraps what interrupts the making of a class.
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            _leave()
        raise
    sys.exit(statuses[0])


if __name__ == "__main__":
    main()
