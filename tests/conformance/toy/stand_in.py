"""Toy's server. It guards nothing, so every rule of safety that holds on it is toolsync's own."""

import threading
import time
from datetime import UTC, datetime
from typing import ClassVar

from controller.sandbox.protocol import Response, check_seed, typed


class ToyStandIn:
    name = "toy"
    path_prefix = "/v1"
    known_readings: ClassVar = {}
    exports = "export TOY_BASE_URL={base_url} TOY_API_KEY=any"

    def __init__(self, clock=time.time, api_key=None):
        self.clock, self.api_key = clock, api_key
        self.lock = threading.RLock()
        self.change_count = 0
        self.tools, self.agents, self.secrets, self.peals = {}, {}, {}, {}
        self.console = self
        self.shelf = "shelf-1"

    @classmethod
    def create(cls, readings, seconds):
        return cls()

    def put(self, table, row, row_id=None):
        self.change_count += 1
        row_id = row_id or f"id-{self.change_count}"
        table[row_id] = row | {"id": row_id, "updatedAt": datetime.fromtimestamp(self.clock(), UTC).isoformat()}
        return table[row_id]

    def add_agent(self, name, tools=(), agent_id=None):
        self.put(self.agents, {"name": name, "prompt": "Be kind.", "tools": list(tools)}, agent_id)

    def import_agent(self, document):
        check_seed(document, {"prompt": str})
        if all(row["name"] != document["name"] for row in self.agents.values()):
            self.put(self.agents, {"prompt": "Be kind.", "tools": []} | document)

    def set_account_id(self, account_id):
        self.shelf = account_id

    def provide(self, agents, pinned_tools):
        for seed in agents:
            if not any(seed.id == row["id"] if seed.id else seed.name == row["name"] for row in self.agents.values()):
                self.add_agent(seed.name, agent_id=seed.id)
        for tool_id in pinned_tools.keys() - self.tools.keys():
            self.put(self.tools, {"definition": pinned_tools[tool_id]}, tool_id)

    def provide_external(self, tools):
        names = {row["definition"]["name"] for row in self.tools.values()}
        for name, tool_id in tools.items():
            if not (tool_id in self.tools if tool_id else name in names):
                self.put(self.tools, {"definition": {"type": "placeholder", "name": name}}, tool_id)

    def provide_named(self, kind, names):
        """It has nothing that is only looked up."""

    def handle(self, request):
        if self.api_key and request.headers.get("x-key") != self.api_key:
            return self.failure(401, "Unknown key")
        match request.method, *request.path.split("/")[1:]:
            case "GET", "shelf":
                return Response(200, {"id": self.shelf})
            case "GET", "tools" | "peals" | "agents" as table:
                return Response(200, {"items": list(getattr(self, table).values())})
            case "POST", "tools" | "peals" as table:
                return Response(201, self.put(getattr(self, table), {"definition": request.json}))
            case "PUT", "tools" | "peals" as table, item_id if item_id in getattr(self, table):
                return Response(200, self.put(getattr(self, table), {"definition": request.json}, item_id))
            case "DELETE", "tools" | "peals" as table, item_id if item_id in getattr(self, table):
                self.change_count += 1
                return Response(200, getattr(self, table).pop(item_id))
            case "GET", "agents", agent_id if agent_id in self.agents:
                return Response(200, self.agents[agent_id])
            case "PUT", "agents", agent_id if agent_id in self.agents:
                return Response(200, self.put(self.agents, self.agents[agent_id] | request.json, agent_id))
            case "GET", "secrets":
                return Response(200, {"items": [{"name": name} for name in self.secrets]})
            case "POST", "secrets":
                self.put(self.secrets, request.json, request.json["name"])
                return Response(201, {"name": request.json["name"]})
        return self.failure(404, "Not found")

    def failure(self, status, message):
        return Response(status, {"error": message})

    def throttled(self, retry_after):
        return self.failure(429, "Slow down")

    def dump(self):
        secrets = {name: {} for name in self.secrets}
        return {
            "changes": self.change_count,
            "tools": self.tools,
            "agents": self.agents,
            "secrets": secrets,
            "peals": self.peals,
        }

    def load(self, stored):
        tables = [typed(stored[table], dict) for table in ("tools", "agents", "secrets", "peals")]
        self.change_count = typed(stored["changes"], int)
        self.tools, self.agents, self.secrets, self.peals = tables
