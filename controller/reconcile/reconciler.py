"""The one plan and the one apply that the commands, the daemon and the Python API all run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from controller.http.pacing import Clock
from controller.model.environment import Policy
from controller.model.errors import SetupError, SourceChanged, Superseded
from controller.model.frozen import frozen
from controller.model.plan import History, Plan, Publish, among
from controller.model.public import PlanChanged, RemoteRun
from controller.planning.origin import with_committed_drafts
from controller.planning.planner import drafted, judged
from controller.planning.public import redact
from controller.planning.selection import Selector
from controller.planning.settings import moved_secrets
from controller.reconcile.account import Account
from controller.reconcile.history import label_of, last_deploy, read_history
from controller.reconcile.observe import AgentMemory, Observer
from controller.reconcile.run import Run, SourceCheck, Tested
from controller.reconcile.source import Snapshot, Source
from controller.reconcile.testing import SuiteRun, agents_to_test
from controller.reconcile.undeclared import UndeclaredSettings
from controller.reconcile.workers import Workers
from controller.reconcile.workspace import Workspace

# Given a snapshot and whether the run may write, it opens the environment's account.
Opener = Callable[[Snapshot, bool], AbstractContextManager[Account]]
# Shown a plan before it is carried out. It returns whether it kept the run waiting for a person, or raises to cancel.
Review = Callable[[Plan], bool]
# Gives the plan that the same manifests and the same reading of the platform make under other flags.
Judge = Callable[[Policy], Plan]


@frozen()
class Reviewed:
    """What a plan that someone has read is known by."""

    digest: str
    blocks: frozenset[tuple[str, str, str]]  # each action's kind and name, with the code of a warning that blocked it

    @classmethod
    def of(cls, plan: Any) -> "Reviewed":
        actions = getattr(plan, "actions", ())
        return cls(plan.digest, frozenset((each.kind, each.name, code) for each in actions for code in each.blocked_by))


class Memory:
    """What one run leaves for the next. As it is, it keeps nothing; the daemon passes one that does."""

    def take_agents(self) -> AgentMemory:
        """Return the agents that need not be read again. They serve one plan, so the next call gives none."""
        return AgentMemory()

    def saw_agents(self, seen: AgentMemory) -> None:
        return

    def saw_plan(self, judge: Judge) -> None:
        return

    def history(self, snapshot: Snapshot, plan: Plan, read: Callable[[], History | None]) -> History | None:
        return read()

    def amended(self, snapshot: Snapshot, plan: Plan) -> Plan:
        return plan

    def tested(self, snapshot: Snapshot) -> Tested:
        """Return where a run finds, and adds, the results of tests that are not to be billed again."""
        return {}


class Reconciler:
    def __init__(
        self,
        source: Source,
        opener: Opener,
        workspace: Workspace,
        clock: Clock,
        workers: Workers,
        memory: Memory | None = None,
    ) -> None:
        self.backup_folder: Path | None = None
        """Where the last apply saved the tools and prompts that it overwrote or deleted."""
        self._source = source
        self._open = opener
        self._workspace = workspace
        self._clock = clock
        self._workers = workers
        self._memory = memory or Memory()
        self._undeclared = UndeclaredSettings()

    def plan(self, snapshot: Snapshot, policy: Policy) -> Plan:
        with self._open(snapshot, False) as account:
            return self._plan(account, snapshot, policy)

    def survey(self, snapshot: Snapshot, policy: Policy) -> Plan:
        """Plan with every agent read, and without waiting for a publish that is under way."""
        with self._open(snapshot, False) as account:
            matching, observed = Observer(account, snapshot.environment, self._clock, self._workers).survey(
                snapshot.desired
            )
            draft = drafted(matching, observed)
            return judged(draft, matching, policy, self._history(account, snapshot, draft))

    def test(self, snapshot: Snapshot, names: Sequence[str], repeat: int, patience: float) -> list[RemoteRun]:
        """Run the tests of these agents, or of all. Raise Blocked, before anything is billed, if one may not run."""
        environment, desired = snapshot.environment, snapshot.desired
        if "test" not in environment.platform.kinds:
            raise SetupError(f"{environment.platform.title} has no tests to run; choose another environment with --env")
        with self._open(snapshot, False) as account:
            planned = drafted(*Observer(account, environment, self._clock, self._workers).observe(desired))
            suites = [
                replace(SuiteRun.prepared(account, snapshot, planned, agent), repeat=repeat, patience=patience)
                for agent in agents_to_test(planned, desired, names)
            ]
            return [run for runs in Workers().map("", SuiteRun.run_among_others, suites) for run in runs]

    def apply(
        self, snapshot: Snapshot, policy: Policy, *, reviewed: Reviewed | None = None, review: Review | None = None
    ) -> Plan:
        """Plan and carry the plan out. Raise PlanChanged unless it is the one that was `reviewed`, if any."""
        with self._workspace.lock(snapshot.environment.name), self._open(snapshot, True) as account:
            # If a saved plan's pattern no longer matches, that plan is stale, and the user has mistyped nothing.
            planned = self._plan(account, snapshot, policy, check_patterns=reviewed is None, writes=True)
            source = SourceCheck(lambda: self._source.confirm(snapshot), self._clock)
            try:
                if planned.actions:
                    source.confirm()
            except Superseded as newer:
                return replace(planned, superseded=str(newer))
            except SourceChanged as change:
                return _blocked(planned, str(change))
            _expect(reviewed, planned, policy, "the manifests, variables or platform no longer give the plan")
            if not any(action.status == "pending" for action in planned.actions):
                return planned
            if review and review(planned):
                snapshot, reviewed = self._source.read(), Reviewed.of(planned)
                planned = self._plan(
                    account, snapshot, replace(policy, environment=snapshot.environment), check_patterns=False
                )
                _expect(reviewed, planned, policy, "the plan changed while the question was open")
            if review:
                source.invalidate()
            return self._execute(account, snapshot, planned, source, policy)

    def _plan(
        self, account: Account, snapshot: Snapshot, policy: Policy, *, check_patterns: bool = True, writes: bool = False
    ) -> Plan:
        known = self._memory.take_agents()
        observer = Observer(account, snapshot.environment, self._clock, self._workers, known)
        matching, observed = observer.observe(snapshot.desired)
        self._memory.saw_agents(observer.seen)
        draft = drafted(matching, observed)
        history = self._history(account, snapshot, draft)
        # Only Git's history shows that a draft with another prompt is the leftover of an earlier commit's run.
        if history and (recognized := with_committed_drafts(draft, history)):
            draft = drafted(matching, recognized)
            history = self._history(account, snapshot, draft)
        self._memory.saw_plan(lambda flags: judged(draft, matching, flags, history))
        whole = self._memory.amended(snapshot, _with_remarks(judged(draft, matching, policy, history), account, policy))
        # Nothing is written on the word of a remembered agent.
        if writes and known.was_used and any(action.status == "pending" for action in whole.actions):
            return self._plan(account, snapshot, policy, check_patterns=check_patterns)
        whole = self._undeclared.added_to(whole, snapshot, policy)
        if not policy.only:
            return whole
        selector = Selector(whole, snapshot.desired, policy)
        if check_patterns:
            selector.check()
        # As in a whole plan, neither a flag nor Git's history may change the digest.
        plain = replace(policy.environment, blocks_harm=False, on_drift="revert")
        return selector.narrowed(judged(draft, matching, Policy(plain), None))

    def _history(self, account: Account, snapshot: Snapshot, planned: Plan) -> History | None:
        lineage, agents = snapshot.lineage() if planned.actions else None, account.client.agents
        if lineage is None:
            return None

        def read() -> History | None:
            deploys = {}
            publishes = [each for each in among(planned.actions, Publish) if each.verb == "update"]
            if snapshot.environment.on_drift != "hold":
                publishes = [each for each in publishes if any(moved_secrets(each, ()))]
            if agents and publishes:
                found = self._workers.map("Reading labels", lambda p: last_deploy(agents, p.agent, lineage), publishes)
                deploys = {publish.key: deploy for publish, deploy in zip(publishes, found, strict=True) if deploy}
            return read_history(lineage, planned, snapshot.environment, snapshot.variables, self._clock.stop, deploys)

        return self._memory.history(snapshot, planned, read)

    def _execute(
        self, account: Account, snapshot: Snapshot, planned: Plan, source: SourceCheck, policy: Policy
    ) -> Plan:
        # Imported here, so that a run which writes nothing does not pay for the write path.
        from controller.reconcile.execute import Execution
        from controller.reconcile.known_accounts import KnownAccount

        known = KnownAccount(self._workspace, policy.environment, account)
        known.confirm(planned.observed.tools)
        backups = self._workspace.backups(policy.environment)
        tested = self._memory.tested(snapshot)
        run = Run(account, snapshot, planned, source, backups, label_of(self._source.commit), tested)
        result = _with_remarks(self._recorded(snapshot, run, Execution(run, self._workers).run), account, policy)
        self.backup_folder = backups.folder
        if not any(action.status == "done" for action in result.actions):
            known.forget_if_new()
        return result

    def _recorded(self, snapshot: Snapshot, run: Run, execute: Callable[[], Plan]) -> Plan:
        from controller.reconcile.record import Recorder

        return Recorder(self._workspace, snapshot.lineage(), self._source.uncommitted).around(run, execute)


def _with_remarks(planned: Plan, account: Account, policy: Policy) -> Plan:
    """Add the warnings that the platform gave meanwhile, and its note on what a write does not yet do."""
    remarks = (replace(each, accepted=each.code in policy.accept) for each in account.client.take_warnings())
    given = (each for each in remarks if each not in planned.warnings)
    return replace(planned, warnings=(*planned.warnings, *given), note=account.platform.write_note)


def _expect(reviewed: Reviewed | None, planned: Plan, policy: Policy, message: str) -> None:
    if reviewed is None:
        return
    # What was reviewed as blocked may pass by a flag, and not because a file has changed since.
    stopped = {(kind, name) for kind, name, code in reviewed.blocks if code not in policy.accept}
    passing = {(action.kind, action.name) for action in planned.actions if action.status == "pending"}
    if reviewed.digest != planned.digest or stopped & passing:
        raise PlanChanged(message, redact(_blocked(planned, "this plan is not the saved one")))


def _blocked(planned: Plan, reason: str) -> Plan:
    return replace(planned, actions=tuple(action.block(reason) for action in planned.actions))
