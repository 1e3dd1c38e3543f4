"""The calls to Toy. Each write is sent once, and its outcome is left to toolsync's write path to read back."""

from contextlib import closing
from dataclasses import replace

from controller.http.api import Api, need, segment, timestamp
from controller.model.desired import MAIN_LIST, prompt_path
from controller.model.observed import AgentRow, Head, RemoteAgent, RemoteTool
from controller.platforms.client import Agents, Client, Publisher, Store
from controller.platforms.doctor import Checklist, Throwaway
from tests.conformance.toy import Toy

PROMPT = prompt_path(MAIN_LIST)


class ToyClient(Client):
    def __init__(self, connection, account_id):
        self.api = api = Api(connection, {"x-key": connection.key})
        self.stores = {"tool": ToyStore(api, "tool"), "peal": ToyStore(api, "peal"), "secret": ToySecrets(api)}
        self.agents = ToyAgents(api)

    def account_id(self):
        return need(str, self.api.call("GET", "/shelf"), "id", of="the shelf")

    def close(self):
        self.api.close()


class Trial(Throwaway):
    def __init__(self, client, checklist):
        super().__init__(checklist)
        self._client = client

    def create(self):
        self._make(lambda: self._client.api.call("POST", "/tools", {"type": "bell", "name": self.name}, once=True))

    def _try_removal(self):
        tools = self._client.stores["tool"]
        for tool in tools.list():
            if tool.name == self.name:
                tools.delete(tool)
        return True


def examine(connection, *, account_id, write):
    client, checklist = ToyClient(connection, account_id), Checklist(connection.clock, {}, write=write)
    trial = Trial(client, checklist)

    def work():
        with checklist.checking("key"):
            fits = account_id in (None, client.account_id())
            checklist.note("key", "ok" if fits else "failed", "accepted" if fits else "it is another shelf's")
        if write and checklist.passed("key"):
            with checklist.checking("write"):
                trial.create()
                checklist.note("write", "ok", "a throwaway tool was created")

    with closing(client):
        return checklist.diagnose(work, trial)


class ToyStore(Store):
    def __init__(self, api, kind):
        self._api, self._kind, self._path = api, kind, f"/{kind}s"

    def list(self):
        return [_item(self._kind, row) for row in _rows(self._api, self._path)]

    def write(self, batch):
        (action,) = batch
        old = action.remote
        method, path = ("PUT", f"{self._path}/{segment(old.id)}") if old else ("POST", self._path)
        sides = (action.definition, old.definition if old else {})
        hidden = [each for side in sides for each in action.tool_type.credentials(side)]
        self._api.call(method, path, action.definition, once=True, hidden=hidden)
        return [None]

    def delete(self, item):
        self._api.call("DELETE", f"{self._path}/{segment(item.id)}", once=True)


class ToyAgents(Agents):
    def __init__(self, api):
        self._api = api

    def list(self, *, archived_too):
        rows = _rows(self._api, "/agents")
        return [AgentRow(*(need(str, row, key, of="an agent") for key in ("id", "name"))) for row in rows]

    def read(self, row, *, every_branch, settings=False):
        return self.publisher(row).read()

    def publisher(self, row, *, settings=False):
        return ToyPublisher(self._api, row)


class ToyPublisher(Publisher):
    def __init__(self, api, row):
        self._api, self._row, self._path = api, row, f"/agents/{segment(row.id)}"

    def read(self, *, once=False):
        found = self._api.call("GET", self._path, once=once)
        tools, prompt = need(list, found, "tools", of="an agent"), need(str, found, "prompt", of="an agent")
        return RemoteAgent(self._row, Head("", {MAIN_LIST: tuple(tools)}, prompts={PROMPT: prompt}))

    def send(self, revision):
        body = {"tools": revision.intent.tool_refs[MAIN_LIST], "prompt": revision.intent.prompts[PROMPT]}
        self._api.call("PUT", self._path, body, once=True, hidden=revision.hidden)
        return self.read().head


class ToySecrets(Store):
    def __init__(self, api):
        self._api = api

    def list(self):
        names = (need(str, row, "name", of="a secret") for row in _rows(self._api, "/secrets"))
        return [Toy.item("secret", name, {"name": name}) for name in names]

    def write(self, batch):
        (action,) = batch
        self._api.call("POST", "/secrets", action.definition, once=True, hidden=[action.definition["value"]])
        return [None]


def _rows(api, path):
    return need(list, api.call("GET", path), "items", of=f"GET {path}")


def _item(kind, row):
    item_id, definition = need(str, row, "id", of=f"a {kind}"), need(dict, row, "definition", of=f"a {kind}")
    item = (
        RemoteTool(Toy.type_of(definition), item_id, definition)
        if kind == "tool"
        else Toy.item(kind, item_id, definition)
    )
    return replace(item, updated_at=timestamp(row.get("updatedAt")))
