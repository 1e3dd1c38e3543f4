from dataclasses import replace

import httpx
import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.transport import SandboxTransport


class Atoms:
    """A platform on virtual time, its gateway, and a bare HTTP client."""

    def __init__(self):
        self.now = 1_700_000_000.0
        self.platform = AtomsPlatform(clock=lambda: self.now)
        self.console = self.platform.console
        self.sandbox = Sandbox(self.platform)
        self.http = httpx.Client(
            transport=SandboxTransport(self.sandbox),
            base_url="http://127.0.0.1/atoms/v1",
            headers={"Authorization": "Bearer key"},
        )

    def read_as(self, **readings):
        self.platform.readings = replace(self.platform.readings, **readings)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()["data"]

    def definition(self, **fields):
        return {"type": "api_call", "name": "lookup", "description": "Look it up.", **fields}

    def create(self, **fields):
        return self.http.post("/tool", json={"definition": self.definition(**fields)})

    def new_tool(self, **fields):
        return self.create(**fields).raise_for_status().json()["data"]["toolId"]

    def update(self, tool_id, **fields):
        return self.http.patch(f"/tool/{tool_id}", json={"definition": self.definition(**fields)})

    def live_branch(self, agent_id):
        [branch] = [entry["branch"] for entry in self.get(f"/agent/{agent_id}/branches")["branches"] if entry["isLive"]]
        return branch

    def branch_path(self, agent_id):
        return f"/agent/{agent_id}/branches/{self.live_branch(agent_id)['_id']}"

    def write_draft(self, agent_id, expected=None, **config):
        body = {"singlePromptConfig": config} | ({} if expected is None else {"expectedRevision": expected})
        return self.http.put(self.branch_path(agent_id) + "/draft", json=body)

    def publish(self, agent_id, label="release"):
        return self.http.post(self.branch_path(agent_id) + "/draft/publish", json={"label": label})

    def draft_diff(self, agent_id):
        branch = self.live_branch(agent_id)
        return self.get(f"/agent/{agent_id}/diff", a=branch["headRevisionId"], b=f"{branch['_id']}:draft")["diffs"]


@pytest.fixture
def atoms():
    atoms = Atoms()
    with atoms.http:
        yield atoms
