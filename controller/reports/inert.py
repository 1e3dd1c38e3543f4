"""Keeps text from manifests and platforms from acting on a terminal or on a CI runner that reads the log."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub takes "::name" at the start of a line, and "##[name]" anywhere. Azure takes "##vso[".
_RUNNER_COMMAND = re.compile(r"^(\s*):(?=:)|(#)(?=#(?:vso)?\[)|(:)(?=:[a-z-]+(?:::| \w+=))")


def inert(text: str) -> str:
    """One line, with control characters spelt out."""
    visible = _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _RUNNER_COMMAND.sub(lambda match: f"{match[0]}\\", visible)
