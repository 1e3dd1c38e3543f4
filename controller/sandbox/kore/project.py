"""The state of one project, and the switches that tests turn."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from controller.sandbox.kore.operations import Operations
from controller.sandbox.kore.readings import Readings

PATH_PREFIX = "/api/public"


@dataclass(frozen=True)
class Tool:
    id: str
    text: str


class Project:
    def __init__(self, readings: Readings, clock: Callable[[], float]) -> None:
        self.readings = readings
        self.clock = clock
        self.api_key: str | None = None
        self.api_token: str | None = None
        self.project_id: str | None = None
        self.operation_seconds: float = 0
        self.import_failure: str | None = None
        self.most_files = 500
        self.most_file_bytes = 1_000_000
        self.most_request_bytes: int | None = None
        self.page_cap = 200
        self.archive_override: bytes | None = None
        self.download_origin: str | None = None
        self.keys_seen_elsewhere: list[str] = []

        self.lock = threading.RLock()
        self.change_count = 0
        self.tools: dict[str, Tool] = {}
        self.agents: dict[str, str] = {}
        self.tools_created = 0
        self.operations = Operations()

    def finish_due_operations(self) -> None:
        self.operations.finish_due(self.clock())

    def put_tool(self, name: str, text: str) -> None:
        if name not in self.tools:
            self.tools_created += 1
        tool_id = self.tools[name].id if name in self.tools else f"tool-{self.tools_created:06d}"
        self.tools[name] = Tool(tool_id, text)
        self.change_count += 1

    def delete_tool(self, name: str) -> None:
        del self.tools[name]
        self.change_count += 1

    def put_agent(self, name: str, text: str) -> None:
        self.agents[name] = text
        self.change_count += 1

    def delete_agent(self, name: str) -> None:
        del self.agents[name]
        self.change_count += 1
