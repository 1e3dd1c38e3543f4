"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one.

Imported tool files go through a strict checker, and one bad file fails the whole import. A line that begins with `#` is
a comment anywhere but inside a `|` block. Only the layer `core` exists, and an export that names it is refused once
there is a workflow, SearchAI or table tool. The last 64 operations are remembered, in memory only.

These guesses have no switch: `deleteUnmatched: true`, `replace` and a missing `conflictStrategy` each delete the tools
and agents that the import lacks; a delete with `force` gets 400. Error codes, the fields of `applied` and the content
of `abl.lock` are made up.
"""

from typing import Literal

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Readings:
    # `refused`: an import of tool files alone ends `failed`, behind HTTP 200.
    tools_alone: Literal["accepted", "refused"] = "accepted"
    # `replaces` a tool's file. `keeps_properties`: top-level properties that the new file lacks stay.
    merge: Literal["replaces", "keeps_properties"] = "replaces"
    # `wrapped`: everything is in one folder.
    archive: Literal["flat", "wrapped"] = "flat"
    # `same_origin`: needs the key. `other_origin`: a signed URL, with `127.0.0.1` and `localhost` swapped.
    download: Literal["same_origin", "other_origin"] = "same_origin"
    # `kept`: an export gives back a tool file's comment lines. `dropped`: an export leaves them out.
    comments: Literal["kept", "dropped"] = "kept"


READINGS = choices(Readings)
