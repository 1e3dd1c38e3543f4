"""The whole shell: read, plan, execute."""

from collections.abc import Callable
from dataclasses import dataclass, field

from controller.model.config import Policy
from controller.model.desired import Desired
from controller.model.observed import RemoteTool
from controller.model.plan import Plan
from controller.planning.planner import plan
from controller.reconcile.execute import Execution
from controller.reconcile.observe import observe
from controller.reconcile.workers import Workers
from controller.targets.clock import Clock
from controller.targets.protocol import Target


@dataclass(frozen=True)
class Reconciler:
    target: Target
    policy: Policy
    clock: Clock
    secret_value: Callable[[str], str | None]
    workers: Workers = field(default_factory=Workers)

    def plan(self, desired: Desired) -> Plan:
        observed = observe(self.target, desired, self.policy.environment, self.clock, self.workers)
        return plan(desired, observed, self.policy)

    def execute(self, planned: Plan, *, commit: str | None, back_up: Callable[[RemoteTool], None]) -> Plan:
        label = f"toolsync {commit}" if commit else "toolsync"
        execution = Execution(
            self.target, self.clock, self.workers, label=label, secret_value=self.secret_value, back_up=back_up
        )
        return execution.run(planned)
