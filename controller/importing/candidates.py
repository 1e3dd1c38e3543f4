"""What each format yields to `toolsync import`: a tool that can be written, or the reason why it cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Candidate:
    """One tool of a foreign file.

    `fields` are a manifest's keys without `name`. Their text is literal: the writer escapes `${x}`, and turns any
    credential that is left in a header, a URL or a body into a variable.
    """

    name: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    lost: Sequence[str] = ()  # phrases for the user, each about something that the manifest does not carry over
    secrets: Sequence[str] = ()  # the names that `auth` refers to
    reason: str | None = None  # why it cannot be imported, with the remedy
    optional_inputs: Sequence[str] = ()  # those of an operation that are not sent
    warnings: Sequence[str] = ()
