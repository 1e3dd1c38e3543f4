"""Follows the versions, drafts and traffic of ElevenLabs' agents, and judges each write of a run to an agent."""

import threading
from collections import defaultdict

from controller.sandbox.elevenlabs.workspace import KEY_USER, merged
from tests.simulation import verdicts
from tests.simulation.elevenlabs.account import LAYOUT, live_branches, shows_draft
from tests.simulation.ledger import PERSON, Ledger
from tests.simulation.prompts import same_text
from tests.simulation.repository import MAIN
from tests.simulation.safety import Conduct
from tests.simulation.verdicts import Violation

_WITHOUT_OURS = {"conversation_config": {"agent": {"prompt": {"prompt": None, "tool_ids": None}}}, "procedures": None}
# Those settings are judged one by one. A workflow is sent whole, with the defaults that the platform showed.
_WITHOUT_OURS = merged(_WITHOUT_OURS, LAYOUT.body(dict.fromkeys(LAYOUT.paths))) | {"workflow": None}


class VersionLedger(Ledger):
    def __init__(self, adapter):
        super().__init__(adapter)
        self._aspects = {}
        # By agent and aspect, the tick and the actor of each change.
        self.changes = defaultdict(list)
        self.record(PERSON)

    def record(self, actor):
        tool_writes = super().record(actor)
        platform = self._adapter.platform
        for agent in platform.agents.values():
            live = live_branches(agent)
            aspects = {
                "version": [(each.version_id, each.tool_ids, LAYOUT.read(each.body)) for each in live],
                "traffic": [each.id for each in live],
                "draft": [each.id for each in agent.branches if shows_draft(platform, each, KEY_USER)],
                "procedure draft": [each.id for each in agent.branches if each.procedure_drafts],
            }
            for aspect, now in aspects.items():
                if self._aspects.get((agent.id, aspect)) != now:
                    self._aspects[agent.id, aspect] = now
                    self.changes[agent.name, aspect].append((self.tick, actor))
        return tool_writes


class _Looks(threading.local):
    """When a worker last made each kind of read, since it last sent a write."""

    def __init__(self):
        self.ticks = {}


class VersionConduct(Conduct):
    def __init__(self, simulation, run):
        super().__init__(simulation, run)
        self._looks = _Looks()

    def note_read(self, kind, agent):
        if kind == "list":
            self.note_listing(self._ledger.tick)
        elif agent:
            self._looks.ticks[kind, agent.name] = self._ledger.tick

    def note_write(self):
        self._looks.ticks.clear()

    def slipped_in(self, agent, aspect, read):
        """Tell whether another changed this aspect of the agent between the read that shows it and the write."""
        looked = self._looks.ticks.get((read, agent.name), self._ledger.tick)
        return any(tick > looked and actor is not self._run for tick, actor in self._ledger.changes[agent.name, aspect])

    def judge_agent_write(self, agent, old, new):
        """`old` and `new` are the branch before and after."""
        if agent.name not in self._run.commit.agents:
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} was written")
        if merged(old.body, _WITHOUT_OURS) != merged(new.body, _WITHOUT_OURS):
            raise Violation(verdicts.NO_LOST_EDIT, f"more than Git declares changed in {agent.name}")
        unsettled = (
            (old.body["procedures"] != new.body["procedures"], "procedure draft", "procedures"),
            (shows_draft(self._platform, old, KEY_USER), "draft", "branches"),
            (old.traffic != 100, "traffic", "branches"),
        )
        for applies, aspect, read in unsettled:
            if applies:
                unseen, detail = self.slipped_in(agent, aspect, read), f"{agent.name} was written despite its {aspect}"
                self._excuse(verdicts.BEFORE_AGENT_WRITE, unseen, verdicts.NO_UNSETTLED_WRITE, detail)
        slipped_in = self.slipped_in(agent, "version", "agent")
        self.agents.judge_settings(agent, LAYOUT.read(old.body), LAYOUT.read(new.body), slipped_in=slipped_in)
        if slipped_in:
            self._counts[verdicts.BEFORE_AGENT_WRITE] += 1
            return
        if not same_text(old.prompt, new.prompt):
            self._judge_prompt((agent.name, MAIN), old, new)
        for tool_id in sorted(set(old.tool_ids) ^ set(new.tool_ids)):
            self._judge_reference(agent, tool_id, attached=tool_id in new.tool_ids)

    def _judge_prompt(self, place, old, new):
        commit = self._run.commit
        if place not in commit.prompts or not same_text(new.prompt, commit.prompt(place)):
            raise Violation(verdicts.ONLY_DECLARED, f"{place} got a prompt that Git does not declare")
        self.routes.judge_replacement(place, old.prompt)
        self._counts["reached: a prompt published"] += 1

    def _judge_reference(self, agent, tool_id, *, attached):
        commit, tool = self._run.commit, self._platform.tools.get(tool_id)
        if tool is None:
            if attached:
                raise Violation(verdicts.NO_DANGLING, f"{agent.name} got {tool_id}")
            return
        writes = self._ledger.writes_to(tool_id)
        recent = (each for each in writes if each.tick > self.began_tick or each.listed_at > self.began_at)
        names = {tool.config["name"]}.union(*(each.names for each in recent))
        if attached and not any(map(commit.gives, names)):
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} got {names}, which Git does not give it")
        if not attached and all(commit.keeps(agent.name, name) for name in names):
            raise Violation(verdicts.ONLY_DECLARED, f"{agent.name} lost {names}, which it keeps")
