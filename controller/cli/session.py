"""Connects a command to its environment's platform, or to the embedded sandbox."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from types import FrameType

from controller.cli.progress import ProgressBar
from controller.cli.project import secret_value
from controller.model.config import Environment, Policy
from controller.model.desired import Desired
from controller.reconcile.reconciler import Reconciler
from controller.reconcile.workers import Progress, Workers
from controller.reconcile.workspace import Workspace
from controller.targets.clock import Clock
from controller.targets.connecting import connect
from controller.targets.http import Traffic
from controller.targets.protocol import Target


class Sessions:
    """Opens a reconciler for each run. A real target is kept between runs, with its pace and what it has read."""

    def __init__(self, workspace: Workspace, clock: Clock, progress: Progress | None = None) -> None:
        self.traffic = Traffic()
        self._workspace = workspace
        self._clock = clock
        self._progress = progress
        self._connected: tuple[Environment, Target] | None = None

    @contextmanager
    def open(self, policy: Policy, desired: Desired, *, writes: bool) -> Iterator[Reconciler]:
        environment = policy.environment
        with ExitStack() as stack:
            real = None if environment.sandbox else stack.enter_context(closing(self._real_target(environment)))
            if writes:
                stack.enter_context(self._workspace.lock(environment.name))
            target = real or stack.enter_context(self._embedded_target(environment, desired, writes=writes))
            yield Reconciler(target, policy, self._clock, _secret_values(environment), Workers(self._progress))

    def _real_target(self, environment: Environment) -> Target:
        if self._connected is None or self._connected[0] != environment:
            self._connected = environment, connect(environment, os.environ, self._clock, traffic=self.traffic)
        return self._connected[1]

    @contextmanager
    def _embedded_target(self, environment: Environment, desired: Desired, *, writes: bool) -> Iterator[Target]:
        # Imported here, so that a run against a real account does not pay for it.
        from controller.cli.embedded import embedded_transport

        with embedded_transport(self._workspace, environment, desired, saves=writes) as transport:
            yield connect(environment, os.environ, self._clock, transport=transport, traffic=self.traffic)


def open_reconciler(
    workspace: Workspace, policy: Policy, desired: Desired, *, writes: bool
) -> AbstractContextManager[Reconciler]:
    """For a command that runs once."""
    return Sessions(workspace, Clock(), ProgressBar()).open(policy, desired, writes=writes)


def _secret_values(environment: Environment) -> Callable[[str], str | None]:
    if environment.sandbox:
        return lambda _: "the sandbox needs no value"
    return secret_value


@contextmanager
def stopping_gently(clock: Clock) -> Iterator[None]:
    """A first SIGINT or SIGTERM lets the calls under way finish. A second one ends the process."""

    def request_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        # The code that this handler interrupts may hold the event's lock, so setting it here could wait for ever.
        setter = threading.Thread(target=clock.stop.set)
        setter.start()
        setter.join(0.1)

    previous = {number: signal.signal(number, request_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
