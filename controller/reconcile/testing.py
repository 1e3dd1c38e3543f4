"""Runs an agent's tests on its platform. Only a run that is seen to pass, of the right configuration, is a pass."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from controller.http.pacing import Retries, announce
from controller.model.desired import TEST_REFS, Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import (
    Blocked,
    Deferred,
    Interrupted,
    PlatformError,
    SetupError,
    Unavailable,
    UnknownOutcome,
    did_you_mean,
    some,
)
from controller.model.frozen import frozen
from controller.model.observed import Head, RemoteAgent, RemoteTool
from controller.model.plan import Plan
from controller.model.public import RemoteRun
from controller.planning.testing import refusal_to_run, tests_of, unapplied
from controller.platforms.client import Invocation, RunReport, Tester
from controller.reconcile.account import Account
from controller.reconcile.source import Snapshot
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.redaction.scrubbing import scrub_echo

PATIENCE = 900.0
# A platform may list an invocation's runs some time after it has started them.
_PATIENCE_FOR_A_MISSING_RUN = 30.0
_LONGEST_PAUSE = 5.0
_LONGEST_TEXT = 4000


def agents_to_test(plan: Plan, desired: Desired, names: Sequence[str]) -> list[RemoteAgent]:
    """Return the agents of these names, or else all that have tests. Raise Blocked unless each is as declared."""
    declared = {agent.label: agent for agent in desired.agents}
    for name in names:
        if name not in declared:
            raise SetupError(f"no agent '{name}' is declared; {did_you_mean(name, declared, 'give its name')}")
    wanted = [each for each in desired.agents if (each.label in names if names else tests_of(each))]
    lacking = [f"agent '{each.label}' has no testRefs" for each in wanted if not tests_of(each)]
    if lacking or not wanted:
        cause = lacking[0] if lacking else "no agent has testRefs"
        raise SetupError(f"{cause}, and having no tests is no pass; declare a 'kind: Test' and list it")
    ids = {id(manifest): agent_id for agent_id, manifest in plan.manifests.items()}
    agents = []
    for manifest in wanted:
        agent = plan.observed.agents.get(ids.get(id(manifest), ""))
        actions = unapplied(plan, agent.row.id) if agent else []
        if agent is None or actions:
            what = some([f"{each.kind} '{each.name}'" for each in actions]) or "it"
            cause = f"agent '{manifest.label}' is not as declared, as the plan would change {what}"
            raise Blocked(f"{cause}, so a result would be about something else; apply first")
        if agent.obstacle:
            raise Blocked(f"agent '{manifest.label}' cannot be tested, as {agent.obstacle}")
        agents.append(agent)
    return agents


@frozen()
class SuiteRun:
    """One run of an agent's tests, as it is or, with an `intent`, as a write would leave it."""

    account: Account
    environment: Environment
    agent: RemoteAgent
    intent: Head | None
    tests: dict[str, str]  # their names, by id
    hidden: Sequence[str]
    repeat: int = 1
    patience: float = PATIENCE

    @classmethod
    def prepared(
        cls, account: Account, snapshot: Snapshot, plan: Plan, agent: RemoteAgent, intent: Head | None = None
    ) -> "SuiteRun":
        """Read the tests as they are now, and raise Blocked if one of them may not be run."""
        head, store = intent or agent.head, account.client.stores["test"]
        found = [store.read(each) for each in (head.settings[TEST_REFS] if head else ())]
        tests = [test for test in found if test]
        if not tests or len(tests) < len(found):
            raise Blocked(f"someone deleted a test of agent '{agent.row.name}' since the plan; plan again")
        if reason := refusal_to_run(tests, snapshot.desired, account.platform):
            raise Blocked(reason)
        heads = [*filter(None, [agent.head, intent])]
        hidden = _credentials(account, snapshot.desired, [*plan.observed.tools, *tests], heads)
        return cls(account, snapshot.environment, agent, intent, {test.id: test.name for test in tests}, hidden)

    @property
    def _tester(self) -> Tester:
        assert self.account.client.tester
        return self.account.client.tester

    def run_among_others(self) -> list[RemoteRun]:
        """As `run`, but a start that fails is a result too, so that it does not cost the other agents theirs."""
        try:
            return self.run()
        except (PlatformError, Interrupted) as error:
            return self._results(Invocation(), "missing", f"it could not be started: {error}")

    def run(self) -> list[RemoteRun]:
        """Return a masked result for each run that was asked for. It raises only if no run can have been billed."""
        try:
            invocation_id = self._start()
        except UnknownOutcome as error:
            return self._results(Invocation(), "missing", f"the answer to its start was lost: {error}")
        seen, cause = Invocation(), f"it had not ended after {self.patience:.0f} s"
        try:
            for seen in self._looks(invocation_id):
                if seen.is_cancelled or self._has_ended(seen):
                    break
        except Interrupted:
            seen, cause = replace(seen, is_cancelled=True), "interrupted"
        except PlatformError as error:
            cause = f"its result could not be read: {error}"
        if not (self._has_ended(seen) or self._tester.cancel(invocation_id)):
            cause += f"; it could not be cancelled, so cancel {invocation_id} in the console"
        return self._results(seen, "cancelled" if seen.is_cancelled else "late", cause)

    def _start(self) -> str:
        retries, lost = Retries(self.account.connection.clock), None
        while True:
            try:
                try:
                    return self._tester.start(self.agent, self.intent, list(self.tests), self.repeat, self.hidden)
                except (Deferred, UnknownOutcome) as error:
                    if isinstance(error, UnknownOutcome):
                        # Each start that may have landed is billed, so there is one more at most.
                        error.retried, lost = bool(lost), error
                    retries.wait(error)
            except PlatformError as error:
                raise lost or error from None

    def _looks(self, invocation_id: str) -> Iterator[Invocation]:
        """Yield the invocation from time to time, until the deadline, or until no run is pending for a while."""
        clock = self.account.connection.clock
        started = pending_at = clock.now()
        pause, said = 0.5, None
        while True:
            with suppress(Unavailable):
                seen = self._tester.look(invocation_id)
                yield seen
                ended = sum(run.status != "pending" for run in seen.runs)
                if ended < len(seen.runs):
                    pending_at = clock.now()
                elif clock.now() > pending_at + _PATIENCE_FOR_A_MISSING_RUN:
                    return
                if ended != said:
                    total, said = max(len(seen.runs), len(self.tests) * self.repeat), ended
                    announce(f"the tests of agent '{self.agent.row.name}' are running: {ended} of {total} have ended")
            if (left := started + self.patience - clock.now()) <= 0:
                return
            clock.sleep(min(pause, left))
            pause = min(_LONGEST_PAUSE, pause * 1.5)

    def _by_test(self, seen: Invocation) -> dict[str, list[RunReport]]:
        # A run that is listed twice counts once, by its worse entry.
        passes_first = sorted(seen.runs, key=lambda run: run.status != "passed")
        runs: dict[str, list[RunReport]] = {test: [] for test in self.tests}
        for run in {each.run_id or id(each): each for each in passes_first}.values():
            runs.setdefault(run.test_id, []).append(run)
        return runs

    def _has_ended(self, seen: Invocation) -> bool:
        runs = self._by_test(seen)
        is_whole = all(len(runs[test]) >= self.repeat for test in self.tests)
        return is_whole and all(run.status != "pending" for run in seen.runs)

    def _doubt(self, seen: Invocation) -> str | None:
        """Return why the runs say nothing of the configuration that was to be tested."""
        agent = self.agent
        if agent.branch_id and seen.branch_ids - {agent.branch_id}:
            return "it ran on another branch than the live one"
        if agent.head and agent.head.revision_id and seen.revision_ids - {agent.head.revision_id}:
            return "someone changed the agent as it started, so it ran on another version"
        if seen.met_a_draft and not self.intent:
            return "it ran on an unpublished draft; publish or discard that in the console"
        return "someone cancelled it" if seen.is_cancelled and self._has_ended(seen) else None

    def _results(self, seen: Invocation, unfinished: str, cause: str) -> list[RemoteRun]:
        results, doubt = [], self._doubt(seen)
        is_absent = bool(seen.runs) and unfinished == "late" and all(run.status != "pending" for run in seen.runs)
        lacking = (
            RunReport("", "missing", "the platform does not list this run") if is_absent else RunReport("", "pending")
        )
        for test, runs in self._by_test(seen).items():
            for run in [*runs, *[lacking] * (self.repeat - len(runs) if test in self.tests else 0)]:
                if run.status == "pending":
                    run = replace(run, status=unfinished, reason=cause)
                elif doubt and run.status == "passed":
                    run = replace(run, status="failed", reason=doubt)
                status = run.status if run.status in ("passed", "cancelled", "missing", "late") else "failed"
                reason, answer = map(self._masked, (run.reason, run.answer))
                name = self.tests.get(test) or self._masked(test)
                results.append(RemoteRun(self.agent.row.name, name, status, reason, answer, run.credits))
        return results

    def _masked(self, text: str) -> str:
        # Cut after masking, or the first half of a credential would survive.
        text = scrub_echo(text, [self.account.connection.key, *self.hidden])
        text = masked_prose(text, credentials_in_prose(text, self.hidden, self.environment.harmless))
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} …"


def _credentials(account: Account, desired: Desired, items: Sequence[RemoteTool], heads: Sequence[Head]) -> list[str]:
    """Return what an agent or its judge could quote: from tools and tests, the vault, instructions and settings."""
    holders: list[Tool | RemoteTool] = [*desired.tools, *(item for item in items if item.tool_type.is_managed)]
    found = [each for item in holders for each in item.tool_type.credentials(item.definition)]
    found += filter(None, (account.secret_value(secret.stored_name) for secret in desired.secrets))
    for head in heads:
        found += credentials_in_prose("\n".join([*head.prompts.values(), *head.instructions]))
        if shape := account.platform.agent_settings:
            found += shape.credentials(head.settings)
    return found
