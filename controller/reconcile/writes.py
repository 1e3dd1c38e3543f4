"""The one path by which anything in any platform's library is written: a tool, a secret, or an item of another kind.

Before each write, and again after any wait, it confirms that the source is still current and that the remote item is
still what the plan saw. It then backs the item up, has the client send the write once, and reads the result back.
A write whose answer is lost is settled by reading, and is sent again only if the platform shows no trace of it.
"""

import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

from controller.http.pacing import PATIENT, write_under_way
from controller.model.errors import Blocked, Rejected, SetupError, ToolsyncError, UnexpectedAnswer, UnknownOutcome, some
from controller.model.links import with_created
from controller.model.observed import RemoteTool
from controller.model.plan import Delete, Write
from controller.model.values import same
from controller.planning.library import Library, all_references
from controller.planning.matching import same_extras
from controller.planning.origin import Live
from controller.platforms.client import mismatch
from controller.reconcile.listings import is_older
from controller.reconcile.run import Run, changed_since_the_plan

Outcome = RemoteTool | ToolsyncError

_AGENTS_FRESH_SECONDS = 2.0


class Writer:
    """Writes the items of one kind."""

    def __init__(self, run: Run, kind: str) -> None:
        self.listing = run.account.listings[kind]
        self._run, self._store = run, self.listing.store
        self._limiter = run.account.connection.limiter
        self._planned_ids = {item.id for item in run.plan.observed.library.get(kind, ())}
        self._users = _Users(run)

    def overwrites(self, action: Write) -> bool:
        return action.previous is not None or bool(action.replaces) or self._store.creates_overwrite

    def write(self, batch: Sequence[Write]) -> dict[str, Outcome]:
        """Create or update these items, and return by each action's key the stored item or the failure."""
        batch = list(map(self._completed, batch))
        outcomes: dict[str, Outcome] = {}
        try:
            self._run.retrying(lambda: self._write_once([each for each in batch if each.key not in outcomes], outcomes))
        except ToolsyncError as error:
            left = [action for action in batch if action.key not in outcomes]
            if isinstance(error, Rejected) and error.status == 413 and len(left) > 1:
                half = len(left) // 2
                return outcomes | self.write(left[:half]) | self.write(left[half:])
            outcomes |= dict.fromkeys((action.key for action in left), error)
        return outcomes

    def _completed(self, action: Write) -> Write:
        """Add what no plan holds: a secret's value, and the ids of the items that this run has made."""
        if action.kind == "secret":
            return replace(action, definition={"name": action.name, "value": self._secret_value(action.name)})
        if action.kind == "tool":
            return action
        return replace(action, definition=with_created(action.definition, self._run.created))

    def _secret_value(self, name: str) -> str:
        secret = next(each for each in self._run.desired.secrets if name in each.stored_names.values())
        variable, value = secret.variable, self._run.account.secret_value(secret.stored_name)
        if not value:
            raise SetupError(f"it has no value; set {variable} for the apply that creates it")
        # The vault never gives a value back, so a stray line break would go unseen for good.
        if any(end.isspace() or not end.isprintable() for end in (value[0], value[-1])):
            cause = f"{variable} starts or ends with a newline, other whitespace or an invisible character"
            raise SetupError(f"{cause}, so it was not stored; set the variable to the value alone")
        return secret.forms.get(name.removeprefix(secret.stored_name), "") + value

    def delete(self, batch: Sequence[Delete]) -> None:
        """Send one delete. `undeleted` reads back all the deletes of a run together."""
        (action,) = batch
        item = action.remote

        def attempt() -> None:
            with self._limiter.admitted():
                # A copy's name goes on meaning the tool that stays.
                self._users.confirm_none(item, by_name_too=not action.copy_of)
                library = self._confirmed(overwrites=True)
                if not self._is_still_to_delete(action, library):
                    return
                if self._store.reads_by_id:
                    library = self._read_singly([item.id, *filter(None, [action.copy_of])])
                _check_nothing_is_lost(action, library)
                self._run.backups.save(item, None)
                try:
                    self._store.delete(item)
                except (UnknownOutcome, Rejected, Blocked, UnexpectedAnswer) as error:
                    # A refusal may only mean that someone else has just deleted it.
                    pauses = PATIENT if isinstance(error, UnknownOutcome) else (0.0, 2.0)
                    with write_under_way():
                        if self.listing.remaining([item.id], pauses):
                            raise
                self.listing.forget(item.id)

        self._run.retrying(attempt)

    def undeleted(self, ids: Collection[str]) -> list[str]:
        with write_under_way():
            return self.listing.remaining(ids)

    def _confirmed(self, *, overwrites: bool) -> Library:
        """Confirm the source, and return the items as they are now."""
        self._run.source.confirm()
        library = self.listing.recent(overwrites=overwrites)
        # The listing itself may have had to wait.
        self._run.source.confirm()
        return library

    def _read_singly(self, ids: Sequence[str]) -> Library:
        """As `_confirmed`, but of these items alone, and from answers that cannot be late."""
        self._run.source.confirm()
        library = Library(filter(None, map(self._store.read, ids)))
        self._run.source.confirm()
        return library

    def _write_once(self, batch: Sequence[Write], outcomes: dict[str, Outcome]) -> None:
        doubt: UnknownOutcome | Rejected | None = None
        with self._limiter.admitted():
            updated = [action.remote.id for action in batch if action.remote]
            if self._store.reads_by_id and len(updated) == len(batch):
                library = self._read_singly(updated)
            else:
                library = self._confirmed(overwrites=any(map(self.overwrites, batch)))
            going = [cleared for action in batch if (cleared := self._cleared(action, library, outcomes))]
            try:
                answers = self._store.write(going) if going else []
            except (UnknownOutcome, Rejected) as error:
                if isinstance(error, Rejected) and not self._store.may_refuse_twins:
                    raise
                answers, doubt = [None] * len(going), error
        for action, answer in zip(going, answers, strict=True):
            if isinstance(answer, RemoteTool):
                self.listing.note(answer)
            if answer is not None:
                outcomes[action.key] = _verified(action, answer) if isinstance(answer, RemoteTool) else answer
        if unanswered := [action for action in going if action.key not in outcomes]:
            with write_under_way():
                self._read_back(unanswered, outcomes, doubt)

    def _cleared(self, action: Write, library: Library, outcomes: dict[str, Outcome]) -> Write | None:
        """Return the action if it may be sent. If not, put what became of it in `outcomes`."""
        if found := self._written_since(action, library):
            # Another run may have made the very same change.
            done = isinstance(_verified(action, found), RemoteTool)
            what = "changed it" if action.remote else f"made a {action.kind} of this name"
            outcomes[action.key] = found if done else changed_since_the_plan(what)
            return None
        if (old := action.takes_over) and not _is_unchanged(old, library):
            outcomes[action.key] = changed_since_the_plan(f"changed '{old.name}', whose fields it takes over,")
            return None
        if action.remote:
            if (now := library.with_id(action.remote.id)) is None:
                outcomes[action.key] = Blocked("someone deleted it since the plan; plan again")
                return None
            remote = replace(action.remote, stored_with=now.stored_with)
            try:
                # With names for ids, a backup outlives the tools that it links to.
                self._run.backups.save(Live.of(action, remote).remote, action.definition)
            except SetupError as error:
                outcomes[action.key] = error
                return None
            action = replace(action, remote=remote)
        return replace(action, replaces=tuple(old for old in action.replaces if _is_unchanged(old, library)))

    def _read_back(self, sent: Sequence[Write], outcomes: dict[str, Outcome], doubt: ToolsyncError | None) -> None:
        for pause in (0.0,) if isinstance(doubt, Rejected) else PATIENT:
            if pause:
                self._run.clock.sleep(pause)
            self.listing.look_for([action.remote.id for action in sent if action.remote])
            library = self.listing.read()
            for action in sent:
                if found := self._written_since(action, library):
                    outcomes[action.key] = _verified(action, found)
            if not (sent := [action for action in sent if action.key not in outcomes]):
                return
        if doubt:
            raise doubt
        for action in sent:
            stored = library.with_id(action.remote.id) if action.remote else None
            absent = UnexpectedAnswer(f"the platform accepted the write, but does not list the {action.kind}")
            outcomes[action.key] = _verified(action, stored) if stored else absent

    def _written_since(self, action: Write, library: Library) -> RemoteTool | None:
        """Return the action's item if anyone, this run included, has created or changed it since the plan."""
        if action.remote:
            now = (listed := library.with_id(action.remote.id)) and self.listing.whole(listed)
            return now if now and _differs(now, action.remote) else None
        named = (item for item in library.named(action.name) if item.id not in self._planned_ids)
        new = list(filter(None, map(self.listing.whole, named)))
        return next((item for item in new if _verified(action, item) is item), new[0] if new else None)

    def _is_still_to_delete(self, action: Delete, library: Library) -> bool:
        """Return False if the item is gone already. Raises Blocked if the delete would now lose something."""
        if library.with_id(action.remote.id) is None:
            if not action.copy_of and any(item.id not in self._planned_ids for item in library.named(action.name)):
                raise changed_since_the_plan("replaced it")
            return False
        if not _is_unchanged(action.remote, library):
            raise changed_since_the_plan("changed it")
        if action.successor and not library.named(action.successor):
            raise changed_since_the_plan(f"took away '{action.successor}', which replaces it,")
        return True


class _Users:
    """Finds the agents that use an item, for a platform that would delete it all the same. Workers share a reading."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._by_target: dict[str, str] = {}
        self._read_from = self._holds_until = -math.inf

    def confirm_none(self, item: RemoteTool, *, by_name_too: bool) -> None:
        account = self._run.account
        if not account.platform.refuses_deletes_in_use:
            users = self._recent()
            for target in (item.id, item.record_id, item.name if by_name_too else ""):
                if target and target in users:
                    raise changed_since_the_plan(f"gave it to agent '{users[target]}'")
        if found := account.client.stores[item.kind].dependents(item):
            places = some([f"agent '{each.agent_name}' in {each.place}" for each in found], 3)
            raise Blocked(f"it is still used by {places}; detach it there, or declare the {item.kind}")

    def _recent(self) -> dict[str, str]:
        account, clock = self._run.account, self._run.clock
        with self._lock:
            started, reader = clock.now(), account.client.agents
            if reader and (started >= self._holds_until or self._run.waited_at >= self._read_from):
                # A client may take its agents from the answer that listed the tools.
                account.listings["tool"].read()
                agents = [reader.read(row, every_branch=True) for row in reader.list(archived_too=True)]
                self._by_target = {each.target: agent.row.name for agent in agents for each in all_references(agent)}
                ended = clock.now()
                # A slow reading would otherwise take up most of the run.
                self._read_from, self._holds_until = started, ended + max(_AGENTS_FRESH_SECONDS, ended - started)
            return self._by_target


def _check_nothing_is_lost(action: Delete, library: Library) -> None:
    """Raise Blocked if an item that is to be deleted now holds something of which the plan did not know."""
    now = library.with_id(action.remote.id)
    if now is None:
        return
    if _differs(now, action.remote) or not same(now.stored_with, action.remote.stored_with):
        raise changed_since_the_plan("changed it")
    if action.copy_of:
        original = library.with_id(action.copy_of)
        if original is None:
            raise changed_since_the_plan(f"deleted the {action.kind} that it is a copy of")
        if not same_extras(now, original):
            raise changed_since_the_plan(f"changed the {action.kind} that it is a copy of")


def _is_unchanged(planned: RemoteTool, library: Library) -> bool:
    now = library.with_id(planned.id)
    return now is not None and not _differs(now, planned)


def _differs(now: RemoteTool, planned: RemoteTool) -> bool:
    # A file whose records only moved is the same file. Any other edit of its text is someone's work.
    moved = not same(now.definition, planned.definition)
    unchanged = now.tool_type.agree(now.definition, planned.definition) and (moved or now.text == planned.text)
    return not unchanged and not is_older(now, planned)


def _verified(action: Write, stored: RemoteTool) -> Outcome:
    return mismatch(stored, action.definition, action.declared.extra) or stored
