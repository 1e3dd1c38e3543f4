"""What a person does and sees in the vendor's web console. Injected faults and rate limits do not apply."""

import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

from controller.sandbox.atoms import tools, versioning
from controller.sandbox.atoms.settings import DEFAULTS, merged, with_defaults
from controller.sandbox.atoms.state import KEY_USER, Agent, Branch, Config, Organization, Revision, Scan, User
from controller.sandbox.protocol import JsonObject


class Console:
    """Takes and returns copies, so that a caller cannot change the state by accident."""

    def __init__(self, organization: Organization) -> None:
        self._organization = organization

    def add_tool(self, definition: JsonObject, *, raw: bool = False, tool_id: str | None = None) -> str:
        """Add a tool without validating it. `raw` also skips the defaults that the platform would fill in."""
        with self._session() as organization:
            definition = deepcopy(definition)
            stored = definition if raw else tools.stored_definition(definition, organization.readings)
            return str(tools.add_tool(organization, stored, tool_id)["toolId"])

    def edit_tool(self, tool_id: str, /, **fields: Any) -> None:
        """Set fields of the definition; None removes one. Setting one form of the headers rewrites the other."""
        with self._session() as organization:
            definition = organization.tools[tool_id]["definition"]
            if fields.keys() & {"headers", "headersArray"}:
                fields = {"headers": None, "headersArray": None} | fields
            edited = {key: value for key, value in (definition | deepcopy(fields)).items() if value is not None}
            readings = replace(organization.readings, adds_defaults=False)
            tools.redefine_tool(organization, tool_id, tools.stored_definition(edited, readings))
            self._list_at_once(tool_id)

    def delete_tool(self, tool_id: str) -> None:
        """Delete a tool even if agents reference it."""
        with self._session() as organization:
            tools.remove_tool(organization, tool_id)
            self._list_at_once(tool_id)

    def add_secret(self, name: str, value: str = "x") -> None:
        with self._session() as organization:
            tools.add_secret(organization, name, value)

    def add_document(self, name: str) -> str:
        """Add a knowledge base, and return its id."""
        with self._session() as organization:
            document_id = organization.new_id()
            organization.documents[document_id] = name
            return document_id

    def add_agent(
        self,
        name: str,
        *,
        prompt: str = "",
        tool_refs: Iterable[str] = (),
        inline_tools: Iterable[JsonObject] = (),
        workflow_type: str = "single_prompt",
        playbooks: JsonObject | None = None,
        archived: bool = False,
        hidden: bool = False,
        migrated: bool = True,
        agent_id: str | None = None,
        settings: JsonObject | None = None,
    ) -> str:
        """Add an agent with a live `main` branch, or with no branch if it was never migrated."""
        with self._session() as organization:
            agent = Agent(
                agent_id or organization.new_id(), name, workflow_type, organization.clock(), archived, hidden
            )
            organization.agents[agent.id] = agent
            if migrated:
                config = Config(prompt, list(tool_refs), deepcopy(list(inline_tools)), deepcopy(playbooks))
                config = replace(config, settings=_edited({}, settings))
                versioning.make_live(organization, agent, versioning.add_branch(organization, agent, "main", config))
            return agent.id

    def add_branch(self, agent_id: str, name: str, *, tool_refs: Iterable[str] = ()) -> str:
        """Fork the live head, with these references in place of its own."""
        with self._session() as organization:
            agent = organization.agents[agent_id]
            source = agent.live_branch.head.config if agent.live_branch else Config()
            return versioning.add_branch(organization, agent, name, replace(source, tool_refs=list(tool_refs))).id

    def make_live(self, agent_id: str, branch_id: str) -> None:
        with self._session() as organization:
            versioning.make_live(organization, organization.agents[agent_id], self._branch(agent_id, branch_id))

    def edit_draft(
        self,
        agent_id: str,
        *,
        editor: str | None = "Teammate",
        branch_id: str | None = None,
        prompt: str | None = None,
        tool_refs: Iterable[str] | None = None,
        inline_tools: Iterable[JsonObject] | None = None,
        playbooks: JsonObject | None = None,
        settings: JsonObject | None = None,
    ) -> None:
        """Open or extend a draft. `editor=None` is the key's own user; any name is somebody else.

        `settings` has the names of a draft write, and is merged in. None removes a key, or brings back its default.
        """
        with self._session() as organization:
            branch = self._branch(agent_id, branch_id)
            old = branch.working_config
            config = replace(
                old,
                prompt=old.prompt if prompt is None else prompt,
                tool_refs=old.tool_refs if tool_refs is None else list(tool_refs),
                inline_tools=old.inline_tools if inline_tools is None else deepcopy(list(inline_tools)),
                playbooks=old.playbooks if playbooks is None else deepcopy(playbooks),
                settings=_edited(old.settings, settings),
            )
            versioning.edit_draft(organization, branch, config, _user(editor))

    def type_prompt(
        self, agent_id: str, text: str, *, playbook: str | None = None, editor: str | None = "Teammate"
    ) -> None:
        """Save a prompt to the live branch's draft through the Markdown editor. `editor` is as in `edit_draft`."""
        with self._session() as organization:
            branch = self._branch(agent_id)
            old = branch.working_config
            saved = _escaped(text) if organization.readings.console_save == "escapes" else text
            if playbook is None:
                config = replace(old, prompt=saved)
            elif any(each.get("id") == playbook for each in old.each_playbook()):
                config = old.with_prompts(lambda _: saved, playbook)
            else:
                raise LookupError(f"agent {agent_id} has no playbook {playbook!r}")
            versioning.edit_draft(organization, branch, config, _user(editor))

    def publish_prompt(
        self, agent_id: str, text: str, *, playbook: str | None = None, editor: str | None = "Teammate"
    ) -> None:
        """Type a prompt, and publish the draft with whatever else it holds."""
        with self._session():
            self.type_prompt(agent_id, text, playbook=playbook, editor=editor)
            self.publish(agent_id)

    def publish_settings(self, agent_id: str, settings: JsonObject, *, editor: str | None = "Teammate") -> None:
        """Edit settings, and publish the draft with whatever else it holds."""
        with self._session():
            self.edit_draft(agent_id, settings=settings, editor=editor)
            self.publish(agent_id)

    def publish(self, agent_id: str, *, branch_id: str | None = None, label: str | None = None) -> None:
        """Commit the open draft at once, whatever the scan's switches say."""
        with self._session() as organization:
            branch = self._branch(agent_id, branch_id)
            if not branch.draft:
                raise LookupError(f"agent {agent_id} has no open draft")
            now = organization.clock()
            revision = branch.draft.latest
            revision.label = label
            versioning.commit(organization, organization.agents[agent_id], branch, revision, Scan(now, now, None))

    def discard_draft(self, agent_id: str, *, branch_id: str | None = None) -> None:
        with self._session() as organization:
            versioning.discard_draft(organization, self._branch(agent_id, branch_id))

    def tools(self) -> list[JsonObject]:
        with self._session() as organization:
            return deepcopy(list(organization.tools.values()))

    def tool(self, name: str) -> JsonObject:
        with self._session() as organization:
            found = [tool for tool in organization.tools.values() if tool["definition"].get("name") == name]
            if len(found) != 1:
                raise LookupError(f"{len(found)} tools are named {name!r}")
            return deepcopy(found[0])

    def secrets(self) -> dict[str, str]:
        """Values by name. A secret that was read from a state file has an empty value."""
        with self._session() as organization:
            return {secret.name: secret.value for secret in organization.secrets.values()}

    def agent_id(self, name: str) -> str:
        with self._session() as organization:
            found = [agent.id for agent in organization.agents.values() if agent.name == name]
            if len(found) != 1:
                raise LookupError(f"{len(found)} agents are named {name!r}")
            return found[0]

    def agent_ids(self) -> list[str]:
        with self._session() as organization:
            return list(organization.agents)

    def agent_names(self) -> list[str]:
        with self._session() as organization:
            return [agent.name for agent in organization.agents.values()]

    def live(self, agent_id: str) -> Config:
        with self._session():
            return deepcopy(self._branch(agent_id).head.config)

    def settings(self, agent_id: str) -> JsonObject:
        """Return the live settings with their defaults, under the names of a draft write."""
        return deepcopy(with_defaults(self.live(agent_id).settings))

    def draft(self, agent_id: str, *, branch_id: str | None = None) -> Config | None:
        with self._session():
            draft = self._branch(agent_id, branch_id).draft
            return deepcopy(draft.latest.config) if draft else None

    def revisions(self, agent_id: str, *, branch_id: str | None = None) -> list[Revision]:
        """Committed revisions, oldest first. The first is the one that the branch was created with."""
        with self._session():
            return deepcopy(self._branch(agent_id, branch_id).revisions)

    @contextmanager
    def _session(self) -> Iterator[Organization]:
        with self._organization.lock:
            versioning.finish_due_scans(self._organization)
            yield self._organization

    def _branch(self, agent_id: str, branch_id: str | None = None) -> Branch:
        agent = self._organization.agents[agent_id]
        branch = agent.branches[branch_id] if branch_id else agent.live_branch
        if not branch:
            raise LookupError(f"agent {agent_id} has no live branch")
        return branch

    def _list_at_once(self, tool_id: str) -> None:
        writes = self._organization.unlisted_writes
        self._organization.unlisted_writes = deque(write for write in writes if write[1] != tool_id)


def _edited(settings: JsonObject, change: JsonObject | None) -> JsonObject:
    if unknown := (change or {}).keys() - DEFAULTS.keys():
        raise LookupError(f"there is no setting {min(unknown)!r}")
    return merged(settings, deepcopy(change or {}))


def _user(editor: str | None) -> User:
    return KEY_USER if editor is None else User(f"6c{zlib.crc32(editor.encode()):022x}", editor)


def _escaped(text: str) -> str:
    """Return the text with the escapes that exported prompts show, on every line."""
    text = re.sub(r"(?<!\\)[\[@]", r"\\\g<0>", text)
    return re.sub(r" $", "&#x20;", text, flags=re.MULTILINE).rstrip("\n") + "\n"
