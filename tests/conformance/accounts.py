"""An account on each platform, as the conformance suite uses it. A new platform adds a class here."""

import json
import re
from functools import reduce
from operator import getitem
from typing import ClassVar

import pytest

from controller.model.values import ABSENT
from controller.platforms import platform_named
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.faults import Fault
from controller.sandbox.kore.platform import KorePlatform
from tests.conformance.toy import Toy
from tests.conformance.toy.stand_in import ToyStandIn
from tests.support.world import KEY, TOKEN, ElevenLabsWorld, World, api_tool, code_tool, webhook_config


def _given(**values):
    return {key: value for key, value in values.items() if value is not ABSENT}


class Account(World):
    """A project, and a stand-in that the tests read and edit as a teammate would in the vendor's console.

    A subclass gives the attributes below, and these methods:

    - `stand_in(clock)`, an empty stand-in, and `variables(origin)`, which point toolsync at it.
    - `tool(name, **fields)`, a manifest, and `tool_with_credential(name, value)`.
    - `add(name, description)`, `edit(name, description)`, `remove(name)`, and `add_foreign(name)` for a tool of a type
      that toolsync does not manage.
    - `tools()`, the sorted names and descriptions, and `stored(name)`, all that the platform holds of a tool, as text.
    - `add_unknown(name, place, value)`, `edit_unknown(name, place, value)` and `unknown(name, place)`, for a field
      that toolsync has never heard of.
    - `add_agent(name, *tools)` and `error_body(message)`.
    - Where toolsync writes agents: `attached(agent)`, `attach(agent, tool)`, `prompt(agent)`.
    - Where it writes prompts: `set_prompt(agent, text)`, which goes live.
    - For test_prompt_order.py: `agent_names()`, `rename(name, new_name)`, and a `prompt` for `add_agent`.
    - Where it writes settings: `block(greeting, variables, document)` for a manifest's block, `setting(agent)`, which
      gives those three, `set_settings(agent, block)`, `draft_settings(agent, block)` and `archive(agent)`.
    - Where it writes secrets: `tool_with_secret(name, secret)`, `add_secret(name, value)`, `secrets()`.
    """

    target: ClassVar[str]
    settings: ClassVar[dict] = {}
    routes: ClassVar[dict[str, tuple[str, str]]]
    """The method and path pattern of "read", "read agents", each write, and any "read for a delete"."""
    busy: ClassVar[dict[str, tuple[int, ...]]] = {}
    """By write, the statuses besides 423 and 429 that mean "try again later"."""
    unknown_places: ClassVar[tuple[str, ...]]
    names_can_repeat: ClassVar[bool]

    @classmethod
    def declared(cls):
        """Return what the platform says of itself."""
        return platform_named(cls.target)

    @classmethod
    def write_routes(cls):
        return [route for route in cls.routes if not route.startswith("read")]

    @classmethod
    def waits(cls, write):
        return (*cls.busy.get(write, ()), 423, 429)

    def configure(self, **settings):
        super().configure(target=self.target, **self.settings, **settings)

    def tool_names(self):
        return [name for name, _ in self.tools()]

    def usable(self, agent):
        """Return the names of the tools that a call to the agent can use."""
        return self.attached(agent)

    def description(self, name):
        (found,) = [description for each, description in self.tools() if each == name]
        return found

    def is_route(self, route, request):
        method, pattern = self.routes[route]
        return request.method == method and re.search(pattern, request.path) is not None

    def is_write(self, request):
        return request.method != "GET" and not self.is_route("read", request)

    def writes(self):
        """Return the writes that the platform accepted or refused since the last look."""
        with self.platform.lock:
            seen = [f"{each.method} {each.path}" for each in self.sandbox.log if self.is_write(each)]
            self.sandbox.log.clear()
        return seen

    def spoil(self, route, **fault):
        self.sandbox.inject(Fault(*self.routes[route], **fault))

    def after(self, route, act):
        """Run `act` once, when the platform has handled the first such request and before toolsync sees the answer."""

        def hook(request, _):
            if self.is_route(route, request):
                self.sandbox.after = None
                act()

        self.sandbox.after = hook

    def during_wait(self, write, status, act):
        """Refuse the first such write for the moment, and run `act` while toolsync waits to send it again."""
        self.spoil(write, status=status)
        self.after(write, act)

    def backups(self):
        return sorted((self.root / ".toolsync/backups").rglob("*.yaml"))


class AtomsAccount(Account):
    target = "atoms"
    routes: ClassVar = {
        "read": ("GET", "^/tool$"),
        "read agents": ("GET", "^/agent$"),
        "secret": ("POST", "^/secret$"),
        "create": ("POST", "^/tool$"),
        "update": ("PATCH", "^/tool/"),
        "agent": ("PUT", "/draft$"),
        "publish": ("POST", "/publish$"),
        "delete": ("DELETE", "^/tool/"),
    }
    agent_create = ("POST", "^/agent$")
    unknown_places = ("tool", "llmParameters", "queryParams", "headersArray", "responseVariables", "auth")
    names_can_repeat = True
    _NESTED: ClassVar = {
        "llmParameters": [{"name": "id", "type": "text", "description": "The id."}],
        "queryParams": [{"key": "page", "value": "1"}],
        "headersArray": [{"key": "Accept", "value": "application/json"}],
        "responseVariables": [{"variableName": "total", "jsonPath": "$.total"}],
        "auth": {"type": "bearer", "token": "STORED"},
    }

    @staticmethod
    def stand_in(clock):
        platform = AtomsPlatform(clock=clock)
        platform.api_key = KEY
        return platform

    def variables(self, origin):
        return {"SMALLEST_BASE_URL": origin + self.platform.path_prefix, "SMALLEST_API_KEY": KEY}

    def tool(self, name, **fields):
        return api_tool(name, **{"url": "https://api.example.com/", **fields})

    def tool_with_credential(self, name, value):
        return self.tool(name, headers={"Authorization": f"Bearer {value}"})

    def tool_with_secret(self, name, secret):
        return self.tool(name, auth={"type": "bearer", "token": secret})

    def tool_with_nesting(self, name, **fields):
        return self.tool(name, **self._NESTED, **fields)

    def add(self, name, description=None):
        self.console.add_tool(self.tool(name, description=description or f"Does {name}."))

    def add_foreign(self, name):
        self.console.add_tool({"type": "end_call", "name": name, "description": "Built in."})

    def edit(self, name, description):
        self.console.edit_tool(self.tool_id(name), description=description)

    def remove(self, name):
        self.console.delete_tool(self.tool_id(name))

    def tools(self):
        return sorted((each["definition"]["name"], each["definition"]["description"]) for each in self.console.tools())

    def stored(self, name):
        return json.dumps(self.definition(name), sort_keys=True)

    def add_unknown(self, name, place, value):
        if not self.secrets():
            self.add_secret("STORED", "value")
        self.console.add_tool(self.tool_with_nesting(name) | self._with_unknown(place, value))

    def edit_unknown(self, name, place, value):
        self.console.edit_tool(self.tool_id(name), **self._with_unknown(place, value))

    def unknown(self, name, place):
        holder = self.definition(name) if place == "tool" else self.definition(name)[place]
        return (holder[0] if isinstance(holder, list) else holder).get("novelty")

    def _with_unknown(self, place, value):
        if place == "tool":
            return {"novelty": value}
        known = self._NESTED[place]
        return {place: [known[0] | {"novelty": value}] if isinstance(known, list) else known | {"novelty": value}}

    def add_agent(self, name, *tools, prompt="Be kind."):
        self.console.add_agent(name, prompt=prompt, tool_refs=[self.tool_id(tool) for tool in tools])

    def attached(self, agent):
        return super().attached(self.console.agent_id(agent))

    def usable(self, agent):
        tools = {each["toolId"]: each["definition"] for each in self.console.tools()}
        held = (tools[each] for each in self.console.live(self.console.agent_id(agent)).tool_refs if each in tools)
        return [tool["name"] for tool in held if tool.get("enabled", True)]

    def agent_names(self):
        return self.console.agent_names()

    def rename(self, name, new_name):
        self.console.edit_tool(self.tool_id(name), name=new_name)

    def attach(self, agent, tool):
        agent_id = self.console.agent_id(agent)
        self.console.edit_draft(agent_id, tool_refs=[*self.console.live(agent_id).tool_refs, self.tool_id(tool)])
        self.console.publish(agent_id)

    def detach(self, agent, tool):
        agent_id = self.console.agent_id(agent)
        held = self.console.live(agent_id).tool_refs
        self.console.edit_draft(agent_id, tool_refs=[each for each in held if each != self.tool_id(tool)])
        self.console.publish(agent_id)

    def set_prompt(self, agent, text):
        self.console.edit_draft(self.console.agent_id(agent), prompt=text)
        self.console.publish(self.console.agent_id(agent))

    def prompt(self, agent):
        return self.console.live(self.console.agent_id(agent)).prompt

    greeting_path = "atoms.firstMessage"

    def block(self, greeting=ABSENT, variables=ABSENT, document=ABSENT):
        return _given(firstMessage=greeting, defaultVariables=variables, globalKnowledgeBaseId=document)

    def setting(self, agent):
        live = self.console.settings(self.console.agent_id(agent))
        found = (live.get(key) or None for key in ("firstMessage", "defaultVariables", "globalKnowledgeBaseId"))
        return tuple(found)

    def set_settings(self, agent, block):
        self.console.publish_settings(self.console.agent_id(agent), block)

    def draft_settings(self, agent, block):
        self.console.edit_draft(self.console.agent_id(agent), settings=block)

    def archive(self, agent):
        self.platform.agents[self.console.agent_id(agent)].archived = True

    def add_secret(self, name, value):
        self.console.add_secret(name, value)

    def secrets(self):
        return self.console.secrets()

    def error_body(self, message):
        return {"status": False, "errors": [message]}


class KoreAccount(Account):
    target = "kore"
    settings: ClassVar = {"projectId": "project-1"}
    routes: ClassVar = {
        "read": ("POST", "/export$"),
        "read agents": ("POST", "/export$"),
        "create": ("POST", "/import$"),
        "update": ("POST", "/import$"),
        "read for a delete": ("GET", "/tools$"),
        "delete": ("DELETE", "/tools/"),
    }
    busy: ClassVar = {"create": (409,), "update": (409,)}
    unknown_places = ("tool", "parameter")
    names_can_repeat = False
    _INDENTS: ClassVar = {"tool": " " * 4, "parameter": " " * 8}

    @staticmethod
    def stand_in(clock):
        platform = KorePlatform(clock=clock)
        platform.api_key, platform.api_token, platform.project_id = KEY, TOKEN, "project-1"
        return platform

    def variables(self, origin):
        return {"KORE_BASE_URL": origin + self.platform.path_prefix, "KORE_API_KEY": KEY, "KORE_API_TOKEN": TOKEN}

    def tool(self, name, **fields):
        return code_tool(name, **fields)

    def tool_with_credential(self, name, value):
        return self.tool(name, code=f'api_key = "{value}"\nreturn 1')

    def tool_with_nesting(self, name, **fields):
        return self.tool(name, parameters=[{"name": "id", "type": "string", "description": "The id."}], **fields)

    def add(self, name, description=None):
        self._put(name, description or f"Does {name}.")

    def _put(self, name, description, parameters="", *more):
        lines = [
            "TOOLS:",
            f"  {name}({parameters}) -> object",
            f'    description: "{description}"',
            "    type: sandbox",
            '    runtime: "python"',
            "    timeout: 5000",
            "    memory_mb: 128",
            *more,
            "    code: |",
            "      return 1",
        ]
        self.console.put_tool(name, "\n".join(lines))

    def add_foreign(self, name):
        self.console.put_tool(name, f'TOOLS:\n  {name}() -> object\n    description: "Built in."\n    type: http')

    def edit(self, name, description):
        self.console.put_tool(name, self.stored(name).replace(self.description(name), description))

    def remove(self, name):
        self.console.delete_tool(name)

    def tools(self):
        return [(name, self._value(name, "tool", "description")) for name in self.console.tool_names()]

    def stored(self, name):
        return self.console.tool_text(name)

    def add_unknown(self, name, place, value):
        parameter = ["    params:", "      id:", '        description: "The id."']
        self._put(name, f"Does {name}.", "id?: string", *parameter, f'{self._INDENTS[place]}novelty: "{value}"')

    edit_unknown = add_unknown

    def unknown(self, name, place):
        return self._value(name, place, "novelty")

    def _value(self, name, place, key):
        found = re.search(rf'^{self._INDENTS[place]}{key}: "(.*)"$', self.stored(name), re.MULTILINE)
        return found and found[1]

    def add_agent(self, name, *tools):
        self.console.put_agent(name, [f"{tool}() -> object" for tool in tools])

    def error_body(self, message):
        return {"success": False, "error": {"code": "INVALID", "message": message}}


class ElevenLabsAccount(Account):
    target = "elevenlabs"
    routes: ClassVar = {
        "read": ("GET", "/tools$"),
        "read agents": ("GET", "/agents$"),
        "secret": ("POST", "/secrets$"),
        "create": ("POST", "/tools$"),
        "update": ("PATCH", "/tools/"),
        "agent": ("PATCH", "/agents/"),
        "delete": ("DELETE", "/tools/"),
    }
    agent_create = ("POST", "/agents/create$")
    unknown_places = ("tool", "request", "parameter")
    names_can_repeat = True
    _PATHS: ClassVar = {
        "tool": (),
        "request": ("api_schema",),
        "parameter": ("api_schema", "query_params_schema", "properties", "id"),
    }
    definition, tool_id = ElevenLabsWorld.definition, ElevenLabsWorld.tool_id

    @staticmethod
    def stand_in(clock):
        platform = ElevenLabsPlatform(clock=clock)
        platform.api_key = KEY
        return platform

    def variables(self, origin):
        return {"ELEVENLABS_BASE_URL": origin, "ELEVENLABS_API_KEY": KEY}

    def tool(self, name, request=(), **fields):
        return webhook_config(name, {"url": "https://api.example.com/", **dict(request)}, **fields)

    def tool_with_credential(self, name, value):
        return self.tool(name, {"request_headers": {"Authorization": f"Bearer {value}"}})

    def tool_with_secret(self, name, secret):
        return self.tool(name, {"request_headers": {"X-Key": {"secret": secret}}})

    def tool_with_nesting(self, name, **fields):
        query = {"properties": {"id": {"type": "string", "description": "The id."}}}
        return self.tool(name, {"query_params_schema": query}, **fields)

    def add(self, name, description=None):
        self.console.add_tool(self.tool(name, description=description or f"Does {name}."))

    def add_foreign(self, name):
        self.console.add_tool({"type": "system", "name": name, "description": "Built in."})

    def edit(self, name, description):
        self.console.edit_tool(name, description=description)

    def remove(self, name):
        self.console.delete_tool(name)

    def tools(self):
        return sorted((each.config["name"], each.config["description"]) for each in self.console.tools())

    def stored(self, name):
        return json.dumps(self.definition(name), sort_keys=True)

    def add_unknown(self, name, place, value):
        self.console.add_tool(self._with_unknown(self.tool_with_nesting(name), place, value))

    def edit_unknown(self, name, place, value):
        self.console.edit_tool(name, **self._with_unknown(self.definition(name), place, value))

    def unknown(self, name, place):
        return reduce(getitem, self._PATHS[place], self.definition(name)).get("novelty")

    def _with_unknown(self, config, place, value):
        reduce(getitem, self._PATHS[place], config)["novelty"] = value
        return config

    def rename(self, name, new_name):
        self.console.edit_tool(name, name=new_name)

    def agent_names(self):
        return [each.name for each in self.platform.agents.values()]

    def _agent_id(self, name):
        return next(each.id for each in self.platform.agents.values() if each.name == name)

    def add_agent(self, name, *tools, prompt="Be kind."):
        self.console.add_agent(name, prompt=prompt, tool_ids=[self.tool_id(tool) for tool in tools])

    def attached(self, agent):
        return ElevenLabsWorld.attached(self, self._agent_id(agent))

    def attach(self, agent, tool):
        self.console.attach(self._agent_id(agent), self.tool_id(tool))

    def detach(self, agent, tool):
        held = self.console.live(self._agent_id(agent)).tool_ids
        self.console.set_tools(self._agent_id(agent), [each for each in held if each != self.tool_id(tool)])

    def set_prompt(self, agent, text):
        self.console.set_prompt(self._agent_id(agent), text)

    def prompt(self, agent):
        return self.console.live(self._agent_id(agent)).prompt

    greeting_path = "elevenlabs.conversation_config.agent.first_message"

    def block(self, greeting=ABSENT, variables=ABSENT, document=ABSENT):
        held = _given(first_message=greeting)
        if variables is not ABSENT:
            held["dynamic_variables"] = {"dynamic_variable_placeholders": variables}
        if document is not ABSENT:
            held["prompt"] = {"knowledge_base": document and [{"type": "text", "name": "Facts", "id": document}]}
        return {"conversation_config": {"agent": held}}

    def setting(self, agent):
        live = self.console.settings(self._agent_id(agent))["conversation_config"]["agent"]
        documents = [each["id"] for each in live["prompt"].get("knowledge_base") or ()]
        variables = live["dynamic_variables"]["dynamic_variable_placeholders"]
        return live["first_message"] or None, variables or None, next(iter(documents), None)

    def set_settings(self, agent, block):
        self.console.edit_agent(self._agent_id(agent), block)

    def draft_settings(self, agent, block):
        self.console.save_draft(self._agent_id(agent), temperature=0.9)

    def archive(self, agent):
        self.console.archive_agent(self._agent_id(agent))

    def add_secret(self, name, value):
        self.console.add_secret(name, value)

    def secrets(self):
        return {name: self.console.secret_value(name) for name in self.console.secret_names()}

    def error_body(self, message):
        return {"detail": {"status": "invalid", "message": message}}


class ToyAccount(Account):
    target = "toy"
    routes: ClassVar = {
        "read": ("GET", "^/tools$"),
        "read agents": ("GET", "^/agents$"),
        "secret": ("POST", "^/secrets$"),
        "create": ("POST", "^/tools$"),
        "update": ("PUT", "^/tools/"),
        "agent": ("PUT", "^/agents/"),
        "delete": ("DELETE", "^/tools/"),
    }
    unknown_places = ("tool",)
    names_can_repeat = True

    @classmethod
    def declared(cls):
        # Tests are collected before the toy is installed.
        return Toy

    @staticmethod
    def stand_in(clock):
        return ToyStandIn(clock, KEY)

    def variables(self, origin):
        return {"TOY_BASE_URL": origin + self.platform.path_prefix, "TOY_API_KEY": KEY}

    def tool(self, name, **fields):
        return {"type": "bell", "name": name, "description": f"Does {name}.", **fields}

    tool_with_nesting = tool

    def tool_with_credential(self, name, value):
        return self.tool(name, tune=value)

    def tool_with_secret(self, name, secret):
        return self.tool(name, secret=secret)

    def tool_id(self, name):
        return next(key for key, row in self.platform.tools.items() if row["definition"]["name"] == name)

    def definition(self, name):
        return self.platform.tools[self.tool_id(name)]["definition"]

    def _put(self, definition, tool_id=None):
        self.platform.put(self.platform.tools, {"definition": definition}, tool_id)

    def add(self, name, description=None):
        self._put(self.tool(name, description=description or f"Does {name}."))

    def add_foreign(self, name):
        self._put(self.tool(name, type="whistle"))

    def edit(self, name, description):
        self._put(self.definition(name) | {"description": description}, self.tool_id(name))

    def remove(self, name):
        del self.platform.tools[self.tool_id(name)]

    def tools(self):
        definitions = (row["definition"] for row in self.platform.tools.values())
        return sorted((each["name"], each["description"]) for each in definitions)

    def stored(self, name):
        return json.dumps(self.definition(name), sort_keys=True)

    def add_unknown(self, name, place, value):
        self._put(self.tool(name, novelty=value))

    def edit_unknown(self, name, place, value):
        self._put(self.definition(name) | {"novelty": value}, self.tool_id(name))

    def unknown(self, name, place):
        return self.definition(name).get("novelty")

    def _agent(self, name):
        return next(row for row in self.platform.agents.values() if row["name"] == name)

    def add_agent(self, name, *tools):
        self.platform.add_agent(name, map(self.tool_id, tools))

    def attached(self, agent):
        names = {key: row["definition"]["name"] for key, row in self.platform.tools.items()}
        return sorted(names.get(each, each) for each in self._agent(agent)["tools"])

    def attach(self, agent, tool):
        self._agent(agent)["tools"].append(self.tool_id(tool))

    def set_prompt(self, agent, text):
        self._agent(agent)["prompt"] = text

    def prompt(self, agent):
        return self._agent(agent)["prompt"]

    def add_secret(self, name, value):
        self.platform.put(self.platform.secrets, {"value": value}, name)

    def secrets(self):
        return {name: row["value"] for name, row in self.platform.secrets.items()}

    def error_body(self, message):
        return {"error": message}


ACCOUNTS = {kind.target: kind for kind in (AtomsAccount, KoreAccount, ElevenLabsAccount, ToyAccount)}


def where(applies):
    """Run a test only on the accounts of which `applies` holds."""
    return pytest.mark.parametrize("account", [name for name, kind in ACCOUNTS.items() if applies(kind)], indirect=True)


def for_each(argument, values):
    """Run a test on each account with each of the values that `values` gives for that account's class."""
    cases = [(name, value) for name, kind in ACCOUNTS.items() for value in values(kind)]
    return pytest.mark.parametrize(("account", argument), cases, indirect=["account"])


def writes_agents(kind):
    return kind.declared().writes_agents


def writes_prompts(kind):
    return kind.declared().writes_prompts


def writes_settings(kind):
    return kind.declared().agent_settings is not None


def writes_secrets(kind):
    return "secret" in kind.declared().kinds


def renames_in_place(kind):
    return kind.declared().renames_in_place
