"""What a pull comes to. Nothing in it but the files' content is private."""

from dataclasses import dataclass, field
from typing import Literal

from controller.model.public import PublicChange

# "left" is work that remains for the user; "skipped" needs none.
Verb = Literal["created", "updated", "left", "skipped"]


@dataclass(frozen=True, slots=True)
class Note:
    verb: Verb
    subject: str
    place: str = ""
    detail: str = ""
    changes: tuple[PublicChange, ...] = ()  # from the manifest's value to the platform's


@dataclass
class Outcome:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    unchanged: int = 0
