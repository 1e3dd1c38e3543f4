"""A saved plan is the JSON plan. Only its environment and digest are read back: `apply` always plans afresh."""

import json
from dataclasses import dataclass
from pathlib import Path

from controller.model.errors import SetupError
from controller.model.public import PublicPlan
from controller.reports.json_plan import FORMAT_VERSION, plan_document, to_json


@dataclass(frozen=True)
class SavedPlan:
    environment: str
    digest: str


def save_plan(path: Path, plan: PublicPlan) -> None:
    if str(path) == "-":
        raise SetupError("--out takes a file; for stdout, use --format json")
    try:
        path.write_text(f"{to_json(plan_document(plan))}\n", encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write the plan to {path} ({error.strerror})") from None


def read_saved_plan(path: Path) -> SavedPlan:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise SetupError(f"cannot read the plan {path} ({error.strerror})") from None
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SetupError(f"a newer toolsync saved {path}; upgrade, or plan again")
        case {"version": 1, "environment": str(environment), "digest": str(digest)}:
            return SavedPlan(environment, digest)
    raise SetupError(f"{path} is not a saved plan; make one with `toolsync plan --out plan.json`")
