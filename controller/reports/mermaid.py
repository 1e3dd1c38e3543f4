"""A small picture of the changed tools and the agents that they reach."""

import re

from controller.model.public import PublicPlan
from controller.model.wording import count
from controller.reports.markup import fenced

_MOST_TOOLS = 12
_MOST_AGENTS = 12
_LONGEST_LABEL = 40
_COLOURS = {"create": "#1a7f37", "update": "#9a6700", "delete": "#cf222e"}


def reach_picture(plan: PublicPlan) -> str:
    reaching = [action for action in plan.actions if action.kind == "tool" and action.agents]
    if not reaching:
        return ""
    tools = sorted(reaching, key=lambda action: (action.verb != "delete", -len(action.agents)))[:_MOST_TOOLS]
    names = list(dict.fromkeys(name for action in tools for name in action.agents))[:_MOST_AGENTS]
    agents = {name: f"a{number}" for number, name in enumerate(names)}
    lines = ["flowchart LR", *(f'  {node}(["{_label(name)}"])' for name, node in agents.items())]
    for number, action in enumerate(tools):
        lines.append(f'  t{number}["{_label(f"{action.verb} {action.name}")}"]')
        lines.append(f"  style t{number} stroke:{_COLOURS[action.verb]},stroke-width:2px")
        arrow = "-.->" if action.verb == "delete" else "-->"
        lines += [f"  t{number} {arrow} {agents[name]}" for name in dict.fromkeys(action.agents) if name in agents]
    left_out = {
        "tool": len(reaching) - len(tools),
        "agent": len({name for action in reaching for name in action.agents}) - len(agents),
    }
    cut = " and ".join(count(number, noun) for noun, number in left_out.items() if number)
    return fenced("mermaid", lines) + (f"\n\n*Cut from the picture: {cut}.*" if cut else "")


def _label(text: str) -> str:
    """Mermaid reads Markdown, HTML and its own directives in a label, so all but words goes in as character codes."""
    shown = "".join(each if each.isprintable() else "?" for each in text[:_LONGEST_LABEL])
    shown += "…" if len(text) > _LONGEST_LABEL else ""
    return re.sub(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", shown) or "unnamed"
