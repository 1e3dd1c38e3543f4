"""Each safety rule of the product, broken on purpose, with the promise that must then fail."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from unittest.mock import patch

from controller.model.errors import ToolsyncError, UnknownOutcome
from controller.planning import callers, guards, planner
from controller.planning.agents import holds_only_ours
from controller.planning.matching import Matching
from controller.platforms.atoms.configs import draft_body, settings_body
from controller.platforms.elevenlabs.agents import ElevenLabsAgents
from controller.reconcile.execute import Execution
from controller.reconcile.listings import Listing
from controller.reconcile.publishing import AgentWriter
from controller.reconcile.run import Run
from controller.reconcile.writes import Writer
from tests.simulation import verdicts

_ATOMS = "controller.platforms.atoms"
_ELEVENLABS = "controller.platforms.elevenlabs"
_PUBLISHER = f"{_ATOMS}.publishing.DraftPublisher"
_CALLERS = "controller.planning.callers"
_ROUTES = "controller.planning.routes"
_EXECUTION = "controller.reconcile.execute.Execution"
_WRITER = "controller.reconcile.publishing.AgentWriter"
_create_agent = ElevenLabsAgents.create
_write_agent = AgentWriter.write
_deletes = Matching.deletes
_conclude = Execution._conclude
_retrying = Run.retrying
_written_since = Writer._written_since


@dataclass(frozen=True)
class Sabotage:
    promise: str
    replacements: dict
    platform: str = "atoms"

    @contextmanager
    def applied(self):
        # The client loads lazily. Loaded under a patch, it would keep the replacement for good.
        import_module(f"controller.platforms.{self.platform}.client")
        with ExitStack() as stack:
            for target, replacement in self.replacements.items():
                stack.enter_context(patch(target, replacement))
            yield


def _always(value):
    return lambda *arguments, **options: value


def _no_draft_is_an_obstacle(publish, agent, intent):
    return agent.obstacle


def _every_draft_is_an_obstacle(publish, agent, intent):
    return agent.obstacle or (agent.draft and "someone has a draft")


def _for_planner_and_writer(name, replacement):
    return {f"controller.{module}.{name}": replacement for module in ("planning.agents", "reconcile.publishing")}


def _with_guard(old, new):
    """The planner holds its guards in lists, where a patch of their own module does not reach."""
    lists = {name: getattr(planner, name) for name in ("FIRM_GUARDS", "LIFTABLE_GUARDS", "ROUTE_GUARDS")}
    return {f"{planner.__name__}.{name}": [new if g is old else g for g in held] for name, held in lists.items()}


def _discard_unseen(publisher, branch, written, error):
    publisher._api.call("DELETE", f"{branch.path}/draft")
    raise error


def _blind_to(verb):
    return lambda writer, action, library: None if action.verb == verb else _written_since(writer, action, library)


def _without_inline_tools(config, lists, *, multi):
    body = draft_body(config, lists, multi=multi)
    body.get("singlePromptConfig", {}).pop("tools", None)
    return body


def _deletes_that_wait_for_nothing(matching, matches):
    return (replace(action, needs=()) for action in _deletes(matching, matches))


def _deletes_before_publishes(plan, situation):
    for action in guards.deletes_in_use(plan, situation):
        yield replace(action, needs=tuple(key for key in action.needs if not key.startswith("agent")))


def _in_revisions_without(*parts):
    """Publish an agent that loses a tool once for each of these parts of its action, leaving that part out."""

    def publish(execution, batch):
        (action,) = batch
        revisions = [replace(action, **{part: {}}) for part in parts]
        loses_a_tool = any(edit.detach for edit in action.edits.values())
        for each in revisions if loses_a_tool else [action]:
            AgentWriter(execution._run, each).write()

    return {f"{_EXECUTION}._publish": publish} | _UNCOMPARED


def _retrying_unconfirmed(run, attempt, attempts=5):
    with patch.object(Listing, "invalidate"):
        return _retrying(run, attempt, attempts)


def _forced_delete(tools, tool):
    tools._api.call("DELETE", f"/v1/convai/tools/{tool.id}?force=true", once=True, any_answer=True)


def _voice_alone(live, intent, blank):
    body = settings_body(live, intent, blank)
    return body | {key: {"voiceConfig": body[key]["voiceConfig"]} for key in body.keys() & {"synthesizer"}}


def _create_again(agents, name):
    try:
        return _create_agent(agents, name)
    except UnknownOutcome:
        return _create_agent(agents, name)


def _write_or_archive(writer):
    try:
        _write_agent(writer)
    except ToolsyncError:
        if agent_id := writer._run.created.get(writer._action.key):
            writer._publisher._api.call("DELETE", f"/agent/{agent_id}/archive")
        raise


_UNCONFIRMED = {"controller.reconcile.run.Run.retrying": _retrying_unconfirmed}
_UNCOMPARED = {f"{_WRITER}._check_what_callers_meet": _always(None)}
_OLD_LISTING = {"controller.reconcile.writes._differs": _always(False)}
_IGNORING_PRUNE = {"controller.model.environment.Environment.prunes": _always(True)}
_FAILED_AS_DONE = {f"{_EXECUTION}._conclude": lambda self, action, _: _conclude(self, action, None)}
_WAS_RENAMED = "controller.planning.matching._was_renamed"

SABOTAGES = {
    "no check for a foreign draft": Sabotage(
        verdicts.NO_LOST_EDIT, _for_planner_and_writer("obstacle_to", _no_draft_is_an_obstacle)
    ),
    "no diff before publishing": Sabotage(verdicts.NO_SILENT_PUBLISH, {f"{_PUBLISHER}._check_draft": _always(None)}),
    "no read-back": Sabotage(
        verdicts.NO_SILENT_PUBLISH, {f"{_PUBLISHER}._conclude": lambda publisher, *_: publisher._sent_on[2]}
    ),
    "discarding any draft": Sabotage(verdicts.NO_LOST_EDIT, {f"{_PUBLISHER}._abandon": _discard_unseen}),
    "no check that attached tools exist": Sabotage(
        verdicts.NO_DANGLING, {"controller.reconcile.listings.Listing.missing": _always([])}
    ),
    "resending a create unread": Sabotage(
        verdicts.NO_DUPLICATE, {"controller.reconcile.writes.Writer._written_since": _blind_to("create")}
    ),
    "ignoring prune": Sabotage(verdicts.ONLY_DECLARED, _IGNORING_PRUNE),
    "ignoring keep": Sabotage(
        verdicts.ONLY_DECLARED, {"controller.planning.agents.AgentPlanner._is_kept": _always(False)}
    ),
    "dropping inline tools": Sabotage(verdicts.NO_LOST_EDIT, {f"{_ATOMS}.configs.draft_body": _without_inline_tools}),
    "counting a failed write as done": Sabotage(verdicts.HONEST_EXIT, _FAILED_AS_DONE),
    "planning past a publish under way": Sabotage(
        verdicts.HONEST_EXIT, {"controller.model.observed.RemoteAgent.is_publishing": False}
    ),
    "publishing over a covered edit": Sabotage(
        verdicts.NO_LOST_EDIT, {f"{_ATOMS}.agents.AgentReader._covers_an_edit": _always(False)}
    ),
    "writing a tool on an old listing": Sabotage(verdicts.NO_LOST_EDIT, _OLD_LISTING),
    "never taking up a leftover": Sabotage(
        verdicts.CONVERGES, _for_planner_and_writer("obstacle_to", _every_draft_is_an_obstacle)
    ),
    "no confirmation after a wait": Sabotage(verdicts.NO_LOST_EDIT, _UNCONFIRMED),
    "renaming in place under a prompt": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {"controller.planning.staging._begun": lambda match, *_: match}
    ),
    "a delete that does not wait for the publish": Sabotage(
        verdicts.NO_BROKEN_ROUTE, _with_guard(guards.deletes_in_use, _deletes_before_publishes)
    ),
    "the references in one revision, then the prompt": Sabotage(
        verdicts.NO_BROKEN_ROUTE, _in_revisions_without("prompts", "edits")
    ),
    "the prompt in one revision, then the references": Sabotage(
        verdicts.NO_BROKEN_ROUTE, _in_revisions_without("edits", "prompts")
    ),
    "leaving the prompt out": Sabotage(verdicts.NO_BROKEN_ROUTE, _in_revisions_without("prompts")),
    "taking any draft by the key's user for ours": Sabotage(
        verdicts.NO_LOST_EDIT,
        _for_planner_and_writer("holds_only_ours", lambda draft, action: draft.own or holds_only_ours(draft, action)),
    ),
    "no comparison of routes": Sabotage(verdicts.NO_BROKEN_ROUTE, _with_guard(callers.broken_routes, _always(()))),
    "not comparing parameters": Sabotage(verdicts.NO_BROKEN_ROUTE, {f"{_ROUTES}._changed_tools": _always(())}),
    "not comparing variables": Sabotage(verdicts.NO_BROKEN_ROUTE, {f"{_ROUTES}._variable_breaks": _always(())}),
    "a prompt that goes without its blocked tool": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {"controller.planning.planner.paired": lambda plan, situation: plan}
    ),
    "taking away before the agent is written": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {f"{_CALLERS}._mended_by": _always(())}
    ),
    "giving after the agent is written": Sabotage(verdicts.NO_BROKEN_ROUTE, {f"{_CALLERS}._relies_on": _always(False)}),
    "tools that share a variable, in any order": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {f"{_CALLERS}._handovers": _always(())}, "elevenlabs"
    ),
    "no comparison with the agent as it is read for the write": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {"controller.reconcile.publishing.fresh_breaks": _always([])}
    ),
    "blocking every change of a parameter": Sabotage(
        verdicts.CONVERGES, {f"{_ROUTES}.Route.names_part": _always(True)}
    ),
    "exit 0 while an inline tool hides a declared one": Sabotage(
        verdicts.HONEST_EXIT, _with_guard(callers.hidden_tools, _always(()))
    ),
    "ignoring owns": Sabotage(verdicts.ONLY_DECLARED, {"controller.model.environment.Environment.owns": _always(True)}),
    "no confirmation after a wait, on Kore": Sabotage(verdicts.NO_LOST_EDIT, _UNCONFIRMED, "kore"),
    "writing a tool on an old listing, on Kore": Sabotage(verdicts.NO_LOST_EDIT, _OLD_LISTING, "kore"),
    "ignoring prune, on Kore": Sabotage(verdicts.ONLY_DECLARED, _IGNORING_PRUNE, "kore"),
    "counting a failed write as done, on Kore": Sabotage(verdicts.HONEST_EXIT, _FAILED_AS_DONE, "kore"),
    "the delete of a Kore rename does not wait for its create": Sabotage(
        verdicts.NO_LOST_TOOL, {"controller.planning.matching.Matching.deletes": _deletes_that_wait_for_nothing}, "kore"
    ),
    "a rename deletes any tool of the old name": Sabotage(
        verdicts.ONLY_DECLARED, {_WAS_RENAMED: _always(True)}, "kore"
    ),
    "a rename is not finished after a crash": Sabotage(
        verdicts.HONEST_EXIT, {_WAS_RENAMED: lambda old, match: match.winner is None}, "kore"
    ),
    "sending force with a delete": Sabotage(
        verdicts.ONLY_DECLARED, {f"{_ELEVENLABS}.client.ElevenLabsTools.delete": _forced_delete}, "elevenlabs"
    ),
    "comparing only the branch with the most traffic": Sabotage(
        verdicts.NO_BROKEN_ROUTE,
        {"controller.model.observed.RemoteAgent.heads": property(lambda agent: (agent.head,))},
        "elevenlabs",
    ),
    "not seeing that a variable is newly needed": Sabotage(
        verdicts.NO_BROKEN_ROUTE, {f"{_ELEVENLABS}.ElevenLabs.must_be_sent": _always(False)}, "elevenlabs"
    ),
    "ignoring a draft": Sabotage(
        verdicts.NO_UNSETTLED_WRITE, {f"{_ELEVENLABS}.agents.Draft": _always(None)}, "elevenlabs"
    ),
    "ignoring a split": Sabotage(
        verdicts.NO_UNSETTLED_WRITE, {f"{_ELEVENLABS}.agents._obstacle": _always(None)}, "elevenlabs"
    ),
    "publishing whatever settings a draft holds": Sabotage(
        verdicts.NO_DRAFT_SETTING,
        _for_planner_and_writer("obstacle_to", _no_draft_is_an_obstacle) | {f"{_PUBLISHER}._others": _always([])},
    ),
    "sending a part of a field that is replaced whole": Sabotage(
        verdicts.ONLY_DECLARED_SETTINGS, {f"{_ATOMS}.configs.settings_body": _voice_alone}
    ),
    "no backup of settings": Sabotage(verdicts.BACKED_UP, {f"{_WRITER}._back_up": _always(None)}),
    "writing over a setting that the plan did not see": Sabotage(
        verdicts.BACKED_UP, {f"{_WRITER}._check_nothing_is_lost": _always(None)}, "elevenlabs"
    ),
    "not reading settings back": Sabotage(verdicts.HONEST_EXIT, {f"{_WRITER}._unmet": _always([])}),
    "taking every setting for a commit's": Sabotage(
        verdicts.HELD, {"controller.planning.origin._was_set": _always(False)}, "elevenlabs"
    ),
    "taking every setting for a console edit": Sabotage(
        verdicts.CONVERGES, {"controller.planning.origin._was_set": _always(True)}, "elevenlabs"
    ),
    "resending the create of an agent": Sabotage(
        verdicts.ONE_AGENT, {f"{_ELEVENLABS}.agents.ElevenLabsAgents.create": _create_again}, "elevenlabs"
    ),
    "archiving a new agent that could not be filled": Sabotage(
        verdicts.NO_DELETED_AGENT, {f"{_WRITER}.write": _write_or_archive}
    ),
}
