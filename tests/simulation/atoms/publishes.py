"""Follows the drafts of Atoms' agents, and judges each draft write, discard and publish of a run."""

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from tests.simulation import verdicts
from tests.simulation.atoms.account import differ, name_of, prompts_of, references_of, reworded, settings_of
from tests.simulation.ledger import PERSON, Ledger
from tests.simulation.prompts import is_typed
from tests.simulation.safety import Conduct
from tests.simulation.settings import changed
from tests.simulation.verdicts import Violation


@dataclass(frozen=True)
class DraftEdit:
    tick: int
    actor: Any
    before: Any
    after: Any


class DraftLedger(Ledger):
    def __init__(self, adapter):
        super().__init__(adapter)
        self._publishes = set()
        self.draft_edits = {}
        # Drafts in which a write of toolsync's covered a person's edit.
        self.overwritten = set()
        self.publishes = defaultdict(list)
        self.record(PERSON)

    def record(self, actor):
        tool_writes = super().record(actor)
        for agent in self._adapter.platform.agents.values():
            branch = agent.live_branch
            edits = branch.draft.edits if branch.draft else []
            if edits and edits[-1].id not in self.draft_edits:
                before = [branch.head, *edits][-2].config
                self.draft_edits[edits[-1].id] = DraftEdit(self.tick, actor, before, edits[-1].config)
            # A publish counts from the start of its scan.
            for revision in (branch.head, *edits[-1:]):
                if revision.scan and revision.id not in self._publishes:
                    self._publishes.add(revision.id)
                    self.publishes[agent.name].append((self.tick, actor))
        return tool_writes

    def edits_in(self, branch):
        return [self.draft_edits[revision.id] for revision in branch.draft.edits] if branch.draft else []


class _LastRead(threading.local):
    """A worker's last request, if that was a read, and the agent's config as it then was."""

    kind = config = None


class PublishConduct(Conduct):
    def __init__(self, simulation, run):
        super().__init__(simulation, run)
        self._looked = defaultdict(int)
        self._just_read = _LastRead()
        self._owed_reports = []

    def note_read(self, kind, agent):
        if kind == "list":
            self.note_listing(self._ledger.tick)
        self._looked[kind, agent and agent.name] = self._ledger.tick
        # Who the key's user is gets asked in the midst of reading a draft.
        if kind != "other":
            self._just_read.kind, self._just_read.config = kind, agent and agent.live_branch.working_config

    def note_write(self):
        self._just_read.kind = self._just_read.config = None

    def _last_check(self, agent, *kinds):
        """A check opens a window only if it was the very last request."""
        return self._last_look(agent, *kinds) if self._just_read.kind in kinds else self._ledger.tick

    def _last_look(self, agent, *kinds):
        return max(self._looked[kind, agent.name] for kind in kinds)

    def judge_draft_write(self, agent, earlier_edits, edit):
        if agent.name not in self._run.commit.agents:
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} was written")
        moved = references_of(edit.before) ^ references_of(edit.after)
        pending = references_of(agent.live_branch.head.config) ^ references_of(edit.before)
        theirs = [each for each in earlier_edits if each.actor is PERSON]
        undone = any(moved & pending & (references_of(each.before) ^ references_of(each.after)) for each in theirs)
        head = agent.live_branch.head.config
        unpublished = reworded(head, edit.before)
        typed_over = any(is_typed(unpublished.get(name, "")) for name in reworded(edit.before, edit.after)) and theirs
        # Putting the head's prompt or inline tools back undoes no more than a leftover.
        back = [each for each in head.inline_tools if each not in edit.before.inline_tools]
        after = replace(edit.after, inline_tools=[each for each in edit.after.inline_tools if each not in back])
        texts, replaced = [self._declared(agent), prompts_of(head)], self._run.commit.replaced_inline(agent.name)
        drafted = changed(settings_of(head), settings_of(edit.before))
        set_over = theirs and not set(drafted).isdisjoint(changed(settings_of(edit.before), settings_of(edit.after)))
        if undone or typed_over or set_over or differ(edit.before, after, texts, replaced):
            looked = self._last_look(agent, "branches", "branch", "read draft")
            ticks = [each.tick for each in theirs] + [tick for tick, _ in self._ledger.publishes[agent.name]]
            detail = f"the draft write to {agent.name} undid an edit"
            self._excuse(verdicts.BEFORE_DRAFT, max(ticks) > looked, verdicts.NO_LOST_EDIT, detail)
            if theirs:
                self._ledger.overwritten.add(agent.live_branch.draft.id)

    def judge_discard(self, agent, edits):
        if theirs := [edit.tick for edit in edits if edit.actor is PERSON]:
            unseen = min(theirs) > self._last_check(agent, "read draft")
            self._excuse(verdicts.BEFORE_DISCARD, unseen, verdicts.NO_LOST_EDIT, f"{agent.name}'s draft is gone")

    def _declared(self, agent):
        return self._run.commit.prompts_of(agent.name)

    def slipped_in(self, agent, edits):
        """Tell whether another edited the draft between the run's last check and its publish."""
        return edits[-1].actor is not self._run and edits[-1].tick > self._last_check(agent, "diff", "read draft")

    def judge_publish(self, agent, head, draft, edits):
        old, new = head.config, draft.latest.config
        checked = self._last_check(agent, "diff", "read draft")
        slipped_in = self.slipped_in(agent, edits)
        self.agents.judge_settings(agent, settings_of(old), settings_of(new), slipped_in=slipped_in)
        if slipped_in:
            self._counts[verdicts.BEFORE_PUBLISH] += 1
            unseen = [edit for edit in edits if edit.tick > checked]
            seen = self._just_read.config
            visibly = differ(seen, new) or settings_of(seen) != settings_of(new)
            differs = visibly or references_of(seen) != references_of(new)
            if differs and not visibly and self._platform.readings.references == "hidden":
                self._counts[verdicts.HIDDEN_REFERENCES] += 1
                return
            if differs and any(edit.actor is PERSON for edit in unseen):
                self._owed_reports.append((agent, draft.latest))
            return
        if draft.id in self._ledger.overwritten:
            raise Violation(verdicts.NO_LOST_EDIT, f"the history that held an overwritten edit to {agent.name} is gone")
        if differ(old, new, [self._declared(agent)], self._run.commit.replaced_inline(agent.name)):
            promise = verdicts.NO_SILENT_PUBLISH if any(e.actor is PERSON for e in edits) else verdicts.NO_LOST_EDIT
            raise Violation(promise, f"more than Git declares changed in {agent.name}")
        self._counts["reached: an inline tool replaced"] += old.inline_tools != new.inline_tools
        for list_name in reworded(old, new):
            self.routes.judge_replacement((agent.name, list_name), prompts_of(old)[list_name])
            self._counts["reached: a prompt published"] += 1
            lost = {
                self._ledger.tools[each].name
                for each in old.references() - new.references()
                if each in self._ledger.tools
            }
            self._counts["reached: a tool replaced under a prompt"] += not lost.isdisjoint(
                self._run.commit.old_names.values()
            )
        for list_name, tool_id in sorted(references_of(old) ^ references_of(new)):
            self._judge_reference(agent, list_name, tool_id, attached=(list_name, tool_id) in references_of(new))

    def _judge_reference(self, agent, list_name, tool_id, *, attached):
        commit, writes = self._run.commit, self._ledger.writes_to(tool_id)
        wanted = commit.agents.get(agent.name, {}).get(list_name)
        tool = self._platform.tools.get(tool_id)
        # A rename in stages swaps the tool even in a list that is left to the console.
        renamed = {*commit.old_names, *commit.old_names.values()}
        if wanted is None and not (tool and name_of(tool) in renamed):
            raise Violation(verdicts.ONLY_DECLARED, f"{list_name} of {agent.name} is not declared")
        if tool is None:
            # Whoever forces out a tool that a draft already holds has broken the reference themselves.
            if attached and not (writes[-1].was_held and writes[-1].tick > self.listing.tick):
                lags = writes[-1].listed_at > self.listing.at
                self._excuse(verdicts.LAGGING_LIST, lags, verdicts.NO_DANGLING, f"{agent.name} got {tool_id}")
            return
        recent = (each for each in writes if each.tick > self.began_tick or each.listed_at > self.began_at)
        names = {name_of(tool)}.union(*(each.names for each in recent))
        if attached and not any(map(commit.gives, names)):
            raise Violation(verdicts.NO_SILENT_PUBLISH, f"{agent.name} got {names}, which Git does not give it")
        if not attached and all(commit.keeps(agent.name, name) for name in names):
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} lost {names}, which it keeps")

    def judge_reports(self):
        """A run that was killed, or could not read its publish back, has not claimed success."""
        if self._run.result is None:
            return
        reasons = (action.reason or "" for action in self._run.result.actions)
        self._counts["reached: a failed scan"] += any("scan failed" in reason for reason in reasons)
        for agent, revision in self._owed_reports:
            action = next(each for each in self._run.result.actions if (each.kind, each.name) == ("agent", agent.name))
            earlier = agent.live_branch.revisions[: (revision.number or 1) - 1]
            told = any(f"restore revision {each.id}" in (action.reason or "") for each in earlier)
            unable = action.status == "failed" and (self.troubled or "has not ended" in action.reason)
            if revision.number and not (told or unable):
                raise Violation(verdicts.NO_SILENT_PUBLISH, f"{agent.name}: {action.status}, {action.reason}")
            self._counts["reached: a last-instant edit reported"] += told
