"""The one path by which an agent is written on any platform.

The client reads the agent and sends one write. Whether it may is decided here, between the two.
"""

from controller.model.desired import same_prompt
from controller.model.errors import Blocked, Deferred, PlatformError, SourceChanged, SourceError, UnexpectedAnswer, some
from controller.model.observed import Draft, Head, RemoteAgent, same_lists
from controller.model.plan import Publish
from controller.planning.agents import edited, holds_only_ours, obstacle_to, rewritten
from controller.planning.callers import fresh_breaks
from controller.planning.public import agent_credentials
from controller.platforms.client import Revision
from controller.reconcile.run import Run, changed_since_the_plan

_ATTEMPTS = 6


class AgentWriter:
    def __init__(self, run: Run, action: Publish) -> None:
        assert run.account.client.agents
        self._run = run
        self._action = action
        self._publisher = run.account.client.agents.publisher(action.agent.row)

    def write(self) -> None:
        live = self._run.retrying(self._attempt, _ATTEMPTS)
        if live.differences(self._intent(live)):
            raise UnexpectedAnswer("the platform accepted the write, but the agent does not show it")

    def _intent(self, head: Head) -> Head:
        return rewritten(head, self._action, self._run.created)

    def _attempt(self) -> Head:
        publisher, agent = self._publisher, self._publisher.read()
        head = self._planned_branch(agent)
        intent = self._intent(head)
        self._check_nothing_is_lost(head, intent)
        if not head.differences(intent):
            return head
        self._check_what_callers_meet(head, intent)
        self._check_no_obstacle(agent, intent)
        self._run.source.confirm()
        self._back_up(head, intent)
        hidden = agent_credentials(head, self._action.prompts.values())
        revision = Revision(intent, self._run.label, hidden, self._owns)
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
        return publisher.send(revision)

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
        """Raise Blocked if the write would replace a prompt or an inline tool that the plan did not see."""
        planned = self._action.head.prompts
        if unseen := [path for path, text in self._replaced(head).items() if not same_prompt(text, planned[path])]:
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
