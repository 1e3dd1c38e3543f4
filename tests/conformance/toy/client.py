"""The calls to Toy. Each write is sent once, and its outcome is left to toolsync's write path to read back."""

from controller.http.api import Api, need, segment, timestamp
from controller.model.desired import MAIN_LIST, prompt_path
from controller.model.observed import AgentRow, Head, RemoteAgent, RemoteTool
from controller.model.public import Diagnosis
from controller.platforms.base import Agents, Client, Secrets, Tools
from controller.platforms.doctor import Checklist
from tests.conformance.toy import Toy

PROMPT = prompt_path(MAIN_LIST)


class ToyClient(Client):
    def __init__(self, connection):
        self._api = api = Api(connection, {"x-key": connection.key})
        self.tools, self.agents, self.secrets = ToyTools(api), ToyAgents(api), ToySecrets(api)

    def account_id(self):
        return need(str, self._api.call("GET", "/shelf"), "id", of="the shelf")

    def diagnose(self, *, account_id, write):
        checklist, leftover = Checklist(self._api.clock, {}, write=write), None
        with checklist.checking("key"):
            fits = account_id in (None, self.account_id())
            checklist.note("key", "ok" if fits else "failed", "accepted" if fits else "it is another shelf's")
        if write and checklist.passed("key"):
            with checklist.checking("write"):
                leftover = "toolsync_doctor"
                made = self._api.call("POST", "/tools", {"type": "bell", "name": leftover}, once=True)
                self.tools.delete(_tool(made))
                leftover = None
                checklist.note("write", "ok", "a throwaway tool was created and deleted")
        return Diagnosis(checklist.checks, checklist.readings, leftover)

    def close(self):
        self._api.close()


class ToyTools(Tools):
    batch_size = 1
    one_at_a_time = False
    cannot_delete = None

    def __init__(self, api):
        self._api = api

    def list(self):
        return [_tool(row) for row in _rows(self._api, "/tools")]

    def write(self, batch):
        (action,) = batch
        old = action.remote
        method, path = ("PUT", f"/tools/{segment(old.id)}") if old else ("POST", "/tools")
        sides = (action.definition, old.definition if old else {})
        hidden = [each for side in sides for each in Toy.type_of(side).credentials(side)]
        self._api.call(method, path, action.definition, once=True, hidden=hidden)
        return [None]

    def delete(self, tool):
        self._api.call("DELETE", f"/tools/{segment(tool.id)}", once=True)


class ToyAgents(Agents):
    def __init__(self, api):
        self._api = api

    def list(self, *, archived_too):
        rows = _rows(self._api, "/agents")
        return [AgentRow(*(need(str, row, key, of="an agent") for key in ("id", "name"))) for row in rows]

    def read(self, row, *, every_branch):
        return RemoteAgent(row, self.publisher(row).head())

    def publisher(self, row):
        return ToyPublisher(self._api, f"/agents/{segment(row.id)}")


class ToyPublisher:
    def __init__(self, api, path):
        self._api, self._path = api, path

    def head(self):
        row = self._api.call("GET", self._path)
        tools, prompt = need(list, row, "tools", of="an agent"), need(str, row, "prompt", of="an agent")
        return Head("", {MAIN_LIST: tuple(tools)}, prompt=prompt, prompts={PROMPT: prompt})

    def attempt(self, change):
        head = self.head()
        if intent := change.intent(head, draft=lambda: None):
            body = {"tools": intent.lists[MAIN_LIST]}
            if intent.prompts != head.prompts:
                body["prompt"] = intent.prompts[PROMPT]
            change.confirm()
            self._api.call("PUT", self._path, body, once=True, hidden=change.hidden)
        return self.head()


class ToySecrets(Secrets):
    def __init__(self, api):
        self._api = api

    def list(self):
        return frozenset(need(str, row, "name", of="a secret") for row in _rows(self._api, "/secrets"))

    def create(self, name, value):
        answer = self._api.call("POST", "/secrets", {"name": name, "value": value}, once=True, hidden=[value])
        return answer.get("name") == name


def _rows(api, path):
    return need(list, api.call("GET", path), "items", of=f"GET {path}")


def _tool(row):
    definition = need(dict, row, "definition", of="a tool")
    tool_id = need(str, row, "id", of="a tool")
    return RemoteTool(Toy.type_of(definition), tool_id, definition, updated_at=timestamp(row.get("updatedAt")))
