"""What a guard is, and what it may know besides the plan."""

from collections.abc import Callable, Iterable
from dataclasses import field
from functools import cached_property

from controller.model.environment import Policy
from controller.model.frozen import frozen
from controller.model.plan import Action, History, Plan
from controller.model.public import Advice
from controller.planning.matching import Matching
from controller.planning.routes import Toolbox


@frozen()
class Situation:
    matching: Matching
    policy: Policy
    history: History = field(default_factory=History)  # empty where Git has none to give

    @cached_property
    def toolbox(self) -> Toolbox:
        """The tools as callers meet them before the plan."""
        platform = self.policy.environment.platform
        return Toolbox(self.matching.library, self.matching.desired.current_names, platform)


# It yields each action that it changes or blocks, and any warnings, which block what their level says.
Guard = Callable[[Plan, Situation], Iterable[Action | Advice]]
