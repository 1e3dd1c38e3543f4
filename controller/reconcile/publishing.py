"""The one path by which an agent is written on any platform.

The client reads the agent and sends one write. Whether it may is decided here, between the two.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from controller.http.pacing import PATIENT, watch, write_under_way
from controller.model.desired import same_prompt, setting_name
from controller.model.errors import (
    Blocked,
    Deferred,
    Interrupted,
    NoPass,
    NotShown,
    PartlyWritten,
    PlatformError,
    SourceChanged,
    SourceError,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
    count,
    some,
)
from controller.model.links import with_created
from controller.model.observed import AgentRow, Draft, Head, RemoteAgent, same_lists
from controller.model.plan import Publish, action_key
from controller.model.settings import SettingChange
from controller.model.values import Definition, FieldPath, dotted, is_blank
from controller.planning.agents import edited, holds_only_ours, obstacle_to, rewritten
from controller.planning.callers import fresh_breaks
from controller.planning.public import agent_credentials
from controller.planning.testing import TEST_FAILED
from controller.platforms.client import Revision, not_as_declared
from controller.reconcile.run import Run, changed_since_the_plan
from controller.reconcile.testing import SuiteRun

_ATTEMPTS = 6


def create_bare(run: Run, action: Publish) -> None:
    """Create an agent, for `AgentWriter` to fill. A create whose answer is lost is never sent again."""
    agents = run.account.client.agents
    assert agents

    def listed() -> AgentRow | None:
        return next((row for row in agents.list(archived_too=False) if row.name == action.name), None)

    def attempt() -> AgentRow:
        with run.account.connection.limiter.admitted():
            run.source.confirm()
            if action.name in run.agent_names():
                raise changed_since_the_plan("made an agent of this name")
            try:
                return agents.create(action.name)
            except UnknownOutcome as error:
                lost = error
        with write_under_way():
            row = watch(listed, run.clock, PATIENT)
        if row is None:
            raise Unavailable(f"{lost}; the agent is not listed, but may yet be, so run again in a minute")
        # The create may never have arrived, so only an empty agent can be taken for its result.
        head = agents.read(row, every_branch=False).head
        if head and not head.is_bare:
            raise changed_since_the_plan("made an agent of this name")
        return row

    run.created[action.key] = run.retrying(attempt).id


class AgentWriter:
    def __init__(self, run: Run, action: Publish) -> None:
        assert run.account.client.agents
        if absent := [key.removeprefix(action_key("agent", "")) for key in action.peers if key not in run.created]:
            raise Interrupted(f"it waits for agent '{absent[0]}', which was not created")
        row = replace(action.agent.row, id=run.created.get(action.key, action.agent.row.id))
        self._run = run
        self._action = action
        self._agents, self._row = run.account.client.agents, row
        self._publisher = self._agents.publisher(row, settings=bool(action.settings))
        self._tested: Head | None = None  # the head that the tests passed on top of

    def write(self) -> None:
        # A run with a teammate's key would create an agent that it cannot see again. The run that made an empty one
        # may have ended before this step, so every fill starts with it.
        if self._action.head.is_bare and self._run.snapshot.environment.create_agents:
            self._run.retrying(self._share)
        if self._action.verb == "create":
            made = self._run.retrying(self._publisher.read)
            self._action = replace(self._action, agent=made, head=made.head or self._action.head)
        if self._action.is_tested:
            self._test()
        live = self._run.retrying(self._attempt, _ATTEMPTS)
        if parts := replace(live, settings={}).differences(replace(self._intent(live), settings={})):
            raise UnexpectedAnswer(f"the platform accepted the write, but the agent does not show it in {some(parts)}")
        if unmet := self._unmet(live.settings):
            raise NotShown(f"the platform accepted the write, but {not_as_declared(unmet)}", live.revision_id)

    def _share(self) -> None:
        self._run.source.confirm()
        self._agents.share(self._row)

    def _differences(self, settings: Definition) -> list[SettingChange]:
        owned = self._action.settings
        return owned.shape.overlaid(with_created(owned.declared, self._run.created), settings)[1] if owned else []

    def _unmet(self, settings: Definition) -> list[str]:
        return [setting_name((self._run.account.platform.name, *each.path)) for each in self._differences(settings)]

    def _intent(self, head: Head) -> Head:
        return rewritten(head, self._action, self._run.created)

    def _cleared(self) -> tuple[RemoteAgent, Head, Head | None]:
        """Read the agent, and return it with its head and what a write may now make of that, if anything is left."""
        agent = self._publisher.read()
        head = self._planned_branch(agent)
        intent = self._intent(head)
        self._check_nothing_is_lost(head, intent)
        if not (head.differences(intent) or self._differences(head.settings)):
            return agent, head, None
        if self._tested and head.differences(self._tested):
            raise Blocked("someone changed it while its tests ran, so their result is of something else; plan again")
        self._check_what_callers_meet(head, intent)
        self._check_no_obstacle(agent, intent)
        self._run.source.confirm()
        return agent, head, intent

    def _test(self) -> None:
        """Raise NoPass unless the agent's tests pass with the write's configuration in place of the live one."""
        run, action = self._run, self._action
        agent, head, intent = run.retrying(self._cleared)
        self._tested = head
        if intent is None:
            return
        subject = (agent.row.id, head.revision_id)
        if subject not in run.tested:
            runs = SuiteRun.prepared(run.account, run.snapshot, run.plan, agent, intent).run()
            run.test_runs[action.key] = tuple(runs)
            run.has_waited()
            if run.clock.stop.is_set():
                raise Interrupted("interrupted while its tests ran")
            run.tested[subject] = tuple(runs)
        results = run.test_runs[action.key] = run.tested[subject]
        if failed := [each for each in results if not each.passed]:
            first, others = failed[0], f" (and {count(len(failed) - 1, 'more run')})" if failed[1:] else ""
            cause = f"its test '{first.test}' {'failed' if first.status == 'failed' else 'gave no verdict'}{others}"
            said = f"; the agent answered: {first.answer[:300]}" if first.answer else ""
            remedy = f"to write it without a run, apply with '--accept {TEST_FAILED}'"
            raise NoPass(f"{cause}: {first.reason[:600] or first.status}{said}; {remedy}")

    def _attempt(self) -> Head:
        publisher = self._publisher
        _, head, intent = self._cleared()
        if intent is None:
            return head
        self._back_up(head, intent)
        hidden = agent_credentials(head, self._action)
        revision = Revision(intent, self._run.label, hidden, self._owns, self._unmet)
        publisher.stage(revision)
        try:
            # Once a draft names a tool, a platform may refuse to delete it, so this is the moment to look for it.
            self._confirm()
        except (PlatformError, SourceChanged, SourceError) as error:
            publisher.abandon(error)
        if not publisher.stages:
            # That may have waited, and the write has no precondition. This read fails rather than wait again.
            again = publisher.read(once=True)
            self._check_no_obstacle(again, intent)
            if self._planned_branch(again) != head:
                raise Deferred("someone else keeps changing the agent")
        try:
            return publisher.send(revision)
        except PartlyWritten:
            self._tested = None
            raise

    def _planned_branch(self, agent: RemoteAgent) -> Head:
        """Return the agent's head. Raise Blocked unless it is on the branch, and has the parts, that the plan saw."""
        action, head = self._action, agent.head
        if head is None or agent.branch_id != action.agent.branch_id:
            raise (
                Blocked(agent.obstacle)
                if agent.obstacle
                else changed_since_the_plan("moved its calls to another branch")
            )
        if not (action.edits.keys() <= head.tool_refs.keys() and action.prompts.keys() <= head.prompts.keys()):
            raise Blocked("its playbooks changed since the plan; plan again")
        return head

    def _check_nothing_is_lost(self, head: Head, intent: Head) -> None:
        """Raise Blocked if the write would replace a prompt, a setting or an inline tool that the plan did not see."""
        planned = self._action.head.prompts
        if unseen := [path for path, text in self._replaced(head).items() if not same_prompt(text, planned[path])]:
            raise changed_since_the_plan(f"changed its {some(unseen)}")
        seen: dict[FieldPath, list[Any]] = defaultdict(list)  # entries of a list may share a name, and so a path
        for each in self._differences(self._action.head.settings):
            seen[each.path].append(each.before)
        if unseen := [dotted(path) for path, old, _ in self._differences(head.settings) if old not in seen[path]]:
            raise changed_since_the_plan(f"changed its {some(unseen)}")
        for name, tools in self._action.inline.items():
            if changed := {tool.name for tool in tools} & {tool.name for tool in intent.replaceable[name]}:
                raise changed_since_the_plan(f"changed its inline tool {some(sorted(changed))}")

    def _replaced(self, head: Head) -> dict[str, str]:
        new = self._action.prompts
        return {path: head.prompts[path] for path in new if not same_prompt(head.prompts[path], new[path])}

    def _check_what_callers_meet(self, head: Head, intent: Head) -> None:
        """Raise Blocked if the agent has changed, so that the write would leave it broken or not as declared."""
        action = self._action
        if head == action.head:
            return
        if found := fresh_breaks(action, head, list(self._run.actions.values()), self._run.toolbox):
            raise Blocked(f"someone changed it since the plan, and {found[0].told_of(action.name)}; plan again")
        # A new prompt was written for the tools that the plan left attached, and one may replace an inline tool.
        planned = edited(action.head.tool_refs, action.edits, self._run.created)
        if (action.prompts or action.inline) and any({*planned[n]} - {*intent.tool_refs.get(n, ())} for n in planned):
            raise changed_since_the_plan("detached one of its tools")
        for path in action.manifest.prompts.keys() - action.prompts.keys():
            if not same_prompt(head.prompts.get(path, ""), action.head.prompts[path]):
                raise changed_since_the_plan(f"changed its {path}")

    def _check_no_obstacle(self, agent: RemoteAgent, intent: Head) -> None:
        if reason := obstacle_to(self._action, agent, intent):
            raise Blocked(reason)

    def _owns(self, draft: Draft) -> bool:
        return draft.own and holds_only_ours(draft, self._action)

    def _back_up(self, head: Head, intent: Head) -> None:
        action, backups, row = self._action, self._run.backups, self._action.agent.row
        # From the plan's head, since an earlier attempt may have written some of them.
        changed = self._differences(action.head.settings)
        # Someone may have edited even a new agent by now, and its values do not show whether they are defaults.
        if action.settings and any(action.verb != "create" or not is_blank(each.before) for each in changed):
            shape, live = action.settings.shape, action.head.settings
            old = shape.part_of(live, [shape.missing_part(live, each.path) for each in changed])
            backups.save_settings(row, action.settings.directory.with_names(old))
        prompts = {path: text for path, text in self._replaced(head).items() if text}
        # An old prompt is put back with the tools that it had. A write that only attaches loses nothing.
        detaches = any(set(held) - set(intent.tool_refs[name]) for name, held in head.tool_refs.items())
        if detaches or (prompts and not same_lists(head.tool_refs, intent.tool_refs)):
            backups.save_references(row, self._run.reference_names.saved(head, action))
        for path, text in prompts.items():
            backups.save_prompt(row, path, text)
        for name, tools in action.inline.items():
            for tool in tools:
                backups.save_inline(row, name, tool)

    def _confirm(self) -> None:
        attached = {each.id or self._run.created[each.key] for each in self._action.attachments}
        if missing := self._run.account.listings["tool"].missing(attached):
            raise PlatformError(f"{some(missing)} was deleted since the plan; run again")
        self._run.source.confirm()
