"""The settings of agents that histories vary, and where a platform keeps each."""

from collections import namedtuple
from dataclasses import dataclass
from itertools import chain

from controller.model.links import Link
from tests.simulation.prompts import is_typed

# Two scalars, two collections, and a neighbour of the voice that no commit declares.
GREETING, VOICE, VARIABLES, NODES, STABILITY = "greeting", "voice", "variables", "nodes", "stability"
# What commits choose from. An empty value clears the setting. For NODES, a commit has the tools that it links.
VALUES = {
    GREETING: ("Hello.", "Welcome.", None, ""),
    VOICE: ("ada", "bea"),
    VARIABLES: ({"team": "a"}, {"team": "b", "tier": "gold"}, {"tier": "gold"}, {}, None),
}
OUR_NODE = "look_up"
# The agent that no account has at the start.
NEW_AGENT = "Returns"
# What people do to each setting, or beside it.
EDITS_OF = {
    GREETING: (GREETING, "no_greeting"),
    VOICE: (VOICE, STABILITY),
    VARIABLES: ("new_variable", "team", "no_team"),
}
EDITS = tuple(chain(*EDITS_OF.values()))

# `entry` is empty for a scalar.
Key = namedtuple("Key", "setting entry", defaults=[""])
Node = namedtuple("Node", "text tools")


@dataclass(frozen=True)
class Layout:
    """By setting, its dotted path in the vendor's body, and the value that it has until someone writes one."""

    paths: dict
    defaults: dict

    def body(self, values):
        body = {}
        for setting, value in values.items():
            *above, last = self.paths[setting].split(".")
            holder = body
            for step in above:
                holder = holder.setdefault(step, {})
            holder[last] = value
        return body

    def block(self, declared):
        """Return what a manifest holds."""
        if NODES not in declared:
            return self.body(declared)
        tools = [{"tool_id": Link("tool", name)} for name in declared[NODES]]
        return self.body(declared | {NODES: {OUR_NODE: {"type": "tool", "tools": tools}} if tools else {}})

    def edit(self, what, serial):
        """Return a person's change. A value that they type is like no other."""
        typed = f"Edit {serial}."
        others = {
            STABILITY: {STABILITY: serial / 1000},
            "new_variable": {VARIABLES: {f"note_{serial}": typed}},
            "team": {VARIABLES: {"team": typed}},
            "no_team": {VARIABLES: {"team": None}},
            "no_greeting": {GREETING: ""},
        }
        return self.body(others.get(what, {what: typed}))

    def read(self, body):
        """Return each value by its `Key`, without those that are empty or the default."""
        values = {}
        for setting, path in self.paths.items():
            value = body
            for step in path.split("."):
                value = (value or {}).get(step)
            if setting == NODES:
                value = {key: _node(node) for key, node in (value or {}).items() if node}
            if value != self.defaults.get(setting):
                values[setting] = value
        return by_key(values)


def _node(node):
    tools = [each["tool_id"] for each in node.get("tools", ())] + node.get("additional_tool_ids", [])
    return Node(node.get("additional_prompt", ""), tools)


def by_key(values):
    entries = {setting: value if isinstance(value, dict) else {"": value} for setting, value in values.items()}
    return {Key(setting, entry): value for setting, held in entries.items() for entry, value in held.items() if value}


def changed(old, new):
    return sorted(key for key in old | new if old.get(key) != new.get(key))


def unmet(declared, values):
    """Return the keys at which the values are not as declared. Which tools a node links is left to the caller."""
    wanted = by_key({setting: value for setting, value in declared.items() if setting != NODES})
    ours = Key(NODES, OUR_NODE)
    if declared.get(NODES):
        wanted[ours] = values.get(ours, Node("", []))
    return [key for key in changed(wanted, values) if key.setting in declared]


def is_a_persons(value):
    text = value.text if isinstance(value, Node) else value
    return isinstance(text, str) and is_typed(text)
