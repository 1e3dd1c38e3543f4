"""Rewrites one agent's references and prompts through its branch's draft, without shipping or losing anyone's edits.

Every attempt starts by reading, so a write with an unknown outcome is settled by simply starting over.
"""

from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, NoReturn

from controller.http.api import Api
from controller.http.pacing import SCAN_PATIENCE, scan_polls, write_under_way
from controller.model.desired import MAIN_LIST, prompt_path
from controller.model.errors import (
    Blocked,
    Deferred,
    NotShown,
    PlatformError,
    Rejected,
    ScanFailed,
    ToolsyncError,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
    some,
)
from controller.model.observed import AgentRow, Draft, Head, RemoteAgent, same_lists
from controller.model.values import ABSENT, differing_paths, dig, dotted, equal, without_nulls
from controller.platforms.atoms import configs
from controller.platforms.atoms.agents import AgentReader, Branch, DraftEdit, DraftState, is_multi
from controller.platforms.atoms.configs import Config
from controller.platforms.client import Publisher, Revision, not_as_declared
from controller.redaction.scrubbing import scrub_echo

CONFIG_FREEZE = "config_freeze_active"
_LONGEST_LABEL = 200
# How to clear a setting is not published, so each way is tried in turn, in a draft that no call meets.
_BLANKS = (ABSENT, None, "")


class _StartOver(Deferred):
    """The branch moved under this attempt."""


class _NoSuchBase(_StartOver):
    """The draft does not have the revision that a write expected."""


class DraftPublisher(Publisher):
    stages = True

    def __init__(self, api: Api, reader: AgentReader, row: AgentRow, *, settings: bool) -> None:
        self._api = api
        self._reader = reader
        self._row = row
        self._multi = is_multi(row)
        self._settings = settings
        self._failed_ways: Counter[str] = Counter()  # to clear each setting
        self._old_settings: Config = {}
        self._drafted_settings: Config | None = None  # where the write changes any, as the checked draft had them
        # What `read` found, and what `stage` was given and wrote.
        self._found: tuple[Branch, DraftState | None, Draft | None]
        self._revision: Revision
        self._staged: DraftEdit
        # The latest edit of a draft that this publisher opened and nobody else has touched.
        self._untouched: DraftEdit | None = None
        # The head that a publish was sent for, until its outcome is known.
        self._sent_on: tuple[Branch, Config, Head, DraftEdit] | None = None

    def read(self, *, once: bool = False) -> RemoteAgent:
        with write_under_way() if self._sent_on else nullcontext():
            return self._read()

    def _read(self) -> RemoteAgent:
        branch = next((each for each in self._reader.branches(self._row) if each.live and each.head_id), None)
        if branch is None:
            raise Blocked("it has no live revision; publish it once in the console")
        state = self._reader.draft_state(branch) if branch.has_draft else None
        if branch.has_draft and not state:
            raise _StartOver("its draft keeps being closed")
        if state and state.publishing:
            branch, state = self._wait_for_scan(branch, state.latest)
        elif self._sent_on:
            sent_on, *_, written = self._sent_on
            if sent_on.head_id == branch.head_id and _has_closed(written, state):
                branch, state = self._wait_for_scan(branch, written)
        elif branch.counts_past_head is not False and self._reader.await_head(branch):
            raise _StartOver("its branch keeps changing")
        if self._sent_on and (self._sent_on[0].head_id != branch.head_id or (state and state.scan_failure)):
            return RemoteAgent(self._row, self._conclude(branch, state), branch_id=branch.id)
        head = self._live(branch)
        draft = self._reader.draft(branch, state, multi=self._multi, settings=self._settings) if state else None
        if state and not draft:
            raise _StartOver("its draft keeps changing")
        self._found = branch, state, draft
        return RemoteAgent(self._row, head, draft, branch_id=branch.id)

    def stage(self, revision: Revision) -> None:
        self._revision, intent = revision, revision.intent
        branch, state, draft = self._found
        head = self._reader.config(branch)
        sends_references = intent.tool_refs[MAIN_LIST] or configs.shows_references(head, multi=self._multi)
        if state and state.touches_tools and not sends_references:
            # The leftover's references would otherwise go live with the prompt, unseen.
            self._abandon(branch, state.latest, _StartOver("its draft holds references that are not declared"))
        # After a failed scan the platform wants an edit before it takes the draft again.
        ready = state and draft and _is_ready(draft, self._live(branch), intent) and not state.scan_failure
        self._staged = state.latest if state and ready else self._write_draft(branch, head, intent, state, draft)

    def abandon(self, error: ToolsyncError) -> NoReturn:
        self._abandon(self._found[0], self._staged, error)

    def send(self, revision: Revision) -> Head:
        branch, intent, written = self._found[0], revision.intent, self._staged
        head = self._reader.config(branch)
        self._check_draft(branch, head, intent, written)
        self._sent_on = (branch, head, intent, written)
        try:
            answer = self._write("POST", f"{branch.path}/draft/publish", {"label": revision.label[:_LONGEST_LABEL]})
        except Rejected as error:
            if self._drafted_settings is None:
                raise
            # The commit that corrects a setting could not tell this draft from a person's.
            self._abandon(branch, written, error)
        with write_under_way():
            if dig(answer, "state") == "committed" and (now := self._reader.reread(branch)).head_id != branch.head_id:
                return self._conclude(now, None)
            return self._conclude(*self._wait_for_scan(branch, written))

    def _write_draft(
        self, branch: Branch, head: Config, intent: Head, leftover: DraftState | None, draft: Draft | None
    ) -> DraftEdit:
        current = self._live(branch)
        body = self._body(head, current, intent)
        base = leftover.latest if leftover else None
        # A write of a setting could replace one that someone has just begun to edit, as that of a prompt could.
        new_prompts = intent.prompts != current.prompts or not equal(intent.settings, current.settings)
        # The prompt that an earlier commit's run left in the draft must not go live.
        if draft and draft.prompts and not self._multi:
            body = _with_prompt(body, intent)

        def put(sent: dict[str, Any]) -> DraftEdit:
            return self._put_guarded(branch, sent) if new_prompts and not base else self._put(branch, sent, base)

        def give_up(error: Rejected) -> NoReturn:
            failure = self._another_way(current, intent, error) if error.status == 400 else error
            if base and base == self._untouched:
                self._abandon(branch, base, failure)
            raise failure from None

        try:
            if new_prompts and not base and not self._multi:
                # Only a write to an open draft is sure to have a precondition. So one that changes nothing, and holds
                # no prompt, opens it. Whoever publishes it meanwhile ships no half of the change.
                base = self._put(branch, configs.draft_body(head, current, multi=False), None)
            return put(body)
        except Rejected as error:
            # The spec marks the prompt as required, though the vendor's own clients leave it out. It is sent only on
            # demand, because sending it would overwrite a prompt that someone has just begun to edit.
            names_prompt = any("prompt" in message for message in self._api.said(error.body or {}))
            was_sent = self._multi or (base is not None and "prompt" in body["singlePromptConfig"])
            is_known = intent.prompts != current.prompts or isinstance(dig(head, "workflow_prompt", "prompt"), str)
            if was_sent or error.status != 400 or not names_prompt or not is_known:
                give_up(error)
        if not base and ((now := self._reader.reread(branch)) != branch or self._trails(now)):
            raise _StartOver("its branch keeps changing")
        try:
            return put(_with_prompt(body, intent))
        except Rejected as error:
            give_up(error)

    def _body(self, head: Config, current: Head, intent: Head) -> dict[str, Any]:
        tools = intent.settings.get("tools") or []
        if equal(tools, current.settings.get("tools") or []):
            body = configs.draft_body(head, intent, multi=self._multi)
        else:
            # A multi-agent's built-in tools are in the list of a single prompt too.
            head = configs.with_built_in(head, tools)
            body = {"singlePromptConfig": {"tools": without_nulls(head[configs.TOOLS]["tools"])}}
            body |= configs.draft_body(head, intent, multi=self._multi)
        return body | {key: ways[0] for key, ways in self._ways(current, intent).items()}

    def _ways(self, current: Head, intent: Head) -> dict[str, list[Any]]:
        """Return, for each setting that changes, the values to send for it that have not failed yet."""
        bodies = [configs.settings_body(current.settings, intent.settings, blank) for blank in _BLANKS]
        unlike = {key: [*{repr(body[key]): body[key] for body in bodies}.values()] for key in bodies[0]}
        return {key: ways[self._failed_ways[key] :] or ways for key, ways in unlike.items()}

    def _another_way(self, current: Head, intent: Head, error: ToolsyncError) -> ToolsyncError:
        """Return the error, or one that starts over if there is another way to clear what the write clears."""
        ways = self._ways(current, intent)
        suspects = [key for key in ways if key in str(error)] or ways
        untried = [key for key in suspects if len(ways[key]) > 1]
        if not untried:
            return error
        self._failed_ways.update(untried)
        return _StartOver(str(error))

    def _put_guarded(self, branch: Branch, body: dict[str, Any]) -> DraftEdit:
        """Open the draft with a write that holds prompts. The platform may or may not take a precondition for it."""
        try:
            return self._put(branch, {**body, "expectedRevision": 0}, None)
        except _NoSuchBase:
            return self._put(branch, body, None)

    def _put(self, branch: Branch, body: dict[str, Any], base: DraftEdit | None) -> DraftEdit:
        """Write the edit that follows `base`, or else the first of a new draft."""
        answer = self._write("PUT", f"{branch.path}/draft", {**body, "expectedRevision": base.number} if base else body)
        if not isinstance(dig(answer, "draftRevision"), int):
            raise UnknownOutcome(f"PUT {branch.path}/draft: the answer does not show the draft")
        written = DraftEdit(dig(answer, "draftId"), dig(answer, "draftRevision"))
        if written != (DraftEdit(base.draft_id, base.number + 1) if base else DraftEdit(written.draft_id, 1)):
            raise Blocked(
                "someone edited its draft just as toolsync wrote to it, so nothing was published; "
                "check the draft's prompt and tools in its edit history, then publish or discard it in the console"
            )
        if base in (None, self._untouched):
            self._untouched = written
        return written

    def _check_draft(self, branch: Branch, head: Config, intent: Head, written: DraftEdit) -> None:
        now = self._reader.reread(branch)
        if now.head_id != branch.head_id or self._trails(now) or not now.live or not now.has_draft:
            self._abandon(branch, written, _StartOver("its branch keeps changing"))
        draft = self._reader.draft_config(branch)
        if draft is None:
            raise _StartOver("its draft keeps being closed")
        live, settings = self._live(branch), None
        if not equal(intent.settings, live.settings):
            settings = self._reader.draft_settings(branch, written, draft)
        # The right diff proves too little: it may be of someone's new draft, on a head that has moved since.
        if self._reader.latest_edit(branch) != written:
            raise _StartOver("its draft keeps changing")
        if settings is not None and (unmet := self._revision.unmet(settings)):
            fault = f"nothing was published, since after the write {not_as_declared(unmet)}"
            self._abandon(branch, written, self._another_way(live, intent, NotShown(fault, live.revision_id)))
        self._old_settings, self._drafted_settings = live.settings, settings
        shown = replace(self._head(draft, branch), settings=intent.settings)
        wrong = shown.differences(intent)
        others = self._others(head, draft, live.settings, settings) or [each for each in wrong if each != MAIN_LIST]
        if not others and not wrong:
            return
        if others:
            fault = f"after the write, the draft is not as intended in {some(others)}, so nothing was published"
            self._abandon(branch, written, UnexpectedAnswer(fault))
        # A diff may leave references out. Then the head must show them, or nothing could confirm the publish.
        left_out = same_lists(shown.tool_refs, configs.lists_of(head, multi=self._multi))
        if not (left_out and configs.shows_references(head, multi=self._multi)):
            fault = "the platform does not show the toolRefs that were written, so nothing was published"
            self._abandon(branch, written, UnexpectedAnswer(f"{fault}; run `toolsync doctor`"))

    def _others(self, old: Config, new: Config, before: Config, after: Config | None) -> list[str]:
        """Return what differs beyond the write. `after` has the new settings, if the write changes any."""
        if after is None:
            return configs.differences(old, new, multi=self._multi)
        sent = {path[0] for path in differing_paths(before, self._revision.intent.settings)}
        fields = [dotted(path) for path in differing_paths(before, after) if path[0] not in sent]
        return fields or configs.unexplained_sections(old, new, before, after, multi=self._multi)

    def _trails(self, branch: Branch) -> bool:
        """Tell whether a publish has landed that does not show as the head yet, and if so wait until it does."""
        return bool(branch.counts_past_head) and self._reader.await_head(branch)

    def _wait_for_scan(self, branch: Branch, scanned: DraftEdit) -> tuple[Branch, DraftState | None]:
        """Wait for a publish to end. A closed draft proves nothing, since the head may follow seconds later."""
        now, state = branch, None
        for _ in scan_polls(self._api.clock):
            now = self._reader.reread(branch)
            state = self._reader.draft_state(now) if now.has_draft else None
            head_may_follow = now.head_id == branch.head_id and _has_closed(scanned, state)
            if not head_may_follow and not (state and state.publishing):
                return now, state
        if state and state.publishing:
            raise PlatformError(f"its security scan has not ended after {SCAN_PATIENCE:.0f} s; run again later")
        return now, state

    def _conclude(self, branch: Branch, state: DraftState | None) -> Head:
        assert self._sent_on
        (old, head, intent, written), self._sent_on = self._sent_on, None
        if branch.head_id == old.head_id:
            if state and state.scan_failure and state.latest == written:
                reason = scrub_echo(state.scan_failure, self._revision.hidden)
                self._abandon(branch, written, ScanFailed(f"the platform's security scan failed: {reason}"))
            if _has_closed(written, state):
                raise PlatformError(
                    f"its draft closed, but no new revision was live after {SCAN_PATIENCE:.0f} s; "
                    "someone may have discarded it, so run again"
                )
            raise PlatformError("someone edited its draft during the scan, so nothing was published")
        self._check_revision(branch, old, head, intent)
        # That may have been someone's publish just before ours, with ours and their next edit still on the way.
        if self._trails(branch):
            branch = self._reader.reread(branch)
            self._check_revision(branch, old, head, intent)
        if not branch.live:
            raise _StartOver("its live branch keeps changing")
        return self._live(branch)

    def _check_revision(self, branch: Branch, old: Branch, head: Config, intent: Head) -> None:
        """Raise unless the branch's new head is what was intended."""
        live, drafted = self._live(branch), self._drafted_settings
        others = self._others(head, self._reader.config(branch), self._old_settings, drafted and live.settings)
        others += live.differences(replace(intent, settings=intent.settings if drafted is None else drafted))
        if others:
            raise PlatformError(
                f"the published revision {branch.head_id} differs from what was intended in {some(others)}: "
                f"someone may have edited at the last instant; review it, or restore revision {old.head_id}"
            )

    def _live(self, branch: Branch) -> Head:
        return self._reader.head(branch, multi=self._multi, settings=self._settings)

    def _head(self, config: Config, branch: Branch) -> Head:
        return configs.head_of(branch.head_id or "", config, multi=self._multi)

    def _abandon(self, branch: Branch, written: DraftEdit, error: ToolsyncError) -> NoReturn:
        """Discard the draft if every edit in it is ours. If that fails, it is a leftover that a later run takes up."""
        with suppress(Unavailable, Rejected):
            state = self._reader.draft_state(branch)
            if state and state.latest == written and state.own and not state.publishing:
                draft = self._reader.draft(branch, state, multi=self._multi, settings=self._settings)
                if (
                    draft
                    and (written == self._untouched or self._revision.owns(draft))
                    and self._reader.draft_state(branch) == state
                ):
                    self._api.call("DELETE", f"{branch.path}/draft", once=True)
        raise error

    def _write(self, method: str, path: str, body: object) -> object:
        """Send a write once. After any wait, the check that it relies on would be stale."""
        try:
            return self._api.call(method, path, body, once=True, hidden=self._revision.hidden).get("data")
        except Rejected as error:
            if dig(error.body, "error_type") == CONFIG_FREEZE:
                raise PlatformError(f"{error}; the vendor has frozen agent changes, so run again later") from None
            if error.status in (404, 409):
                self._sent_on = None
                no_base = "base_revision_unavailable" in str(error.body)
                raise (_NoSuchBase if no_base else _StartOver)(str(error)) from None
            raise
        except Deferred:
            self._sent_on = None
            raise


def _with_prompt(body: dict[str, Any], intent: Head) -> dict[str, Any]:
    prompt = intent.prompts[prompt_path(MAIN_LIST)]
    return {**body, "singlePromptConfig": {**body["singlePromptConfig"], "prompt": prompt}}


def _is_ready(draft: Draft, head: Head, intent: Head) -> bool:
    """Tell whether a leftover needs no write. With prompts it gets one, as those it lists may be of earlier edits."""
    same_tools = same_lists(draft.tool_refs, intent.tool_refs) and draft.removed == configs.removed_tools(head, intent)
    has_settings = draft.settings is not None or equal(head.settings, intent.settings)
    return same_tools and has_settings and not draft.prompts and head.prompts == intent.prompts


def _has_closed(edit: DraftEdit, state: DraftState | None) -> bool:
    """Tell whether the draft of this edit is gone. Someone may have opened another since."""
    return state is None or state.latest.draft_id != edit.draft_id
