"""Checks a Kore.ai project against what toolsync assumes of it."""

import secrets
from contextlib import suppress

from controller.model.diagnosis import Diagnosis
from controller.model.errors import Interrupted, PlatformError, Unavailable
from controller.model.wording import count
from controller.planning.compare import canonical, same
from controller.targets.clock import Clock
from controller.targets.failures import public_cause
from controller.targets.findings import FAILURES, NEEDS_WRITE, Findings, Question
from controller.targets.kore.archive import UNREADABLE, read_export
from controller.targets.kore.deleting import TOKEN_VARIABLE, Deleter
from controller.targets.kore.operations import Operations
from controller.targets.kore.tool_file import path_of, write_tool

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


def examine(operations: Operations, deleter: Deleter | None, clock: Clock, *, write: bool) -> Diagnosis:
    findings = Findings(clock, _QUESTIONS, write=write)
    leftover = None
    with suppress(Interrupted):
        _read(operations, deleter, findings)
        if write and deleter and findings.passed("export") and findings.passed("tool list"):
            name = f"toolsync_doctor_{secrets.token_hex(6)}"
            try:
                _experiment(operations, name, findings)
            finally:
                leftover = None if _removed(deleter, name, clock, findings) else name
        elif write:
            findings.note("import", "skipped", "nothing was written, because it could not have been removed again")
    return Diagnosis(findings.checks, findings.readings, leftover, interrupted=clock.stop.is_set())


def _read(operations: Operations, deleter: Deleter | None, findings: Findings) -> None:
    with findings.checking("export"):
        export = read_export(operations.export())
        findings.note("export", "ok", f"{count(len(export.tools), 'tool')} and {count(len(export.agents), 'agent')}")
        findings.settle("archive", "wrapped" if export.wrapped else "flat")
        types = [tool.type for tool in export.tools.values()]
        detail = f"{count(types.count('code_tool'), 'code tool')}, {types.count(UNREADABLE)} unreadable"
        findings.note("tool files", "warning" if UNREADABLE in types else "ok", detail)
    with findings.checking("tool list"):
        if deleter:
            findings.note("tool list", "ok", f"the user's token sees {count(len(deleter.ids()), 'tool')}")
        else:
            findings.note("tool list", "skipped", f"{TOKEN_VARIABLE} is not set, so deletes are blocked")


def _experiment(operations: Operations, name: str, findings: Findings) -> None:
    def round_trip(definition: dict[str, object]) -> dict[str, object]:
        operations.import_files({path_of(name): write_tool(definition)}, ())
        return read_export(operations.export()).tools[name].definition

    # No public export shows Python, a default or a blank line in code, so the tool has all three.
    bare = {"type": "code_tool", "name": name, "description": 'A "throwaway".', "language": "python"}
    full: dict[str, object] = {
        **bare,
        "code": "x = 1\n\nreturn x",
        "parameters": [{"name": "n", "type": "number", "default": 1}],
    }
    with findings.checking("import"):
        try:
            stored = round_trip({**full, "side_effects": False})
        except PlatformError as error:
            if not isinstance(error, Unavailable) and "the import ended as" in str(error):
                findings.settle("tools_alone", "refused")
            raise
        findings.settle("tools_alone", "accepted")
        whole = same(canonical(stored), canonical(full))
        findings.note("import", "ok" if whole else "failed", f"the tool read back {'whole' if whole else 'changed'}")
        if "side_effects" in stored:
            findings.settle("merge", "keeps_properties" if "side_effects" in round_trip(full) else "replaces")


def _removed(deleter: Deleter, name: str, clock: Clock, findings: Findings) -> bool:
    # A request to stop must not stop the clean-up.
    stopping = clock.stop.is_set()
    clock.stop.clear()
    try:
        if stopping:
            clock.sleep(5)
        if name in deleter.ids():
            deleter.delete(name)
    except (*FAILURES, Interrupted) as error:
        findings.note("clean-up", "failed", public_cause(error))
        return False
    finally:
        if stopping:
            clock.stop.set()
    findings.note("clean-up", "ok", "no throwaway tool is left")
    return True
