"""The record of deploys: one masked JSON file for each apply that wrote something. No plan ever reads it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from controller.model.errors import ToolsyncError
from controller.model.numerals import json_text, number
from controller.model.plan import Plan
from controller.model.public import Advice, PublicChange
from controller.model.views import Authorship, Deployment
from controller.planning.public import recorded_actions
from controller.reconcile.run import Run
from controller.reconcile.workspace import Workspace
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.sources.commit import Commit, Lineage, Objects

_FOLDER = "history"
_VERSION = 1
# For each environment.
_MOST_ENTRIES = 1000
_MOST_BYTES = 64 << 20
_MOST_BYTES_OF_VALUES = 16 << 20  # in one entry


class Entry(NamedTuple):
    """One file of the record. It equals another only while the file is unchanged."""

    path: Path
    size: int
    modified: int

    def read(self) -> Deployment | None:
        """Return None if the file is torn, or is not of this format."""
        with suppress(OSError, ValueError, RecursionError):
            stored = json.loads(self.path.read_bytes(), parse_float=number)
            if isinstance(stored, dict) and stored.get("version") == _VERSION:
                (found,) = _adapter().validate_python([stored])
                changes = (change for action in found.actions for change in action.changes)
                return found if found.time.tzinfo and all(map(_fits_its_form, changes)) else None
        return None


def entries(workspace: Workspace, environment: str | None) -> list[Entry]:
    """Return the entries of one environment, or of all, newest first."""
    found = []
    for path in (workspace.root / _FOLDER).glob("*/[0-9]*Z.json"):
        # An apply may remove an entry meanwhile.
        with suppress(OSError):
            if environment in (None, path.parent.name) and path.is_file() and not path.is_symlink():
                facts = path.stat()
                if facts.st_size <= _MOST_BYTES:
                    found.append(Entry(path, facts.st_size, facts.st_mtime_ns))
    return sorted(found, key=lambda entry: entry.path.name, reverse=True)


class Recorder:
    """Keeps one apply's entry. It is written before the first write too, so that a killed run leaves the old values."""

    def __init__(self, workspace: Workspace, lineage: Lineage | None, uncommitted: Callable[[], Iterable[str]]) -> None:
        self._workspace, self._lineage, self._uncommitted = workspace, lineage, uncommitted
        self._deployment: Deployment | None = None

    def around(self, run: Run, execute: Callable[[], Plan]) -> Plan:
        """Return what `execute` does, with a warning if it could not be recorded."""
        _attempt(lambda: self._write(self._begun(run.plan)))
        result = None
        try:
            result = execute()
        finally:
            cause = _attempt(lambda: self._finish(run, finished=result is not None))
        if cause and run.wrote:
            warning = Advice("record-not-written", f"this deploy is missing from `toolsync history`: {cause}")
            return replace(result, warnings=(*result.warnings, warning))
        return result

    def _begun(self, plan: Plan) -> Deployment:
        if self._deployment is None:
            found = Deployment(datetime.now(UTC), plan.environment, recorded_actions(plan), left_out=plan.left_out)
            if lineage := self._lineage:
                found = replace(found, commit=lineage.tip, uncommitted=any(self._uncommitted()))
                with suppress(ToolsyncError), closing(Objects(lineage.git_dir)) as objects:
                    made = masked_authorship(Commit(objects, lineage.tip))
                    found = replace(found, subject=made.subject, author=made.author)
            self._deployment = found
        return self._deployment

    def _finish(self, run: Run, *, finished: bool) -> None:
        begun = self._begun(run.plan)
        if finished and not run.wrote:
            return self._path(begun).unlink(missing_ok=True)
        actions = recorded_actions(replace(run.plan, actions=tuple(run.actions.values())))
        done = any(action.status == "done" for action in actions)
        deployment = replace(begun, actions=actions, finished=finished, note=run.account.platform.write_note)
        path = self._write(deployment)
        older = [each for each in entries(self._workspace, begun.environment) if each.path != path]
        # A daemon that fails alike on every pass must not push the deploys out of the record.
        if not done and older and (last := older[0].read()) and _attempted(last) == _attempted(deployment):
            older.pop(0).path.unlink(missing_ok=True)
        room = _MOST_BYTES - path.stat().st_size
        for place, entry in enumerate(older, 2):
            room -= entry.size
            if room < 0 or place > _MOST_ENTRIES:
                entry.path.unlink(missing_ok=True)
        return None

    def _path(self, deployment: Deployment) -> Path:
        return self._workspace.folder(_FOLDER, deployment.environment) / f"{deployment.time:%Y%m%dT%H%M%S.%fZ}.json"

    def _write(self, deployment: Deployment) -> Path:
        path = self._path(deployment)
        # The apply holds its environment's lock, so one name serves every run.
        staged = path.with_name(".new")
        staged.unlink(missing_ok=True)
        with open(staged, "x", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_text(deployment))
        return staged.replace(path)


def masked_authorship(commit: Commit) -> Authorship:
    found = commit.authorship()
    return replace(found, subject=masked_prose(found.subject, credentials_in_prose(found.subject)))


def _attempt(step: Callable[[], object]) -> str | None:
    """Return why a step failed. No fault of the record may stop a deploy, or hide its result."""
    try:
        step()
    except OSError as error:
        return f"cannot write to {error.filename or 'the record'} ({error.strerror})"
    except Exception as error:
        return str(error) if isinstance(error, ToolsyncError) else f"unexpected {type(error).__name__}"
    return None


def _attempted(deployment: Deployment) -> object:
    return deployment.commit, [(each.kind, each.name, each.status, each.changes) for each in deployment.actions]


@cache
def _adapter() -> TypeAdapter[list[Deployment]]:
    # Only a list takes a configuration, which it hands down to the dataclasses in it.
    return TypeAdapter(list[Deployment], config=ConfigDict(alias_generator=to_camel))


def _text(deployment: Deployment) -> str:
    (stored,) = _adapter().dump_python([deployment], by_alias=True, warnings=False)
    stored |= {"version": _VERSION, "time": deployment.time.isoformat()}
    for action in _without_room(stored["actions"]):
        action["changes"], stored["cut"] = [], True
    return f"{json_text(stored, ensure_ascii=True)}\n"


def _without_room(actions: Iterable[dict[str, object]]) -> Iterator[dict[str, object]]:
    """Yield the actions whose values do not fit in an entry. Those that Git holds too give way first."""
    room = _MOST_BYTES_OF_VALUES
    for action in sorted(actions, key=lambda each: each["origin"] == "git"):
        if (size := len(json.dumps(action["changes"]))) > room:
            yield action
        else:
            room -= size


def _fits_its_form(change: PublicChange) -> bool:
    sides = (change.before, change.after)
    if change.form == "names":
        return all(isinstance(side, list) and all(isinstance(name, str) for name in side) for side in sides)
    return change.form != "prompt" or all(isinstance(side, str) for side in sides)
