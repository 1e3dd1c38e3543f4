"""Judges the agents that a run creates, and what it does to their settings. It shares no code with the planner."""

from tests.simulation import verdicts
from tests.simulation.settings import Node, changed, is_a_persons, unmet
from tests.simulation.verdicts import Violation


class AgentConduct:
    """The oracle's notes on one run."""

    def __init__(self, simulation, run):
        self._adapter, self._ledger, self._counts = simulation.adapter, simulation.ledger, simulation.counts
        self._environment, self._run = simulation.environment, run
        self._listed_tick, self._last_kind = self._ledger.tick, None
        # By agent's id, the block that its backup holds.
        self._backups = {}

    def note_request(self, kind):
        # A listing is as old as its first page. Nothing shows which listing a worker relies on.
        if kind == "agents" != self._last_kind and not self._run.threaded:
            self._listed_tick = self._ledger.tick
        self._last_kind = kind

    def note_backup(self, row, block):
        self._backups[row.id] = block

    def judge_roster(self, before):
        """`before` has the names of the active agents by id, as they were before a write."""
        now = self._ledger.agents
        if gone := [name for agent_id, name in before.items() if agent_id not in now]:
            raise Violation(verdicts.NO_DELETED_AGENT, f"{gone} is gone")
        for name in (now[agent_id] for agent_id in now.keys() - before.keys()):
            if not (self._environment.create_agents and name in self._run.commit.agents):
                raise Violation(verdicts.ONLY_DECLARED, f"the agent {name} was created")
            for tick, actor in self._ledger.agent_creates[name][:-1]:
                if actor is self._run or tick <= self._listed_tick:
                    raise Violation(verdicts.ONE_AGENT, f"a second {name}")
                self._counts[verdicts.BEFORE_AGENT_CREATE] += 1

    def has_created(self, name):
        return any(actor is self._run for _, actor in self._ledger.agent_creates.get(name, ()))

    def judge_settings(self, agent, old, new, *, slipped_in=False):
        """Judge a write that makes the `new` values live. With `slipped_in`, another's edit came too late to see."""
        if not slipped_in:
            self._judge_changes(agent, old, new)
        self._ledger.deployed_with[agent.id] += new.values()

    def _judge_changes(self, agent, old, new):
        declared = self._run.commit.settings.get(agent.name, {})
        for key in changed(old, new):
            where = f"{' '.join(key).strip()} of {agent.name}"
            if key.setting not in declared or key in unmet(declared, new):
                promise = verdicts.NO_DRAFT_SETTING if is_a_persons(new.get(key)) else verdicts.ONLY_DECLARED_SETTINGS
                raise Violation(promise, f"{where} went from {old.get(key)} to {new.get(key)}")
            self._counts["reached: a setting written" if key in new else "reached: a setting cleared"] += 1
            if key in old:
                self._judge_loss(agent, key, old[key], where)

    def _judge_loss(self, agent, key, value, where):
        saved = self._adapter.layout.read(self._backups.get(agent.id, {}))
        if _outline(saved.get(key)) != _outline(value):
            raise Violation(verdicts.BACKED_UP, f"{where} was {value}, and the backup has {saved.get(key)}")
        if not is_a_persons(value):
            return
        self._counts["reached: a console edit of a setting undone"] += 1
        # What a deploy has left in place is no edit since that deploy, so a commit may then take the setting over.
        if self._environment.on_drift == "hold" and value not in self._ledger.deployed_with[agent.id]:
            if not self.has_created(agent.name):
                raise Violation(verdicts.HELD, f"{where} was {value}")
            self._counts[verdicts.BEFORE_FIRST_READ] += 1


def _outline(value):
    """A backup has a node's tools by name."""
    return (value.text, len(value.tools)) if isinstance(value, Node) else value
