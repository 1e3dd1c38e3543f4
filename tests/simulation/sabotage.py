"""Each safety rule of the product, broken on purpose, with the promise that must then fail."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from unittest.mock import patch

from controller.planning.tools import Matching

from controller.planning import guards
from controller.planning.agents import holds_only_ours
from controller.platforms.atoms.configs import draft_body
from controller.reconcile.execute import Execution
from controller.reconcile.writes import Writer
from tests.simulation import verdicts

_ATOMS = "controller.platforms.atoms"
_ELEVENLABS = "controller.platforms.elevenlabs"
_PUBLISHER = f"{_ATOMS}.publishing.DraftPublisher"
_WRITER = "controller.reconcile.writes.Writer"
_deletes = Matching.deletes
_conclude = Execution._conclude
_retrying = Writer._retrying
_write_agent = Writer.write_agent
_guard_deletes = guards.guard_deletes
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


def _every_draft_is_a_leftover(verdict):
    return {
        f"{module}.is_leftover": _always(verdict)
        for module in ("controller.planning.agents", "controller.reconcile.writes")
    }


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


def _deletes_before_publishes(actions, observed, library):
    return [
        replace(action, needs=tuple(key for key in action.needs if not key.startswith("agent")))
        for action in _guard_deletes(actions, observed, library)
    ]


def _in_revisions_without(*parts):
    """Publish an agent that loses a tool once for each of these parts of its action, leaving that part out."""

    def write_agent(writer, action, *rest):
        revisions = [replace(action, **{part: {}}, declared_prompts=()) for part in parts]
        loses_a_tool = any(edit.detach for edit in action.edits.values())
        for each in revisions if loses_a_tool else [action]:
            _write_agent(writer, each, *rest)

    return {f"{_WRITER}.write_agent": write_agent}


def _retrying_unconfirmed(writer, attempt, attempts=5):
    with patch.object(writer._library, "doubt"):
        return _retrying(writer, attempt, attempts)


def _forced_delete(tools, tool):
    tools._api.call("DELETE", f"/v1/convai/tools/{tool.id}?force=true", once=True, any_answer=True)


_UNCONFIRMED = {f"{_WRITER}._retrying": _retrying_unconfirmed}
_OLD_LISTING = {"controller.reconcile.writes._differs": _always(False)}
_IGNORING_PRUNE = {"controller.model.desired.Environment.prunes": _always(True)}
_FAILED_AS_DONE = {
    "controller.reconcile.execute.Execution._conclude": lambda self, action, _: _conclude(self, action, None)
}
_WAS_RENAMED = "controller.planning.tools._was_renamed"

SABOTAGES = {
    "no check for a foreign draft": Sabotage(verdicts.NO_LOST_EDIT, _every_draft_is_a_leftover(True)),
    "no diff before publishing": Sabotage(verdicts.NO_SILENT_PUBLISH, {f"{_PUBLISHER}._check_draft": _always(None)}),
    "no read-back": Sabotage(
        verdicts.NO_SILENT_PUBLISH, {f"{_PUBLISHER}._conclude": lambda publisher, *_: publisher._sent_on[2]}
    ),
    "discarding any draft": Sabotage(verdicts.NO_LOST_EDIT, {f"{_PUBLISHER}._abandon": _discard_unseen}),
    "no check that attached tools exist": Sabotage(
        verdicts.NO_DANGLING, {"controller.reconcile.account.RemoteLibrary.missing": _always([])}
    ),
    "resending a create unread": Sabotage(verdicts.NO_DUPLICATE, {f"{_WRITER}._written_since": _blind_to("create")}),
    "ignoring prune": Sabotage(verdicts.ONLY_DECLARED, _IGNORING_PRUNE),
    "ignoring keep": Sabotage(
        verdicts.ONLY_DECLARED, {"controller.planning.agents.AgentPlanner._is_kept": _always(False)}
    ),
    "dropping inline tools": Sabotage(verdicts.NO_LOST_EDIT, {f"{_ATOMS}.configs.draft_body": _without_inline_tools}),
    "counting a failed write as done": Sabotage(verdicts.HONEST_EXIT, _FAILED_AS_DONE),
    "planning past a publish under way": Sabotage(
        verdicts.HONEST_EXIT,
        {
            f"controller.{module}.is_being_published": _always(False)
            for module in ("planning.agents", "reconcile.observe")
        },
    ),
    "publishing over a covered edit": Sabotage(
        verdicts.NO_LOST_EDIT, {f"{_ATOMS}.agents.AgentReader._covers_an_edit": _always(False)}
    ),
    "writing a tool on an old listing": Sabotage(verdicts.NO_LOST_EDIT, _OLD_LISTING),
    "never taking up a leftover": Sabotage(verdicts.CONVERGES, _every_draft_is_a_leftover(False)),
    "no confirmation after a wait": Sabotage(verdicts.NO_LOST_EDIT, _UNCONFIRMED),
    "renaming in place under a prompt": Sabotage(
        verdicts.NO_BROKEN_PROMPT, {"controller.planning.staging._begun": lambda match, *_: match}
    ),
    "a delete that does not wait for the publish": Sabotage(
        verdicts.NO_BROKEN_PROMPT, {"controller.planning.guards.guard_deletes": _deletes_before_publishes}
    ),
    "the references in one revision, then the prompt": Sabotage(
        verdicts.NO_BROKEN_PROMPT, _in_revisions_without("prompts", "edits")
    ),
    "the prompt in one revision, then the references": Sabotage(
        verdicts.NO_BROKEN_PROMPT, _in_revisions_without("edits", "prompts")
    ),
    "leaving the prompt out": Sabotage(verdicts.NO_BROKEN_PROMPT, _in_revisions_without("prompts")),
    "taking any draft by the key's user for ours": Sabotage(
        verdicts.NO_LOST_EDIT,
        {
            f"controller.{module}.holds_only_ours": lambda draft, action: draft.own or holds_only_ours(draft, action)
            for module in ("planning.agents", "reconcile.writes")
        },
    ),
    "no confirmation after a wait, on Kore": Sabotage(verdicts.NO_LOST_EDIT, _UNCONFIRMED, "kore"),
    "writing a tool on an old listing, on Kore": Sabotage(verdicts.NO_LOST_EDIT, _OLD_LISTING, "kore"),
    "ignoring prune, on Kore": Sabotage(verdicts.ONLY_DECLARED, _IGNORING_PRUNE, "kore"),
    "counting a failed write as done, on Kore": Sabotage(verdicts.HONEST_EXIT, _FAILED_AS_DONE, "kore"),
    "the delete of a Kore rename does not wait for its create": Sabotage(
        verdicts.NO_LOST_TOOL, {"controller.planning.tools.Matching.deletes": _deletes_that_wait_for_nothing}, "kore"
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
    "ignoring a draft": Sabotage(
        verdicts.NO_UNSETTLED_WRITE, {f"{_ELEVENLABS}.agents.Draft": _always(None)}, "elevenlabs"
    ),
    "ignoring a split": Sabotage(
        verdicts.NO_UNSETTLED_WRITE, {f"{_ELEVENLABS}.agents._obstacle": _always(None)}, "elevenlabs"
    ),
}
