"""Renders a plan as a pull request comment: the counts, then the most dangerous changes, then the folded diffs."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from controller.model.errors import count, some
from controller.model.public import Advice, PublicAction, PublicPlan
from controller.reports import phrases
from controller.reports.diffs import changes_url, diff_lines
from controller.reports.escaping import clipped, code, fenced, html_code, prose, safe_line
from controller.reports.grouping import Entry, entries

T = TypeVar("T")

# In bytes, which no way of counting characters exceeds. The rest of the 60,000 is for the notes on what was cut.
_ROOM = 58_000
_MOST_DIFF_LINES = 60
_LEAST_PROMPT_ROOM = 3_000
_LONGEST_LINE = 400
_LONGEST_URL = 4_000
_LONGEST_NAME = 100
_MOST_SHARING = 100

_MOST_TOOLS = 12
_MOST_AGENTS = 12
_LONGEST_LABEL = 40
_COLOURS = {"create": "#1a7f37", "update": "#9a6700", "delete": "#cf222e"}


def plan_markdown(plan: PublicPlan) -> str:
    held = [action for action in plan.actions if action.status in ("blocked", "failed", "skipped")]
    held.sort(key=lambda action: action.action != "delete")
    deletes = [action for action in plan.actions if action.action == "delete" and action.status in ("pending", "done")]
    diffs = [action for action in plan.actions if action.action != "delete" and (action.changes or not action.reason)]
    diffs.sort(key=lambda action: action.action == "create")

    page = _Page()
    page.add(f"### {prose(phrases.summary(plan).removesuffix('.'))}")
    footer = [prose(clipped(note, 600)) for note in phrases.notes(plan)] + [f"<sub>Digest `{plan.digest[:16]}`</sub>"]
    page.reserve(footer)
    # Each part has its share, so that a flood of one kind cannot push the deletes out.
    blocked_only = all(action.status == "blocked" for action in held)
    page.section("Blocked" if blocked_only else "Not done", "action", held, _item, share=0.3)
    page.section("Deletes", "delete", deletes, _item, share=0.6)
    page.section("Warnings", "warning", [each for each in plan.warnings if not each.accepted], _warning, share=0.4)
    page.add(reach_picture(plan))
    # Prompts and settings share most of what is left, so that one long diff cannot push the other changes out.
    shown = entries(diffs)
    prompt_room = max(_LEAST_PROMPT_ROOM, page.room * 3 // 4 // max(1, sum(_may_be_long(e.action) for e in shown)))
    page.section("Changes", "change", shown, lambda entry: _folded(entry, page, prompt_room), share=1)
    if page.was_cut:
        command = code(
            clipped(f"toolsync plan --env {plan.environment} {phrases.only_flags(plan.only)}".rstrip(), _LONGEST_LINE)
        )
        footer.insert(0, f"**This comment was cut to fit.** Run {command} to see the whole plan.")
    return "\n\n".join([*page.blocks, *footer])


class _Page:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.was_cut = False
        self.room = _ROOM

    def reserve(self, blocks: Sequence[str]) -> None:
        self.room -= sum(map(_size, blocks))

    def add(self, block: str) -> None:
        if _size(block) > self.room:
            self.was_cut = True
        elif block:
            self.reserve([block])
            self.blocks.append(block)

    def section(self, title: str, noun: str, items: Sequence[T], render: Callable[[T], str], *, share: float) -> None:
        if not items:
            return
        room = self.room * share
        shown: list[str] = []
        for item in items:
            text = render(item)
            room -= _size(text)
            if room < 0:
                break
            shown.append(text)
        self.reserve(shown)
        self.blocks += [f"#### {title} ({len(items):,})", *filter(None, ["\n".join(shown).strip()])]
        if len(shown) < len(items):
            self.was_cut = True
            self.blocks.append(f"*Cut: {count(len(items) - len(shown), f'more {noun}')}.*")


def _size(block: str) -> int:
    return len(block.encode()) + 2


def _name(name: str) -> str:
    return code(clipped(name, _LONGEST_NAME))


def _item(action: PublicAction) -> str:
    line = f"- **{action.action}** {action.kind} {_name(action.name)}"
    line += "".join(f" ({prose(clipped(remark, _LONGEST_NAME))})" for remark in phrases.remarks(action))
    if action.reason:
        status = "" if action.status == "blocked" else f" {action.status}"
        line += f"{status}: {prose(clipped(action.reason, 2 * _LONGEST_LINE))}"
    return line + (f" · reaches {_agents(action)}" if action.agents else "")


def _warning(warning: Advice) -> str:
    return f"- **{warning.code}**: {prose(clipped(warning.message, 2 * _LONGEST_LINE))}"


def _agents(action: PublicAction) -> str:
    return some([_name(name) for name in action.agents[:10]] + [""] * (len(action.agents) - 10), 10)


def _may_be_long(action: PublicAction) -> bool:
    return any(change.form in ("prompt", "setting") for change in action.changes)


def _fitted(lines: Sequence[str], room: int) -> list[str]:
    """Return the lines that fit. Removed ones get only a part of the room, so that a rewrite shows its new text."""
    sizes = [_size(safe_line(line.expandtabs(4))) for line in lines]
    rest = sum(size for line, size in zip(lines, sizes, strict=True) if not line.startswith("-"))
    room_for_removed = max(room // 3, room - rest)
    shown = []
    for line, size in zip(lines, sizes, strict=True):
        if line.startswith("-"):
            room_for_removed -= size
            if room_for_removed < 0:
                continue
        room -= size
        if room < 0:
            break
        shown.append(line)
    return shown


def _listed(names: Sequence[str], page: _Page) -> str:
    page.was_cut |= len(names) > _MOST_SHARING
    return some([_name(name) for name in names], _MOST_SHARING)


def _folded(entry: Entry, page: _Page, prompt_room: int) -> str:
    action = entry.action
    subject = f"{action.kind} {html_code(clipped(action.name, _LONGEST_NAME))}"
    heading = f"<b>{action.action}</b> " + (f"{count(len(entry.names), action.kind)} alike" if entry.names else subject)
    heading += f" ({phrases.PARTIAL})" if entry.partial else ""
    heading += "" if action.status == "pending" else f" ({action.status})"
    heading += f" · reaches {count(len(action.agents), 'agent')}" if action.agents else ""
    heading += " · <b>undoes a console edit</b>" if action.origin == "console" else ""
    urls = tuple(f"{sign} {each.path}: " for each in action.changes if changes_url(each) for sign in "-+")
    lines = [clipped(line, _LONGEST_URL if line.startswith(urls) else _LONGEST_LINE) for line in diff_lines(action)]
    shown = _fitted(lines, prompt_room) if _may_be_long(action) else lines[:_MOST_DIFF_LINES]
    if len(shown) < len(lines):
        page.was_cut = True
        lines = [*shown, f"# cut: {count(len(lines) - len(shown), 'more line')}"]
    body = [f"{action.kind.capitalize()}s: {_listed(entry.names, page)}."] if entry.names else []
    if action.agents:
        body.append(f"Reaches {_listed(action.agents, page) if entry.names else _agents(action)}.")
    body.append(fenced("diff", lines) if lines else "Its value is never shown.")
    return "\n\n".join([f"<details><summary>{heading}</summary>", *body, "</details>\n"])


def reach_picture(plan: PublicPlan) -> str:
    reaching = [action for action in plan.actions if action.kind == "tool" and action.agents]
    if not reaching:
        return ""
    tools = sorted(reaching, key=lambda action: (action.action != "delete", -len(action.agents)))[:_MOST_TOOLS]
    names = list(dict.fromkeys(name for action in tools for name in action.agents))[:_MOST_AGENTS]
    agents = {name: f"a{number}" for number, name in enumerate(names)}
    lines = ["flowchart LR", *(f'  {node}(["{_label(name)}"])' for name, node in agents.items())]
    for number, action in enumerate(tools):
        lines.append(f'  t{number}["{_label(f"{action.action} {action.name}")}"]')
        lines.append(f"  style t{number} stroke:{_COLOURS[action.action]},stroke-width:2px")
        arrow = "-.->" if action.action == "delete" else "-->"
        lines += [f"  t{number} {arrow} {agents[name]}" for name in dict.fromkeys(action.agents) if name in agents]
    left_out = {
        "tool": len(reaching) - len(tools),
        "agent": len({name for action in reaching for name in action.agents}) - len(agents),
    }
    cut = " and ".join(count(number, noun) for noun, number in left_out.items() if number)
    return fenced("mermaid", lines) + (f"\n\n*Cut from the picture: {cut}.*" if cut else "")


def _label(text: str) -> str:
    """Return text as a Mermaid label. Mermaid reads markup there, so everything but words becomes character codes."""
    shown = "".join(each if each.isprintable() else "?" for each in text[:_LONGEST_LABEL])
    shown += "…" if len(text) > _LONGEST_LABEL else ""
    return re.sub(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", shown) or "unnamed"
