"""A project and a platform to measure against."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.support.world import Project, agent, api_tool

TOOLSYNC = str(Path(sys.executable).with_name("toolsync"))


def tool(number):
    return api_tool(
        f"tool_{number:05}",
        description=f"Find record number {number} by its id, and say what state it is in.",
        url=f"https://api.example.com/records/{number}/{{{{record_id}}}}",
        headers={"Accept": "application/json"},
        llmParameters=[{"name": "record_id", "type": "text", "description": "The record's id.", "required": True}],
        responseVariables=[{"variableName": "state", "jsonPath": "$.data.state"}],
    )


class Stage(Project):
    def __init__(self, root, sandbox, origin):
        super().__init__(root)
        self.sandbox = sandbox
        self.console = sandbox.platform.console
        reach = {"SMALLEST_BASE_URL": f"{origin}/atoms/v1", "SMALLEST_API_KEY": "any", "SMALLESTAI_TELEMETRY": "0"}
        self.env = {**os.environ, **reach}
        self.configure(rateLimit=100)

    def populate(self, tools, agents=0):
        """A file for each tool, as people keep them."""
        for number in range(tools):
            self.declare(tool(number), path=f"tools.d/tool_{number:05}.yaml")
        for number in range(agents):
            names = [tool((number * 5 + offset) % tools)["name"] for offset in range(5)]
            self.console.add_agent(f"Agent {number}", prompt=" ".join(names))
            self.declare(agent(f"Agent {number}", *names), path=f"tools.d/agent_{number:03}.yaml")


@contextmanager
def stage(*, latency=0.05, rate_limit=100, scan_seconds=1):
    sandbox = Sandbox(AtomsPlatform(), latency=latency, rate_limit=rate_limit)
    sandbox.platform.scan_seconds = scan_seconds
    with tempfile.TemporaryDirectory() as folder, serve(sandbox) as origin:
        yield Stage(Path(folder), sandbox, origin)
