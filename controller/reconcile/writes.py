"""The one path by which anything is written to any platform.

Before each write, and again after any wait, it confirms that the source is still current and that the remote object is
still what the plan saw. It then backs the object up, has the client send the write once, and reads the result back.
A write whose answer is lost is settled by reading, and is sent again only if the platform shows no trace of it.
"""

import math
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TypeVar

from controller.http.pacing import PATIENT, Clock, Retries, watch, write_under_way
from controller.model.desired import same_prompt
from controller.model.errors import (
    Blocked,
    Deferred,
    PlatformError,
    Rejected,
    SetupError,
    SourceChanged,
    SourceError,
    ToolsyncError,
    UnexpectedAnswer,
    UnknownOutcome,
    some,
)
from controller.model.observed import Draft, Head, RemoteTool
from controller.model.plan import Action, Plan
from controller.model.values import same
from controller.planning.agents import (
    edited,
    foreign_draft_reason,
    holds_only_ours,
    is_leftover,
    rewritten,
    same_lists,
    unlike,
)
from controller.planning.library import Library, all_references
from controller.planning.public import agent_credentials
from controller.planning.tools import same_attachments
from controller.platforms.base import mismatch
from controller.reconcile.account import Account, RemoteLibrary, is_older
from controller.reconcile.references import ReferenceNames
from controller.reconcile.workspace import Backups

T = TypeVar("T")
ToolOutcome = RemoteTool | ToolsyncError

_SOURCE_FRESH_SECONDS = 2.0
_AGENTS_FRESH_SECONDS = 2.0
_AGENT_ATTEMPTS = 6
_CHANGED = "someone {} since the plan, so it was left alone; plan again"


class SourceCheck:
    """Confirms the source for all workers, as often as that is cheap. Once it has failed, it stays failed."""

    def __init__(self, confirm: Callable[[], None], clock: Clock) -> None:
        self.error: SourceChanged | SourceError | None = None
        self._confirm = confirm
        self._clock = clock
        self._lock = threading.Lock()
        self._holds_until = -math.inf

    def doubt(self) -> None:
        self._holds_until = -math.inf

    def confirm(self) -> None:
        with self._lock:
            started = self._clock.now()
            if self.error is None and started >= self._holds_until:
                try:
                    self._confirm()
                except (SourceChanged, SourceError) as error:
                    self.error = error
                # A slow check would otherwise take up most of the run.
                took = self._clock.now() - started
                self._holds_until = self._clock.now() + min(max(_SOURCE_FRESH_SECONDS, 10 * took), 30)
            if self.error:
                raise self.error


class _UseCheck:
    """Finds the agents that use a tool, for a platform that would delete it all the same. Workers share a reading."""

    def __init__(self, account: Account, clock: Clock) -> None:
        self._agents = None if account.platform.refuses_deletes_in_use else account.client.agents
        self._tools, self._library = account.client.tools, account.library
        self._clock = clock
        self._lock = threading.Lock()
        self._users: dict[str, str] = {}
        self._read_from = self._doubted_at = self._holds_until = -math.inf

    def doubt(self) -> None:
        self._doubted_at = self._clock.now()

    def confirm_unused(self, tool: RemoteTool, *, by_name_too: bool) -> None:
        self._confirm_unreferenced(tool, by_name_too=by_name_too)
        if users := [f"agent '{each.agent_name}' in {each.place}" for each in self._tools.dependents(tool)]:
            raise Blocked(f"it is still used by {some(users, 3)}; detach it there, or declare the tool")

    def _confirm_unreferenced(self, tool: RemoteTool, *, by_name_too: bool) -> None:
        if self._agents is None:
            return
        with self._lock:
            started = self._clock.now()
            if started >= self._holds_until or self._doubted_at >= self._read_from:
                # A client may take its agents from the answer that listed the tools.
                self._library.read()
                agents = [self._agents.read(row, every_branch=True) for row in self._agents.list(archived_too=True)]
                self._users = {each.target: agent.row.name for agent in agents for each in all_references(agent)}
                ended = self._clock.now()
                # A slow reading would otherwise take up most of the run.
                self._read_from, self._holds_until = started, ended + max(_AGENTS_FRESH_SECONDS, ended - started)
            for target in (tool.id, tool.record_id, tool.name if by_name_too else ""):
                if target and target in self._users:
                    raise Blocked(_CHANGED.format(f"gave it to agent '{self._users[target]}'"))


class Writer:
    def __init__(self, account: Account, plan: Plan, source: SourceCheck, clock: Clock, backups: Backups) -> None:
        self._account = account
        self._client, self._library = account.client, account.library
        self._source = source
        self._clock = clock
        self._backups = backups
        self._planned_ids = {tool.id for tool in plan.observed.tools}
        self._names = ReferenceNames(plan)
        self._creates_overwrite = account.platform.creates_overwrite
        self._use = _UseCheck(account, clock)

    def overwrites(self, action: Action) -> bool:
        return action.previous is not None or bool(action.replaces) or self._creates_overwrite

    def create_secret(self, action: Action) -> None:
        name = action.name
        prefix, source = action.made_from or ("", name)
        secrets, value = self._client.secrets, self._account.secret_value(source)
        assert secrets
        if not value:
            raise SetupError(f"it has no value; set TOOLSYNC_SECRET_{source} for the apply that creates it")
        # The vault never gives a value back, so a stray line break would go unseen for good.
        if any(end.isspace() or not end.isprintable() for end in (value[0], value[-1])):
            cause = (
                f"TOOLSYNC_SECRET_{source} starts or ends with a newline, other whitespace or an invisible character"
            )
            raise SetupError(f"{cause}, so it was not stored; set the variable to the value alone")

        def stored() -> bool | None:
            return name in secrets.list() or None

        def attempt() -> None:
            with self._account.limiter.admitted():
                self._source.confirm()
                # Another run may have stored it since the plan, and a second create might replace the value.
                if stored():
                    return
                try:
                    if not secrets.create(name, prefix + value):
                        raise UnknownOutcome("the platform's answer does not show the secret")
                except (UnknownOutcome, Rejected) as error:
                    with write_under_way():
                        if not watch(stored, self._clock, (0.0,) if isinstance(error, Rejected) else PATIENT):
                            raise

        self._retrying(attempt)

    def write_tools(self, batch: Sequence[Action]) -> dict[str, ToolOutcome]:
        """Create or update these tools, and return by each action's key the stored tool or the failure."""
        outcomes: dict[str, ToolOutcome] = {}
        try:
            self._retrying(lambda: self._write_once([each for each in batch if each.key not in outcomes], outcomes))
        except ToolsyncError as error:
            left = [action for action in batch if action.key not in outcomes]
            if isinstance(error, Rejected) and error.status == 413 and len(left) > 1:
                half = len(left) // 2
                return outcomes | self.write_tools(left[:half]) | self.write_tools(left[half:])
            outcomes |= dict.fromkeys((action.key for action in left), error)
        return outcomes

    def write_agent(self, action: Action, created: Mapping[str, str], label: str) -> None:
        """`created` gives the ids of the tools that this run made, by name."""
        assert action.agent and self._client.agents
        change = _AgentChange(action, created, label, self._source, self._library, self._backups, self._names)
        publisher = self._client.agents.publisher(action.agent.row)

        live = self._retrying(lambda: publisher.attempt(change), _AGENT_ATTEMPTS)
        if unlike(live, rewritten(live, action, created)):
            raise UnexpectedAnswer("the platform accepted the write, but the agent does not show it")

    def delete_tool(self, action: Action) -> None:
        """Send the delete. `undeleted` reads back all the deletes of a run together."""
        tool = action.remote
        assert tool

        def attempt() -> None:
            with self._account.limiter.admitted():
                # A duplicate's name goes on meaning the tool that stays.
                self._use.confirm_unused(tool, by_name_too=not action.duplicate)
                library = self._confirmed(overwrites=True)
                if not self._is_still_to_delete(action, library):
                    return
                if self._client.tools.reads_by_id:
                    library = self._read_singly([tool.id, *filter(None, [action.copy_of])])
                self._check_nothing_is_lost(action, library)
                self._backups.save(tool, None)
                try:
                    self._client.tools.delete(tool)
                except (UnknownOutcome, Rejected, Blocked, UnexpectedAnswer) as error:
                    # A refusal may only mean that someone else has just deleted it.
                    pauses = PATIENT if isinstance(error, UnknownOutcome) else (0.0, 2.0)
                    with write_under_way():
                        if self._library.remaining([tool.id], pauses):
                            raise
                self._library.forget(tool.id)

        self._retrying(attempt)

    def undeleted(self, ids: Collection[str]) -> list[str]:
        with write_under_way():
            return self._library.remaining(ids)

    def _retrying(self, attempt: Callable[[], T], attempts: int = 5) -> T:
        retries = Retries(self._clock, attempts)
        while True:
            try:
                return attempt()
            except (Deferred, UnknownOutcome) as error:
                with write_under_way() if isinstance(error, UnknownOutcome) else nullcontext():
                    retries.wait(error)
                    # A pause that the platform asked for must end before anything is confirmed.
                    self._account.limiter.wait_out_pause()
                self._source.doubt()
                self._library.doubt()
                self._use.doubt()

    def _confirmed(self, *, overwrites: bool) -> Library:
        """Confirm the source, and return the tools as they are now."""
        self._source.confirm()
        library = self._library.recent(overwrites=overwrites)
        # The listing itself may have had to wait.
        self._source.confirm()
        return library

    def _read_singly(self, ids: Sequence[str]) -> Library:
        """As `_confirmed`, but of these tools alone, and from answers that cannot be late."""
        self._source.confirm()
        library = Library(filter(None, map(self._client.tools.read, ids)))
        self._source.confirm()
        return library

    def _write_once(self, batch: Sequence[Action], outcomes: dict[str, ToolOutcome]) -> None:
        lost: UnknownOutcome | None = None
        with self._account.limiter.admitted():
            updated = [action.remote.id for action in batch if action.remote]
            if self._client.tools.reads_by_id and len(updated) == len(batch):
                library = self._read_singly(updated)
            else:
                library = self._confirmed(overwrites=any(map(self.overwrites, batch)))
            going = [cleared for action in batch if (cleared := self._cleared(action, library, outcomes))]
            try:
                answers = self._client.tools.write(going) if going else []
            except UnknownOutcome as error:
                answers, lost = [None] * len(going), error
        for action, answer in zip(going, answers, strict=True):
            if isinstance(answer, RemoteTool):
                self._library.note(answer)
            if answer is not None:
                outcomes[action.key] = _verified(action, answer) if isinstance(answer, RemoteTool) else answer
        with write_under_way():
            self._read_back([action for action in going if action.key not in outcomes], outcomes, lost)

    def _cleared(self, action: Action, library: Library, outcomes: dict[str, ToolOutcome]) -> Action | None:
        """Return the action if it may be sent. If not, put what became of it in `outcomes`."""
        if found := self._written_since(action, library):
            # Another run may have made the very same change.
            done = isinstance(_verified(action, found), RemoteTool)
            what = "changed it" if action.remote else "made a tool of this name"
            outcomes[action.key] = found if done else Blocked(_CHANGED.format(what))
            return None
        if action.remote and not library.with_id(action.remote.id):
            outcomes[action.key] = Blocked("someone deleted it since the plan; plan again")
            return None
        if (old := action.takes_over) and ((now := library.with_id(old.id)) is None or _differs(now, old)):
            outcomes[action.key] = Blocked(_CHANGED.format(f"changed '{old.name}', whose fields it takes over,"))
            return None
        if action.remote and (now := library.with_id(action.remote.id)):
            action = replace(action, remote=replace(action.remote, beside=now.beside))
        try:
            if action.remote:
                self._backups.save(action.remote, action.definition)
        except SetupError as error:
            outcomes[action.key] = error
            return None
        unchanged = (old for old in action.replaces if (now := library.with_id(old.id)) and not _differs(now, old))
        return replace(action, replaces=tuple(unchanged))

    def _read_back(self, sent: Sequence[Action], outcomes: dict[str, ToolOutcome], lost: UnknownOutcome | None) -> None:
        library = Library(())
        for pause in PATIENT if sent else ():
            if pause:
                self._clock.sleep(pause)
            self._library.look_for([action.remote.id for action in sent if action.remote])
            library = self._library.read()
            for action in sent:
                if found := self._written_since(action, library):
                    outcomes[action.key] = _verified(action, found)
            if not (sent := [action for action in sent if action.key not in outcomes]):
                return
        if sent and lost:
            raise lost
        for action in sent:
            stored = library.with_id(action.remote.id) if action.remote else None
            absent = UnexpectedAnswer("the platform accepted the write, but does not list the tool")
            outcomes[action.key] = _verified(action, stored) if stored else absent

    def _written_since(self, action: Action, library: Library) -> RemoteTool | None:
        """Return the action's tool if anyone, this run included, has created or changed it since the plan."""
        if action.remote:
            now = library.with_id(action.remote.id)
            return now if now and _differs(now, action.remote) else None
        new = [tool for tool in library.named(action.name) if tool.id not in self._planned_ids]
        return next((tool for tool in new if _verified(action, tool) is tool), new[0] if new else None)

    def _is_still_to_delete(self, action: Action, library: Library) -> bool:
        """Return False if the tool is gone already. Raises Blocked if the delete would now lose something."""
        assert action.remote
        if self._written_since(action, library):
            raise Blocked(_CHANGED.format("changed it"))
        if library.with_id(action.remote.id) is None:
            if not action.duplicate and any(tool.id not in self._planned_ids for tool in library.named(action.name)):
                raise Blocked(_CHANGED.format("replaced it"))
            return False
        if action.successor and not library.named(action.successor):
            raise Blocked(_CHANGED.format(f"took away '{action.successor}', which replaces it,"))
        return True

    def _check_nothing_is_lost(self, action: Action, library: Library) -> None:
        """Raise Blocked if a tool that is to be deleted now holds something of which the plan did not know."""
        assert action.remote
        now = library.with_id(action.remote.id)
        if now is None:
            return
        if _differs(now, action.remote) or not same(now.beside, action.remote.beside):
            raise Blocked(_CHANGED.format("changed it"))
        if action.copy_of:
            original = library.with_id(action.copy_of)
            if original is None:
                raise Blocked(_CHANGED.format("deleted the tool that it is a copy of"))
            if not same_attachments(now, original):
                raise Blocked(_CHANGED.format("changed the tool that it is a copy of"))


class _AgentChange:
    """The checks on a write to an agent, which the platform's publisher calls at the right moments."""

    def __init__(
        self,
        action: Action,
        created: Mapping[str, str],
        label: str,
        source: SourceCheck,
        library: RemoteLibrary,
        backups: Backups,
        names: ReferenceNames,
    ) -> None:
        assert action.agent and action.agent.head
        self.label = label
        self.hidden: Sequence[str] = agent_credentials(action.agent.head, action.prompts.values())
        self._action, self._row, self._planned = action, action.agent.row, action.agent.head
        self._created = created
        self._source = source
        self._library = library
        self._backups = backups
        self._names = names

    def intent(self, head: Head, draft: Callable[[], Draft | None]) -> Head | None:
        action = self._action
        if not (action.edits.keys() <= head.lists.keys() and action.prompts.keys() <= head.prompts.keys()):
            raise Blocked("its playbooks changed since the plan; plan again")
        intent = rewritten(head, action, self._created)
        overwritten = self._overwritten_prompts(head)
        self._check_inline_tools(intent)
        if not unlike(head, intent):
            return None
        # A new prompt may name any tool that the plan left attached, and a library tool may stand in for an inline one.
        planned = edited(self._planned.lists, action.edits, self._created)
        if (action.prompts or action.inline) and any(
            set(planned[name]) - set(intent.lists.get(name, ())) for name in planned
        ):
            raise Blocked(_CHANGED.format("detached one of its tools"))
        # A prompt that was as declared at the plan may now name a tool that this write detaches.
        for path in action.declared_prompts:
            if path not in action.prompts and not same_prompt(head.prompts.get(path, ""), self._planned.prompts[path]):
                raise Blocked(_CHANGED.format(f"changed its {path}"))
        if (unpublished := draft()) and not is_leftover(unpublished, action, intent.lists):
            raise Blocked(foreign_draft_reason(unpublished))
        self._source.confirm()
        # An old prompt is put back with the tools that it had. A write that only attaches loses nothing.
        detaches = any(set(held) - set(intent.lists[name]) for name, held in head.lists.items())
        if detaches or (overwritten and not same_lists(head.lists, intent.lists)):
            self._backups.save_references(self._row, self._names.saved(head, action))
        for path, text in overwritten.items():
            self._backups.save_prompt(self._row, path, text)
        for name, tools in action.inline.items():
            for tool in tools:
                self._backups.save_inline(self._row, name, tool)
        self.hidden = agent_credentials(head, action.prompts.values())
        return intent

    def owns(self, draft: Draft) -> bool:
        return draft.own and holds_only_ours(draft, self._action)

    def _overwritten_prompts(self, head: Head) -> dict[str, str]:
        """Return the live prompts that the write replaces. Raises Blocked if the plan did not see one."""
        new = self._action.prompts
        live = {path: head.prompts[path] for path in new if not same_prompt(head.prompts[path], new[path])}
        if unseen := [path for path, text in live.items() if not same_prompt(text, self._planned.prompts[path])]:
            raise Blocked(_CHANGED.format(f"changed its {some(unseen)}"))
        return {path: text for path, text in live.items() if text}

    def _check_inline_tools(self, intent: Head) -> None:
        """Raise Blocked if an inline tool that is to go has changed."""
        for name, tools in self._action.inline.items():
            if changed := {tool.name for tool in tools} & {tool.name for tool in intent.replaceable[name]}:
                raise Blocked(_CHANGED.format(f"changed its inline tool {some(sorted(changed))}"))

    def confirm(self) -> None:
        edits = self._action.edits.values()
        attached = {each.id or self._created[each.name] for edit in edits for each in edit.attach}
        if missing := self._library.missing(attached):
            raise PlatformError(f"{some(missing)} was deleted since the plan; run again")
        self._source.confirm()


def _differs(now: RemoteTool, planned: RemoteTool) -> bool:
    # A file whose records only moved is the same file. Any other edit of its text is someone's work.
    moved = not same(now.definition, planned.definition)
    unchanged = now.tool_type.agree(now.definition, planned.definition) and (moved or now.text == planned.text)
    return not unchanged and not is_older(now, planned)


def _verified(action: Action, stored: RemoteTool) -> ToolOutcome:
    assert action.definition and action.declared
    return mismatch(stored, action.definition, action.declared.extra) or stored
