"""Time and the request to stop, in one object that a simulation can replace."""

import threading
import time

from controller.model.errors import Interrupted


class Clock:
    def __init__(self) -> None:
        self.stop = threading.Event()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Interrupted("interrupted")
