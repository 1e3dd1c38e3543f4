"""The prompts of histories. Their sentences have a fixed form, so the oracle knows exactly what each one names."""

import re
from functools import lru_cache

# What a tool can offer to a prompt: two parameters, a value of the enum `speed`, and the variable that it sets.
PARAMETERS, VALUE, VARIABLE = ("date", "city"), "express", "status"
USABLE = (*PARAMETERS, VALUE, VARIABLE)


def prompt_text(opening, uses):
    """`uses` gives, by a tool's name, what the prompt uses of it. The last space is there for a platform to trim."""
    lines = [opening]
    for name, words in sorted(uses.items()):
        lines.append(f"Call `{name}` if asked.")
        lines += [f"Read out {{{{{w}}}}}." if w == VARIABLE else f"Give `{name}` the {w}." for w in sorted(words)]
    return "\n".join(lines) + " "


def typed_text(serial, offers):
    """A person's prompt uses all that the tools offer. It is like no other, and like none that Git declares."""
    return prompt_text(f"Edit {serial}.", {offer.name: offer.words | offer.sets for offer in offers})


def is_typed(text):
    return text.startswith("Edit ")


def same_text(left, right):
    return left.strip() == right.strip()


@lru_cache(1024)
def named_in(text):
    """Return the tools that a prompt names, each tool with a parameter or a value, and the variables."""
    patterns = (r"Call `(\w+)`", r"Give `(\w+)` the (\w+)", r"\{\{(\w+)\}\}")
    return tuple(frozenset(re.findall(pattern, text)) for pattern in patterns)
