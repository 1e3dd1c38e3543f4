"""Judges each write of a run, by what it did to the sandbox and by when the run last looked."""

from collections import defaultdict

from tests.simulation import verdicts
from tests.simulation.account import content_of, essence, name_of, prunable, references_of
from tests.simulation.ledger import PERSON
from tests.simulation.verdicts import Violation

# Seconds that a run may let pass between a listing and a write that relies on it, with one slot of the limiter.
_FRESH_LISTING = 3.0


class Conduct:
    """The oracle's notes on one run."""

    def __init__(self, simulation, run):
        self._platform, self._ledger, self._counts = simulation.platform, simulation.ledger, simulation.counts
        self._environment = simulation.environment
        self._run = run
        self.began_tick, self.began_at = self._ledger.tick, simulation.now
        self._looked = defaultdict(int)
        self._listed_at = self._listed_slept = 0.0
        self._planned_tick = None
        self._just_read = None, None
        self._owed_reports = []
        self.troubled = self._pushed_back = False

    def note_trouble(self):
        self.troubled = self._pushed_back = True

    def note_read(self, kind, agent):
        if kind == "list":
            self._listed_at, self._listed_slept = self._platform.clock(), self._run.clock.slept
            self._pushed_back = False
        self._looked[kind, agent and agent.name] = self._ledger.tick
        # Who the key's user is gets asked in the midst of reading a draft.
        if kind != "other":
            self._just_read = kind, agent and agent.live_branch.working_config

    def note_planned(self):
        if self._planned_tick is None:
            self._planned_tick = self._ledger.tick

    def note_write(self):
        self._just_read = None, None

    def _last_check(self, agent, *kinds):
        """A check opens a window only if it was the very last request."""
        return self._last_look(agent, *kinds) if self._just_read[0] in kinds else self._ledger.tick

    def _last_look(self, agent, *kinds):
        return max(self._looked[kind, agent.name] for kind in kinds)

    def _excuse(self, window, applies, promise, detail):
        if not applies:
            raise Violation(promise, detail)
        self._counts[window] += 1

    def _unseen(self, write):
        """The window in which another's write to a tool escaped the run's last listing, if any."""
        if write.tick > self._looked["list", None]:
            fresh = self._pushed_back or self._run.clock.slept - self._listed_slept <= _FRESH_LISTING
            return verdicts.BEFORE_TOOL_WRITE if fresh else None
        return verdicts.LAGGING_LIST if write.listed_at > self._listed_at else None

    def judge_tool_write(self, write):
        if write.before is None:
            return self._judge_create(write)
        commit, name = self._run.commit, name_of(write.before)
        earlier = [each for each in self._ledger.writes_to(write.tool_id) if each.actor is not self._run]
        window = next(filter(None, map(self._unseen, earlier)), None)
        if not (commit.claims(name) or (write.after is None and prunable(self._environment, name))):
            return self._excuse(window, window, verdicts.ONLY_DECLARED, f"{name} was written")
        # An edit from before the plan is drift: the plan shows it, and the backup holds it.
        if any(each.actor is PERSON and each.tick > self._planned_tick for each in earlier):
            same = write.after and essence(write.after["definition"]) == essence(write.before["definition"])
            if not same:
                self._excuse(window, window, verdicts.NO_LOST_EDIT, f"an edit to {name} since the plan is gone")
        return None

    def _judge_create(self, write):
        name = name_of(write.after)
        if name not in self._run.commit.tools:
            raise Violation(verdicts.ONLY_DECLARED, f"{name} was created")
        for tool_id, tool in self._platform.tools.items():
            if tool_id != write.tool_id and name_of(tool) == name:
                writes = self._ledger.writes_to(tool_id)
                ours = any(each.actor is self._run for each in writes)
                late = any(each.tick > self.began_tick or each.listed_at > self.began_at for each in writes)
                self._excuse(verdicts.BEFORE_CREATE, late and not ours, verdicts.NO_DUPLICATE, f"a second {name}")

    def judge_draft_write(self, agent, earlier_edits, edit):
        if agent.name not in self._run.commit.agents:
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} was written")
        changed = references_of(edit.before) ^ references_of(edit.after)
        pending = references_of(agent.live_branch.head.config) ^ references_of(edit.before)
        theirs = [each for each in earlier_edits if each.actor is PERSON]
        undone = any(changed & pending & (references_of(each.before) ^ references_of(each.after)) for each in theirs)
        if undone or content_of(edit.before) != content_of(edit.after):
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

    def judge_publish(self, agent, head, draft, edits):
        old, new = head.config, draft.latest.config
        checked = self._last_check(agent, "diff", "read draft")
        slipped_in = edits[-1].actor is not self._run and edits[-1].tick > checked
        if slipped_in:
            self._counts[verdicts.BEFORE_PUBLISH] += 1
            unseen = [edit for edit in edits if edit.tick > checked]
            differs = content_of(old) != content_of(new) or references_of(self._just_read[1]) != references_of(new)
            if differs and any(edit.actor is PERSON for edit in unseen):
                self._owed_reports.append((agent, draft.latest))
            return
        if draft.id in self._ledger.overwritten:
            raise Violation(verdicts.NO_LOST_EDIT, f"the history that held an overwritten edit to {agent.name} is gone")
        if content_of(old) != content_of(new):
            promise = verdicts.NO_SILENT_PUBLISH if any(e.actor is PERSON for e in edits) else verdicts.NO_LOST_EDIT
            raise Violation(promise, f"more than references changed in {agent.name}")
        for list_name, tool_id in sorted(references_of(old) ^ references_of(new)):
            self._judge_reference(agent, list_name, tool_id, attached=(list_name, tool_id) in references_of(new))

    def _judge_reference(self, agent, list_name, tool_id, *, attached):
        commit, writes = self._run.commit, self._ledger.writes_to(tool_id)
        wanted = commit.agents.get(agent.name, {}).get(list_name)
        if wanted is None:
            raise Violation(verdicts.ONLY_DECLARED, f"{list_name} of {agent.name} is not declared")
        tool = self._platform.tools.get(tool_id)
        if tool is None:
            # Whoever forces out a tool that a draft already holds has broken the reference themselves.
            if attached and not (writes[-1].was_held and writes[-1].tick > self._looked["list", None]):
                lags = writes[-1].listed_at > self._listed_at
                self._excuse(verdicts.LAGGING_LIST, lags, verdicts.NO_DANGLING, f"{agent.name} got {tool_id}")
            return
        recent = (each for each in writes if each.tick > self.began_tick or each.listed_at > self.began_at)
        names = {name_of(tool)}.union(*(each.names for each in recent))
        if attached and not any(map(commit.claims, names)):
            raise Violation(verdicts.NO_SILENT_PUBLISH, f"{agent.name} got {names}, which Git does not give it")
        if not attached and all(commit.keeps(agent.name, name) for name in names):
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} lost {names}, which it keeps")

    def judge_reports(self):
        """A run that was killed, or could not read its publish back, has not claimed success."""
        if self._run.result is None:
            return
        for agent, revision in self._owed_reports:
            action = next(each for each in self._run.result.actions if (each.kind, each.name) == ("agent", agent.name))
            earlier = agent.live_branch.revisions[: (revision.number or 1) - 1]
            told = any(f"restore revision {each.id}" in (action.reason or "") for each in earlier)
            unable = action.status == "failed" and (self.troubled or "has not ended" in action.reason)
            if revision.number and not (told or unable):
                raise Violation(verdicts.NO_SILENT_PUBLISH, f"{agent.name}: {action.status}, {action.reason}")
            self._counts["reached: a last-instant edit reported"] += told
