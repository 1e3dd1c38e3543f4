"""Checks a Kore.ai project against what toolsync assumes of it."""

import secrets
from contextlib import closing, suppress

from controller.http.api import Connection
from controller.http.pacing import Clock, Retries, until_sent
from controller.model.errors import Interrupted, Unavailable, count
from controller.model.public import Diagnosis
from controller.model.values import same
from controller.platforms.doctor import FAILURES, NEEDS_WRITE, Checklist, Question, public_cause
from controller.platforms.kore.client import TOKEN_VARIABLE, Deleter, KoreClient
from controller.platforms.kore.code_tool import KORE_CODE_TOOL
from controller.platforms.kore.operations import UNREADABLE, ImportFailed, Operations, read_export
from controller.platforms.kore.tool_file import path_of, write_tool

_QUESTIONS = {
    "archive": Question("no export was read", {"flat": "files at the top", "wrapped": "files in one folder"}),
    "tools_alone": Question(
        NEEDS_WRITE, {"accepted": "an import may hold tool files alone", "refused": "toolsync cannot write here"}
    ),
    "merge": Question(
        NEEDS_WRITE,
        {
            "replaces": "a removed property goes",
            "keeps_properties": "a removed property stays; toolsync then fails by name",
        },
    ),
}


def examine(connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
    with closing(KoreClient(connection, account_id)) as client:
        return _examine(client.operations, client.deleter, connection.clock, write=write)


def _examine(operations: Operations, deleter: Deleter | None, clock: Clock, *, write: bool) -> Diagnosis:
    checklist = Checklist(clock, _QUESTIONS, write=write)
    leftover = None
    with suppress(Interrupted):
        _read(operations, deleter, checklist)
        if write and deleter and checklist.passed("export") and checklist.passed("tool list"):
            name = f"toolsync_doctor_{secrets.token_hex(6)}"
            try:
                _experiment(operations, name, checklist, clock)
            finally:
                leftover = None if _removed(deleter, name, clock, checklist) else name
        elif write:
            checklist.note("import", "skipped", "nothing was written, because it could not have been removed again")
    return Diagnosis(checklist.checks, checklist.readings, leftover, interrupted=clock.stop.is_set())


def _read(operations: Operations, deleter: Deleter | None, checklist: Checklist) -> None:
    with checklist.checking("export"):
        export = read_export(operations.export())
        checklist.note("export", "ok", f"{count(len(export.tools), 'tool')} and {count(len(export.agents), 'agent')}")
        if operations.warnings:
            checklist.note("export warnings", "warning", f"{len(operations.warnings):,}; `toolsync plan` shows them")
        checklist.settle("archive", "wrapped" if export.wrapped else "flat")
        types = [tool.type for tool in export.tools.values()]
        detail = f"{count(types.count('code_tool'), 'code tool')}, {types.count(UNREADABLE)} unreadable"
        checklist.note("tool files", "warning" if UNREADABLE in types else "ok", detail)
    with checklist.checking("tool list"):
        if deleter:
            checklist.note("tool list", "ok", f"the user's token sees {count(len(deleter.ids()), 'tool')}")
        else:
            checklist.note("tool list", "skipped", f"{TOKEN_VARIABLE} is not set, so deletes are blocked")


def _experiment(operations: Operations, name: str, checklist: Checklist, clock: Clock) -> None:
    def round_trip(definition: dict[str, object]) -> dict[str, object]:
        until_sent(lambda: operations.import_files({path_of(name): write_tool(definition)}, ()), clock)
        return read_export(operations.export()).tools[name].definition

    # No public export shows Python, a default or a blank line in code, so the tool has all three.
    bare = {"type": "code_tool", "name": name, "description": 'A "throwaway".', "language": "python"}
    full: dict[str, object] = {
        **bare,
        "code": "x = 1\n\nreturn x",
        "parameters": [{"name": "n", "type": "number", "default": 1}],
    }
    with checklist.checking("import"):
        try:
            stored = round_trip({**full, "side_effects": False})
        except ImportFailed:
            checklist.settle("tools_alone", "refused")
            raise
        checklist.settle("tools_alone", "accepted")
        whole = same(*map(KORE_CODE_TOOL.canonical, (stored, full)))
        checklist.note("import", "ok" if whole else "failed", f"the tool read back {'whole' if whole else 'changed'}")
        if "side_effects" in stored:
            checklist.settle("merge", "keeps_properties" if "side_effects" in round_trip(full) else "replaces")


def _removed(deleter: Deleter, name: str, clock: Clock, checklist: Checklist) -> bool:
    # A request to stop must not stop the clean-up.
    stopping = clock.stop.is_set()
    clock.stop.clear()
    try:
        if stopping:
            clock.sleep(5)
        retries = Retries(clock)
        while name in deleter.ids():
            try:
                deleter.delete(name)
                break
            except Unavailable as error:
                retries.wait(error)
    except (*FAILURES, Interrupted) as error:
        checklist.note("clean-up", "failed", public_cause(error))
        return False
    finally:
        if stopping:
            clock.stop.set()
    checklist.note("clean-up", "ok", "no throwaway tool is left")
    return True
