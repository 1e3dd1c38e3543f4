"""One organization's state, and the switches that decide how it behaves."""

import threading
from collections import Counter, deque
from collections.abc import Callable

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.records import Agent, Branch, Secret, User
from controller.sandbox.wire import JsonObject

KEY_USER = User("6a0000000000000000000001", "Sandbox User")


class Organization:
    def __init__(self, readings: Readings, organization_id: str, clock: Callable[[], float]) -> None:
        self.readings = readings
        self.organization_id = organization_id
        self.clock = clock
        self.scan_seconds: float = 0
        self.scan_failure: str | None = None
        self.freeze = False
        self.api_key: str | None = None
        self.echo_requests = False
        self.list_lag: float = 2
        self.tool_page_size = 2

        self.lock = threading.RLock()
        self.change_count = 0
        self.last_serial = 0
        self.tools: dict[str, JsonObject] = {}
        self.secrets: dict[str, Secret] = {}
        self.secret_names: Counter[str] = Counter()
        self.agents: dict[str, Agent] = {}
        # When each recent write starts to show in a lagging list, and what shows until then.
        self.unlisted_writes: deque[tuple[float, str, JsonObject | None]] = deque()
        # A heap of (end, agent id, branch id).
        self.scan_queue: list[tuple[float, str, str]] = []
        self.references = ReferenceIndex()

    def mark_changed(self) -> None:
        self.change_count += 1

    def new_id(self) -> str:
        self.last_serial += 1
        self.mark_changed()
        return f"6b{self.last_serial:022x}"


class ReferenceIndex:
    """What branch heads and open drafts reference, so that a delete does not have to visit every agent."""

    def __init__(self) -> None:
        self._by_branch: dict[str, set[str]] = {}
        self._holders: Counter[str] = Counter()

    def update(self, branch: Branch) -> None:
        held = branch.head.config.references()
        if branch.draft:
            held |= branch.draft.latest.config.references()
        self._holders.subtract(self._by_branch.get(branch.id, ()))
        self._holders.update(held)
        self._by_branch[branch.id] = held

    def __contains__(self, reference: object) -> bool:
        return isinstance(reference, str) and self._holders[reference] > 0
