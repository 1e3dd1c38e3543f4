"""Starts the `toolsync` command, taking charge of Ctrl-C before anything slow is imported."""

import os


def _leave(*_: object) -> None:
    try:
        os.write(2, b"error: interrupted\n")
    finally:
        os._exit(1)


def main() -> None:
    try:
        import gc
        import signal

        # Imports make many objects and next to no garbage, so collecting starts after them and passes over them.
        gc.disable()
        usual = signal.getsignal(signal.SIGINT)
        # An import can swallow a KeyboardInterrupt or turn it into another error, and there is nothing to undo yet.
        if usual is signal.default_int_handler:
            signal.signal(signal.SIGINT, _leave)
        # Pydantic would search every installed package for plugins, and show them the manifests.
        os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
        from controller.cli import main as command

        def on_loaded() -> None:
            gc.freeze()
            gc.enable()
            signal.signal(signal.SIGINT, usual)

        try:
            command.main(on_loaded=on_loaded)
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


if __name__ == "__main__":
    main()
