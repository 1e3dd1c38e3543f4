"""Checks a Kore.ai project against what toolsync assumes of it."""

from contextlib import closing

from controller.http.api import Connection
from controller.http.pacing import retried
from controller.model.errors import count
from controller.model.public import Diagnosis
from controller.model.values import same
from controller.platforms.doctor import Checklist, Question, Throwaway, by_trial
from controller.platforms.kore.client import TOKEN_VARIABLE, Deleter, KoreClient
from controller.platforms.kore.code_tool import KORE_CODE_TOOL
from controller.platforms.kore.operations import UNREADABLE, ImportFailed, Operations, read_export
from controller.platforms.kore.tool_file import path_of, write_tool

_QUESTIONS = {
    "archive": Question("no export was read", {"flat": "files at the top", "wrapped": "files in one folder"}),
    "tools_alone": by_trial(accepted="an import may hold tool files alone", refused="toolsync cannot write here"),
    "merge": by_trial(
        replaces="a removed property goes", keeps_properties="a removed property stays; toolsync then fails by name"
    ),
}


def examine(connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
    checklist = Checklist(connection.clock, _QUESTIONS, write=write)
    with closing(KoreClient(connection, account_id)) as client:
        trial = _Trial(checklist, client.deleter) if client.deleter else None

        def work() -> None:
            _read(client.operations, client.deleter, checklist)
            if write and trial and checklist.passed("export") and checklist.passed("tool list"):
                trial.may_exist = True
                _experiment(client.operations, trial.name, checklist)
            elif write:
                checklist.note("import", "skipped", "nothing was written, because it could not have been removed again")

        return checklist.diagnose(work, trial)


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


def _experiment(operations: Operations, name: str, checklist: Checklist) -> None:
    def round_trip(definition: dict[str, object]) -> dict[str, object]:
        retried(lambda: operations.import_files({path_of(name): write_tool(definition)}, ()), checklist.clock)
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
        checklist.note_read_back("import", whole=same(*map(KORE_CODE_TOOL.canonical, (stored, full))))
        if "side_effects" in stored:
            checklist.settle("merge", "keeps_properties" if "side_effects" in round_trip(full) else "replaces")


class _Trial(Throwaway):
    def __init__(self, checklist: Checklist, deleter: Deleter) -> None:
        super().__init__(checklist)
        self._deleter = deleter

    def _try_removal(self) -> bool:
        if self._was_stopped:
            self._clock.sleep(5)  # An import may be under way.
        if self.name in self._deleter.ids():
            retried(lambda: self._deleter.delete(self.name), self._clock)
        return True
