"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one."""

from typing import Literal

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Readings:
    tools_alone: Literal["accepted", "refused"] = "accepted"
    merge: Literal["replaces", "keeps_properties"] = "replaces"
    archive: Literal["flat", "wrapped"] = "flat"
    download: Literal["same_origin", "other_origin"] = "same_origin"
    comments: Literal["kept", "dropped"] = "kept"


READINGS = choices(Readings)
