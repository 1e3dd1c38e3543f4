"""The whole shell: read, plan, execute."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from controller.model.config import Policy
from controller.model.desired import Desired
from controller.model.history import History
from controller.model.observed import RemoteTool
from controller.model.plan import Plan
from controller.planning.origin import with_origins
from controller.planning.planner import plan
from controller.reconcile.execute import Execution
from controller.reconcile.observe import observe
from controller.reconcile.workers import Workers
from controller.targets.clock import Clock
from controller.targets.protocol import Reader, Target

Past = Callable[[Plan, threading.Event], History | None]


def no_past(plan: Plan, stop: threading.Event) -> None:
    return None


@dataclass(frozen=True)
class Reconciler:
    target: Target
    policy: Policy
    clock: Clock
    secret_value: Callable[[str], str | None]
    workers: Workers = field(default_factory=Workers)

    def plan(self, desired: Desired, past: Past = no_past, *, reader: Reader | None = None) -> Plan:
        observed = observe(reader or self.target, desired, self.policy.environment, self.clock, self.workers)
        planned = plan(desired, observed, self.policy)
        return with_origins(planned, past(planned, self.clock.stop), self.policy) if planned.actions else planned

    def execute(self, planned: Plan, *, commit: str | None, back_up: Callable[[RemoteTool], None]) -> Plan:
        label = f"toolsync {commit}" if commit else "toolsync"
        execution = Execution(
            self.target, self.clock, self.workers, label=label, secret_value=self.secret_value, back_up=back_up
        )
        return execution.run(planned)
