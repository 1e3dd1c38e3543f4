"""File events. They only hurry the next pass, so losing them costs time and nothing else."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import watchfiles

from controller.model.source import CONFIG_FILE, MANIFEST_FOLDER

log = logging.getLogger("toolsync")


@contextmanager
def watching(root: Path, on_change: Callable[[], None]) -> Iterator[None]:
    root = root.resolve()
    stop = threading.Event()

    def matters(_: watchfiles.Change, path: str) -> bool:
        # A Kubernetes ConfigMap changes by swapping its `..data` link.
        top = Path(path).relative_to(root).parts[:1] if Path(path).is_relative_to(root) else ()
        return top in ((CONFIG_FILE,), (MANIFEST_FOLDER,), ("..data",))

    def watch() -> None:
        try:
            for _ in watchfiles.watch(root, watch_filter=matters, stop_event=stop, ignore_permission_denied=True):
                on_change()
        except (OSError, RuntimeError) as error:
            log.warning("File events are off (%s). Changes are still found at each interval.", error)

    thread = threading.Thread(target=watch, name="watcher", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
