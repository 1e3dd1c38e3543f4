"""Keeps text from manifests and platforms from acting on a terminal or on a CI runner that reads the log."""

import re

# Invisible characters count too: a model reads what a reviewer cannot see. Joiners stay, as many scripts need them.
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
# GitHub takes "::name" at the start of a line, and "##[name]" anywhere. Azure takes "##vso[".
_RUNNER_COMMAND = re.compile(r"^(\s*):(?=:)|(#)(?=#(?:vso)?\[)|(:)(?=:[a-z-]+(?:::| \w+=))")


def visible(text: str) -> str:
    """One line, with control characters spelt out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """Visible, and no command to a CI runner either."""
    if text.isascii() and text.isprintable() and "::" not in text and "##" not in text:
        return text
    return _RUNNER_COMMAND.sub(lambda match: f"{match[0]}\\", visible(text))
