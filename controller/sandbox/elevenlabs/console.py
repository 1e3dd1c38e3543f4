"""What a person does by hand in the ElevenLabs console. A `branch` is an id or a name, and main by default."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

from controller.sandbox.elevenlabs.agents import accepted, show
from controller.sandbox.elevenlabs.contract import TOOL_TYPES, accept
from controller.sandbox.elevenlabs.settings import PARTS, mapping_at
from controller.sandbox.elevenlabs.testing import accept_test
from controller.sandbox.elevenlabs.workspace import (
    TEAMMATE,
    AgentTest,
    Branch,
    Invocation,
    Status,
    Tool,
    Verdict,
    Workspace,
    blank_settings,
    merged,
)
from controller.sandbox.protocol import JsonObject

Use = Literal["tool_node", "additional_tools", "node_config", "procedure", "structured_procedure", "voicemail"]

_SUBAGENT = {"type": "override_agent"}


class Console:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @contextmanager
    def _editing(self) -> Iterator[Workspace]:
        with self._workspace.lock:
            yield self._workspace
            self._workspace.change_count += 1

    def tools(self) -> list[Tool]:
        with self._workspace.lock:
            return deepcopy(list(self._workspace.tools.values()))

    def tool(self, name_or_id: str) -> Tool:
        with self._workspace.lock:
            (found,) = [each for each in self._workspace.tools.values() if name_or_id in (each.id, each.config["name"])]
            return deepcopy(found)

    def add_tool(
        self, config: JsonObject, *, tool_id: str | None = None, response_mocks: Sequence[Any] = (), shared: bool = True
    ) -> str:
        """Return the new tool's id. Types other than webhook and client are stored as they are."""
        with self._editing() as workspace:
            stored = self._accepted(config)
            if stored["type"] in TOOL_TYPES:
                stored.setdefault("large_result_handling", {"enabled": True})
            tool = Tool(tool_id or workspace.new_id("tool"), stored, list(response_mocks), shared)
            workspace.put_tool(tool)
            return tool.id

    def edit_tool(self, name_or_id: str, /, **changes: Any) -> None:
        """Merge the changes into the tool's config."""
        with self._editing() as workspace:
            tool = self.tool(name_or_id)
            workspace.put_tool(replace(tool, config=self._accepted(merged(tool.config, changes))))

    def delete_tool(self, name_or_id: str, *, force: bool = False) -> None:
        """Without `force`, whatever named the tool goes on naming it."""
        with self._editing() as workspace:
            workspace.remove_tool(self.tool(name_or_id).id, strip=force)

    def _accepted(self, config: JsonObject) -> JsonObject:
        return accept(config, self._workspace.readings) if config["type"] in TOOL_TYPES else deepcopy(config)

    def add_secret(self, name: str, value: str = "value") -> str:
        with self._editing() as workspace:
            return workspace.add_secret(name, value)

    def delete_secret(self, name: str) -> None:
        with self._editing() as workspace:
            del workspace.secrets[self.secret_id(name)]

    def secret_names(self) -> list[str]:
        with self._workspace.lock:
            return sorted(self._workspace.secrets.values())

    def secret_id(self, name: str) -> str:
        with self._workspace.lock:
            (found,) = [secret_id for secret_id, each in self._workspace.secrets.items() if each == name]
            return found

    def secret_value(self, name: str) -> str:
        return self._workspace.secret_values[self.secret_id(name)]

    def add_document(self, name: str) -> str:
        with self._editing() as workspace:
            document_id = workspace.new_id("doc")
            workspace.documents[document_id] = name
            return document_id

    def add_mcp_server(self, name: str) -> str:
        with self._editing() as workspace:
            server_id = workspace.new_id("mcp")
            workspace.mcp_servers[server_id] = name
            return server_id

    def add_agent(
        self,
        name: str,
        *,
        tool_ids: Sequence[str] = (),
        prompt: str = "",
        agent_id: str | None = None,
        archived: bool = False,
        hidden: bool = False,
        settings: JsonObject | None = None,
    ) -> str:
        """`settings` is a body for the API's create, whose ids are not checked."""
        start = merged(blank_settings(name), _in_prompt(prompt=prompt, tool_ids=list(tool_ids)))
        start["platform_settings"]["archived"] = archived
        with self._editing() as workspace:
            agent = workspace.new_agent(accepted(workspace, start, settings or {}), agent_id)
            agent.hidden = hidden
            return agent.id

    def agent_id(self, name: str) -> str:
        with self._workspace.lock:
            (found,) = [each.id for each in self._workspace.agents.values() if each.name == name]
            return found

    def settings(self, agent_id: str, branch: str | None = None) -> JsonObject:
        """Return the name, the tags and the settings as the API shows them, with defaults."""
        with self._workspace.lock:
            shown = show(self._workspace, self._workspace.agents[agent_id], self._branch(agent_id, branch))
            return deepcopy({key: shown[key] for key in ("name", "tags", *PARTS)})

    def archive_agent(self, agent_id: str) -> None:
        with self._editing() as workspace:
            workspace.agents[agent_id].archived = True
            workspace.agents[agent_id].changed_at = int(workspace.clock())

    def delete_agent(self, agent_id: str) -> None:
        with self._editing() as workspace:
            del workspace.agents[agent_id]

    def branch(self, agent_id: str, branch: str | None = None) -> Branch:
        """Return a copy of the branch."""
        with self._workspace.lock:
            return deepcopy(self._branch(agent_id, branch))

    def live(self, agent_id: str) -> Branch:
        """Return a copy of the branch that has the most traffic."""
        with self._workspace.lock:
            return deepcopy(max(self._workspace.agents[agent_id].branches, key=lambda each: each.traffic))

    def _branch(self, agent_id: str, branch: str | None) -> Branch:
        return next(each for each in self._workspace.agents[agent_id].branches if branch in (None, each.id, each.name))

    def add_branch(self, agent_id: str, name: str, *, archived: bool = False) -> str:
        """Copy main to a branch that has no traffic, and return its id."""
        with self._editing() as workspace:
            branch = workspace.new_branch(name, self.branch(agent_id).body, archived=archived)
            workspace.agents[agent_id].branches.append(branch)
            return branch.id

    def split(self, agent_id: str, percentages: Mapping[str, float]) -> None:
        """Share the traffic among these branches. The others get none."""
        with self._editing() as workspace:
            for branch in workspace.agents[agent_id].branches:
                branch.traffic = percentages.get(branch.id, percentages.get(branch.name, 0))

    def protect(self, agent_id: str, *, branch: str | None = None, protected: bool = True) -> None:
        with self._editing():
            self._branch(agent_id, branch).protected = protected

    def edit_agent(self, agent_id: str, change: JsonObject, *, branch: str | None = None) -> None:
        """Merge the change into the settings, as a new version. None removes a key, such as a workflow's node."""
        with self._editing() as workspace:
            agent, target = workspace.agents[agent_id], self._branch(agent_id, branch)
            settings = merged(agent.settings(target), change)
            _remove_nulls(settings, change)
            workspace.write(agent, target, settings, "Edited in the console")

    def set_tools(self, agent_id: str, tool_ids: Sequence[str], *, branch: str | None = None) -> None:
        self.edit_agent(agent_id, _in_prompt(tool_ids=list(tool_ids)), branch=branch)

    def attach(self, agent_id: str, tool_id: str, *, branch: str | None = None) -> None:
        with self._editing():
            self.set_tools(agent_id, [*self._branch(agent_id, branch).tool_ids, tool_id], branch=branch)

    def set_prompt(self, agent_id: str, prompt: str, *, branch: str | None = None) -> None:
        self.edit_agent(agent_id, _in_prompt(prompt=prompt), branch=branch)

    def use_tool(self, agent_id: str, tool_id: str, use: Use, *, branch: str | None = None) -> None:
        """Make the agent use the tool in a place other than its `tool_ids`."""
        name = f"{use}_{tool_id}"
        nodes = {
            "tool_node": {"type": "tool", "tools": [{"tool_id": tool_id}]},
            "additional_tools": {**_SUBAGENT, "additional_tool_ids": [tool_id]},
            "node_config": {**_SUBAGENT, **_in_prompt(tool_ids=[tool_id])},
        }
        if use == "procedure":
            change: JsonObject = {"procedures": {name: _procedure(name, [tool_id])}}
        elif use == "structured_procedure":
            procedure = {**_procedure(name, [tool_id]), "type": "deterministic"}
            change = {"procedures": {name: procedure}, "generated": {"nodes": {name: nodes["tool_node"]}}}
        elif use == "voicemail":
            params = {"system_tool_type": "voicemail_detection", "follow_up_tool_id": tool_id}
            detection = {"type": "system", "name": "voicemail_detection", "params": params}
            change = _in_prompt(built_in_tools={"voicemail_detection": detection})
        else:
            change = {"workflow": {"nodes": {name: nodes[use]}}}
        self.edit_agent(agent_id, change, branch=branch)

    def save_draft(self, agent_id: str, *, user: str = TEAMMATE, branch: str | None = None, **settings: Any) -> None:
        """Change settings such as `prompt` and `tool_ids` in this user's draft."""
        with self._editing():
            target = self._branch(agent_id, branch)
            target.drafts[user] = merged(target.drafts.get(user, target.body), _in_prompt(**settings))

    def save_procedure_draft(
        self, agent_id: str, name: str, tool_ids: Sequence[str] = (), *, user: str = TEAMMATE, branch: str | None = None
    ) -> None:
        with self._editing():
            self._branch(agent_id, branch).procedure_drafts.setdefault(user, {})[name] = _procedure(name, tool_ids)

    def publish_draft(self, agent_id: str, *, user: str = TEAMMATE, branch: str | None = None) -> None:
        """Commit the user's drafts whole, which undoes whatever was committed since they began."""
        with self._editing() as workspace:
            target = self._branch(agent_id, branch)
            procedures = {"procedures": target.procedure_drafts.pop(user, {})}
            workspace.commit(target, merged(target.drafts.pop(user, target.body), procedures), "Published a draft")

    def discard_draft(self, agent_id: str, *, user: str = TEAMMATE, branch: str | None = None) -> None:
        with self._editing():
            target = self._branch(agent_id, branch)
            target.drafts.pop(user, None)
            target.procedure_drafts.pop(user, None)

    def tests(self) -> list[AgentTest]:
        with self._workspace.lock:
            return deepcopy(list(self._workspace.tests.values()))

    def test(self, name_or_id: str) -> AgentTest:
        (found,) = [each for each in self.tests() if name_or_id in (each.id, each.body["name"])]
        return found

    def add_test(self, body: JsonObject) -> str:
        """`body` is one for the API's create, whose ids are not checked. The type `folder` makes a folder."""
        with self._editing() as workspace:
            return workspace.put_test(dict(body) if body.get("type") == "folder" else accept_test(body)).id

    def edit_test(self, name_or_id: str, /, **changes: Any) -> None:
        """Merge the changes into the test's body."""
        with self._editing() as workspace:
            test = self.test(name_or_id)
            workspace.put_test(accept_test(merged(test.body, changes)), test)

    def delete_test(self, name_or_id: str) -> None:
        """An agent that it is attached to goes on naming it."""
        with self._editing() as workspace:
            del workspace.tests[self.test(name_or_id).id]

    def attach_test(self, agent_id: str, test_id: str, node: str | None = None, *, branch: str | None = None) -> None:
        with self._editing():
            old = mapping_at(self._branch(agent_id, branch).body, "platform_settings.testing").get("attached_tests")
            attached = [*(old or ()), {"test_id": test_id, "workflow_node_id": node}]
            self.edit_agent(agent_id, {"platform_settings": {"testing": {"attached_tests": attached}}}, branch=branch)

    def set_verdict(self, name_or_id: str, status: Status | None, *, reason: str = "", answer: str = "") -> None:
        """Decide the test's runs that start from now on. None leaves them to the rule again."""
        with self._editing() as workspace:
            test = self.test(name_or_id)
            workspace.tests[test.id] = replace(test, verdict=Verdict(status, reason, answer) if status else None)

    def invocations(self) -> list[Invocation]:
        """Return the most recent starts of runs, oldest first."""
        with self._workspace.lock:
            return deepcopy(self._workspace.invocations)


def _remove_nulls(settings: JsonObject, change: JsonObject) -> None:
    for key, value in change.items():
        if value is None:
            del settings[key]
        elif isinstance(value, dict):
            _remove_nulls(settings[key], value)


def _in_prompt(**settings: Any) -> JsonObject:
    return {"conversation_config": {"agent": {"prompt": settings}}}


def _procedure(name: str, tool_ids: Sequence[str]) -> JsonObject:
    return {"procedure_id": name, "name": name, "type": "free_form", "referenced_tool_ids": list(tool_ids)}
