"""Write an agent's file, and read what the platform needs from one."""

import re
from collections.abc import Iterable

_ENTRY_DETAILS = """\
    description: "Call this when the customer asks for it."
    hints:
      cacheable: false
      examples:
        - look_up(id: string) -> object
    on_result:
      set:
        last_result: result"""

_LATER_SECTIONS = """\
FLOW:
  steps:
    - greet
  greet:
    RESPOND: "How can I help?"

EXAMPLES: |
  not_a_tool(id: string) -> object
"""


def write_agent(name: str, signatures: Iterable[str]) -> str:
    sections = [f"AGENT: {name}", 'GOAL: "Help the customer."', "PERSONA: |\n  Brief and polite."]
    if entries := [f"  {signature}\n{_ENTRY_DETAILS}" for signature in signatures]:
        sections.append("TOOLS:\n" + "\n\n".join(entries))
    return "\n\n".join([*sections, _LATER_SECTIONS])


def agent_name(text: str) -> str | None:
    match = re.search(r"^AGENT: *(\S.*)", text, re.MULTILINE)
    return match[1].strip() if match else None


def tools_named(text: str) -> set[str]:
    names = set()
    inside = False
    for line in text.split("\n"):
        if line[:1].strip():
            inside = line.rstrip() == "TOOLS:"
        elif inside and (match := re.match(r"  (\w+)\(", line)):
            names.add(match[1])
    return names
