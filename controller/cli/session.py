"""Connects a command to its environment's platform, or to the embedded sandbox."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from types import FrameType

from controller.cli.progress import ProgressBar
from controller.model.config import Environment, Policy
from controller.model.desired import Desired
from controller.model.errors import SetupError
from controller.reconcile.reconciler import Reconciler
from controller.reconcile.workers import Workers
from controller.reconcile.workspace import Workspace
from controller.targets.clock import Clock
from controller.targets.connecting import connect
from controller.targets.protocol import Target


@contextmanager
def open_reconciler(workspace: Workspace, policy: Policy, desired: Desired, *, writes: bool) -> Iterator[Reconciler]:
    environment, clock = policy.environment, Clock()
    with ExitStack() as stack:
        if environment.sandbox:
            if writes:
                stack.enter_context(workspace.lock(environment.name))
            target = stack.enter_context(embedded_target(workspace, environment, desired, clock, writes=writes))
        else:
            target = stack.enter_context(closing(connect(environment, os.environ, clock)))
            if writes:
                stack.enter_context(workspace.lock(environment.name))
        yield Reconciler(target, policy, clock, secret_values(environment), Workers(ProgressBar()))


@contextmanager
def embedded_target(
    workspace: Workspace, environment: Environment, desired: Desired, clock: Clock, *, writes: bool
) -> Iterator[Target]:
    # Imported here, so that a run against a real account does not pay for it.
    from controller.cli.embedded import open_embedded
    from controller.sandbox.storage import SandboxDataError
    from controller.sandbox.transport import SandboxTransport

    try:
        sandbox = open_embedded(workspace, environment, desired)
        try:
            yield connect(environment, os.environ, clock, transport=SandboxTransport(sandbox))
        finally:
            if writes:
                workspace.folder("sandbox")
                sandbox.save()
    except SandboxDataError as error:
        raise SetupError(str(error)) from None


def secret_values(environment: Environment) -> Callable[[str], str | None]:
    if environment.sandbox:
        return lambda _: "the sandbox needs no value"
    return lambda name: os.environ.get(f"TOOLSYNC_SECRET_{name}")


@contextmanager
def stopping_gently(clock: Clock) -> Iterator[None]:
    """A first SIGINT or SIGTERM lets the calls under way finish. A second one ends the process."""

    def request_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        clock.stop.set()

    previous = {number: signal.signal(number, request_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
