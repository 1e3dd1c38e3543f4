"""The daemon's page, which answers whether the platform holds what Git says, and if not, what to do."""

import secrets
import shlex
import zlib
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from controller.daemon.cards import Card, card_of, state_of
from controller.daemon.clues import Clues
from controller.daemon.passes import PassRecord, by_urgency
from controller.daemon.remedies import Decision, decisions, steps, with_variables
from controller.daemon.status import StatusBoard
from controller.model.desired import shell_name
from controller.model.errors import count, some
from controller.model.frozen import frozen
from controller.model.public import Holding, PublicAction
from controller.planning.origin import HOLD_ADVICE
from controller.reports.escaping import visible
from controller.reports.phrases import notes

_DIFF_CHARACTERS = 20_000
_CAUSES = {
    "Unavailable": ("The platform cannot be reached", "Check the platform's status and this machine's network."),
    "Unauthorized": ("The platform refuses the key", "Give the daemon a valid key, and restart it."),
    "InvalidInput": ("A manifest needs mending", "Mend the files named here; `toolsync validate` checks them."),
    "SourceError": ("The source cannot be read", "Check the repository, and the daemon's access to it."),
}


@frozen()
class Verdict:
    tone: str  # good, warn, bad or unknown
    label: str  # for the tab's title
    headline: str
    advice: str = ""
    cause: str | None = None


@frozen()
class Row:
    holding: Holding
    status: str
    state: str
    related: str


class Page:
    def __init__(self, board: StatusBoard) -> None:
        self._board = board
        self._process = secrets.token_hex(4)  # a restarted daemon counts its passes anew
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        self._templates = jinja2.Environment(
            loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown
        )
        self._templates.filters.update(prose=_prose, count=count, some=some, shell_name=shell_name)

    def render(self, nonce: str, since: str | None, wanted: str = "") -> str:
        """Return the whole page, or for a page that shows the revision `since`, the parts that may have changed.

        `wanted` filters the history, of which the page holds only a part. The browser filters the rest.
        """
        board, wanted = self._board, wanted.strip().lower()
        status, activity, now, deployed = board.status, board.activity, datetime.now(UTC), board.record()
        state = f"{self._process}-{status.passes}"
        shown = repr((wanted, deployed[0].entry if deployed else None, len(deployed)))
        revision = f"{state}.{zlib.crc32(ascii(shown).encode())}"
        changed = (since or "").partition(".")[0] != state
        record = status.last_planned if changed else None
        live = board.live(deployed)
        return self._templates.get_template("page.html").render(
            nonce=nonce,
            whole=since is None,
            changed=changed,
            revision=revision,
            now=now,
            status=status,
            activity=activity,
            overdue=bool(activity and activity.is_overdue(now)),
            verdict=_verdict(status.last, status.mode),
            live=live,
            mixed=bool(live and deployed and deployed[0].deployment.time > live.time),
            write=deployed[0].deployment if deployed else None,
            history=board.history(deployed, wanted) if since != revision else None,
            wanted=wanted,
            clues=status.last_planned.clues if status.last_planned else Clues(),
            cards=cards_of(record) if record else [],
            rows=_rows(record) if record else {},
            notes=notes(replace(record.plan, note=None)) if record and record.plan else [],
        )


def cards_of(record: PassRecord) -> list[Card]:
    def card(decision: Decision) -> Card:
        action, rename, commands = decision.action, decision.rename, tuple(steps(decision, record))
        # A held edit's reason ends with the same two commands.
        if len(commands) == 2 and action.reason:
            action = replace(action, reason=action.reason.partition(HOLD_ADVICE)[0])
        made = replace(card_of(action, _DIFF_CHARACTERS, uncommitted=bool(record.uncommitted)), steps=commands)
        if rename is None:
            return made
        remark = f"{'' if rename.certain else 'it may have been '}renamed to {rename.new} in the console"
        is_said = (made.action.reason or "").endswith("in the console")
        made = replace(made, action=replace(made.action, reason=None)) if is_said else made
        return replace(made, state="renamed" if rename.certain else "renamed?", remarks=(remark,))

    return list(map(card, decisions(record)))


def _verdict(record: PassRecord | None, mode: str) -> Verdict:
    if record is None:
        return Verdict("unknown", "Starting", "The first pass has not ended yet")
    if record.plan is None:
        headline, advice = _CAUSES.get(record.error_kind or "", ("The last pass failed", ""))
        return Verdict("bad", "Failing", headline, advice, record.error)
    name = record.plan.environment
    source = "Git" if record.commit and not record.uncommitted else "the directory"
    left = count(len(decisions(record)), "change")
    differs = f"{name} differs from {source}: {left}"
    if record.result == "failed":
        first = by_urgency(record.plan.actions)[0]
        cause = f"{first.kind} {first.name}: {first.reason}"
        return Verdict("bad", "Failing", f"{differs} could not be made", "Each one's reason is below.", cause)
    if record.result == "blocked":
        advice = "" if record.suspended else "A guard holds them until you decide. Each one below says how."
        return Verdict("warn", "Blocked", f"{differs} waiting", advice)
    if record.result == "drifted":
        command = f"`toolsync apply --env {shlex.quote(name)}`"
        advice = f"In {mode} mode the daemon writes nothing. Decide on each change below, or make all with {command}."
        return Verdict("warn", "Out of sync", f"{differs} waiting", advice)
    if record.uncommitted:
        return Verdict("warn", "Uncommitted changes", f"{name} matches the directory, which has uncommitted changes")
    return Verdict("good", "In sync", f"{name} is in sync with {source}")


def _rows(record: PassRecord) -> dict[str, list[Row]]:
    """Return the rows of each kind, with those that need attention first."""
    actions = by_urgency(record.plan.actions if record.plan else ())
    renamed = {("tool", name) for each in record.clues.renames if each.certain for name in (each.old, each.new)}
    # A copy has a card of its own, and says nothing about the tool that stays.
    gravest = {(each.kind, each.name): each for each in reversed(actions) if not each.duplicate}
    rows: dict[str, list[Row]] = defaultdict(list)
    for holding in sorted(record.inventory, key=lambda each: (each.kind, each.name) not in gravest):
        action = gravest.get((holding.kind, holding.name))
        status, state = ("external", "managed elsewhere") if holding.type == "external" else ("in_sync", "in sync")
        if action:
            status, state = action.status, "renamed" if (action.kind, action.name) in renamed else state_of(action)
        rows[holding.kind].append(Row(holding, status, state, _related(holding, action, record)))
    return rows


def _related(holding: Holding, action: PublicAction | None, record: PassRecord) -> str:
    if holding.kind != "tool":
        return ", ".join(holding.related)
    reached = {*holding.related, *(action.agents if action else ())} - set(holding.awaited)
    names = ", ".join([*sorted(reached), *(f"{name} (not yet attached)" for name in holding.awaited)])
    if record.unread_agents:
        return "; ".join(filter(None, [names, f"{count(record.unread_agents, 'agent')} not read"]))
    return names or ("no agent" if record.unread_agents == 0 else "agents not read")


def _shown(value: object) -> object:
    """Spell out the invisible characters in users' text, which could hide or reorder what stands next to them."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return "\n".join("\t".join(map(visible, line.split("\t"))) for line in value.split("\n"))
    return value


@jinja2.pass_context
def _prose(context: jinja2.runtime.Context, text: str) -> Markup:
    """Return a message as HTML, with what stands between backticks as code."""
    pieces = enumerate(text.split("`"))
    parts = [escape(_shown(with_variables(part, context["clues"]) if index % 2 else part)) for index, part in pieces]
    if len(parts) % 2 == 0:
        parts[-2:] = [Markup("`").join(parts[-2:])]
    return Markup().join(Markup("<code>%s</code>") % part if index % 2 else part for index, part in enumerate(parts))
