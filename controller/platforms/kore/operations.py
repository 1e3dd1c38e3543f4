"""Runs imports and exports, and reads an exported project. The archive is untrusted, so its size is bounded."""

import io
import json
import threading
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import httpx

from controller.documents.text import to_text
from controller.http.api import Api, Connection, messages, need, off_contract, retry_after, segment
from controller.http.pacing import announce, back_off, retried, write_under_way
from controller.http.wire import Wire, checked_address
from controller.model.desired import MAX_FILE_BYTES
from controller.model.errors import (
    Busy,
    Deferred,
    PlatformError,
    Rejected,
    SetupError,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
    UntrustedCertificate,
)
from controller.model.frozen import frozen
from controller.model.observed import RemoteAgent, RemoteTool
from controller.model.values import dig, one_or_many
from controller.platforms.kore import Kore
from controller.platforms.kore.abl import AGENT_SUFFIX, UnreadableFile, read_agent
from controller.platforms.kore.tool_file import TOOL_SUFFIX, read_tools, unmarked
from controller.redaction.scrubbing import scrub_echo

_RUNNING = ("queued", "validating", "staging", "activating", "packaging", "processing", "rolling_back")
# In seconds. An import that was sent may still land, so it is worth a longer wait.
_PATIENCE = {"export": 180.0, "import": 600.0}
# The project's state can also refuse an export, and then no wait helps.
_REFUSED_EXPORT_PATIENCE = 60.0
_QUIET_SECONDS = 5.0
_SECONDS_BETWEEN_NOTICES = 30.0
_SCOPES = {"export": "project_io.read", "import": "project_io.write"}
_DOWNLOAD_ATTEMPTS = 4
_NOT_DOWNLOADED = "the export could not be downloaded"

MAX_ARCHIVE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_ENTRIES = 50_000
UNREADABLE = "unreadable"
_INDEX = "project.json"
_ENTRY_MARK = b"PK\x01\x02"
# Other methods cannot be stopped part-way through a bomb.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class ImportFailed(PlatformError):
    """The platform ran an import, and ended it as failed."""


class KoreApi(Api):
    def says_failed(self, envelope: dict[str, Any]) -> bool:
        return envelope.get("success") is False


class Operations:
    def __init__(self, connection: Connection, project_id: str) -> None:
        self._connection = connection
        self._key_header = {"x-api-key": connection.key}
        self._api = KoreApi(connection, self._key_header)
        self._project = f"/v1/projects/{segment(project_id)}"
        self.warnings: dict[str, None] = {}
        """What finished operations warned of, each once. The texts are the vendor's, and not yet scrubbed."""

    def export(self) -> bytes:
        # A list of layers could be refused in a project whose other tools depend on more of them.
        body = {"format": "zip", "dslFormat": "source"}
        started = retried(lambda: self._start_export(body), self._api.clock)
        result = self._wait("export", started, ())
        return self._download(need(str, result, "downloadUrl", of="a finished export"))

    def import_files(self, files: Mapping[str, str], hidden: Collection[str]) -> None:
        # Tools share their layer with agents, so `replace` or `deleteUnmatched: true` could delete agents.
        body = {"files": files, "layers": ["core"], "conflictStrategy": "merge", "deleteUnmatched": False}
        started = self._start("import", body, hidden)
        try:
            with write_under_way():
                self._wait("import", started, hidden)
        except (Unavailable, UnexpectedAnswer) as error:
            raise UnknownOutcome(str(error), public=error.public) from None

    def close(self) -> None:
        self._api.close()

    def _wait(self, kind: str, started: object, hidden: Collection[str]) -> dict[str, Any]:
        clock = self._api.clock
        deadline, notice_at = clock.now() + _PATIENCE[kind], clock.now() + _QUIET_SECONDS
        operation = need(str, started, "operationId", of=f"a started {kind}")
        pause = 0.25
        while clock.now() < deadline:
            answer = self._api.call("GET", f"{self._project}/{kind}/{segment(operation)}", hidden=hidden)
            status = need(str, answer, "data", "status", of=f"an {kind}")
            if status not in _RUNNING:
                self.warnings |= {f"the {kind} warns: {each}": None for each in _remarks(answer["data"], "warnings")}
            # HTTP 200 and `success: true` only say that the status could be read.
            if status == "completed" and not answer["data"].get("errors"):
                return dict(answer["data"])
            if status not in _RUNNING:
                said = "; ".join(_remarks(answer["data"], "errors")) or "no reason given"
                said = scrub_echo(said, [self._connection.key, *hidden])[:1000]
                failure = ImportFailed if kind == "import" else PlatformError
                raise failure(
                    f"the {kind} ended as {status[:40]}: {said}", public=f"the platform ended the {kind} as failed"
                )
            if clock.now() >= notice_at:
                announce(f"the {kind} is still {status}; waiting for up to {max(1, deadline - clock.now()):.0f} s")
                notice_at = clock.now() + _SECONDS_BETWEEN_NOTICES
            clock.sleep(pause)
            pause = min(5.0, pause * 2)
        raise UnknownOutcome(f"the {kind} has not ended after {_PATIENCE[kind]:.0f} s")

    def _start_export(self, body: object) -> object:
        clock, pause = self._api.clock, 1.0
        deadline = clock.now() + _REFUSED_EXPORT_PATIENCE
        while True:
            try:
                return self._start("export", body, ())
            except Busy as error:
                if (left := deadline - clock.now()) <= 0:
                    cause = f"the export was refused for {_REFUSED_EXPORT_PATIENCE:.0f} s"
                    remedy = "look in the console for another operation, or a fault in the project, and run again"
                    failure = Deferred(f"{cause}: {error}; {remedy}", public=f"{cause} (409); {remedy}")
                    failure.retried = True
                    raise failure from None
                announce(f"{error}; trying again for up to {max(1, left):.0f} s")
                clock.sleep(min(pause, left))
                pause *= 2

    def _start(self, kind: str, body: object, hidden: Collection[str]) -> object:
        # Random, since the same files must be imported again after a console edit.
        headers = {"idempotency-key": f"toolsync-{uuid.uuid4()}"}
        # An export changes nothing, so it may be resent. An import relies on a check that was just made.
        is_import = kind == "import"
        try:
            path = f"{self._project}/{kind}"
            return self._api.call("POST", path, body, repeatable=True, once=is_import, hidden=hidden, headers=headers)
        except Rejected as error:
            remedies = {
                403: f"the key needs the scope {_SCOPES[kind]}, and must belong to this project",
                404: "check 'projectId', and that KORE_BASE_URL is everything before /v1, such as …/api/public",
            }
            if remedy := remedies.get(error.status):
                raise Rejected(f"{error}; {remedy}", status=error.status, public=f"{error.public}; {remedy}") from None
            if error.status == 409:
                raise Busy(str(error), public=error.public) from None
            raise

    def _download(self, given: str) -> bytes:
        """Download an export. The key goes only to the platform's origin, and no message repeats a signed address."""
        connection, home = self._connection, self._connection.base_url
        try:
            url = checked_address(str(home.join(given)), "the export's download address")
        except (SetupError, httpx.InvalidURL, ValueError):
            raise off_contract("the export's downloadUrl is not https") from None
        at_home = (url.scheme, url.netloc) == (home.scheme, home.netloc)
        failure = Deferred(_NOT_DOWNLOADED)
        # A download that ran out of time is worth one more try, and no more.
        deadline = connection.clock.now() + 2 * connection.deadline
        slow = f"the export is still downloading; each try ends after {connection.deadline:g} s"
        wire = Wire(url, deadline=connection.deadline, transport=connection.transport)
        with closing(wire), nullcontext() if connection.transport else _announcing_if_slow(slow):
            for attempt in range(_DOWNLOAD_ATTEMPTS):
                if attempt:
                    if connection.clock.now() >= deadline:
                        remedy = "on a slow line, raise TOOLSYNC_HTTP_TIMEOUT"
                        failure = Deferred(f"{failure}; {remedy}", public=f"{_NOT_DOWNLOADED} in time; {remedy}")
                        break
                    announce(f"{failure}; trying again")
                    connection.clock.sleep(back_off(attempt))
                if at_home:
                    connection.limiter.wait()
                try:
                    answer = wire.exchange(
                        "GET", url, self._key_header if at_home else {}, most_bytes=MAX_ARCHIVE_BYTES
                    )
                except UntrustedCertificate:
                    raise
                except Unavailable as error:
                    failure = Deferred(f"downloading the export: {error}", public=_NOT_DOWNLOADED)
                    continue
                connection.traffic.count(answer.status)
                if answer.status == 200:
                    return answer.content
                failure = Deferred(f"downloading the export answered {answer.status}", public=_NOT_DOWNLOADED)
                if answer.status == 429:
                    connection.limiter.refused(retry_after(answer, {}) or back_off(attempt))
                elif answer.status < 500:
                    break
                elif pause := retry_after(answer, {}):
                    connection.limiter.refused(pause)
        failure.retried = True
        raise failure


@contextmanager
def _announcing_if_slow(message: str) -> Iterator[None]:
    timer = threading.Timer(_QUIET_SECONDS, announce, [message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _remarks(operation: Mapping[str, Any], key: str) -> Iterator[str]:
    """Yield an operation's `warnings` or `errors`, each with its code, file and line where it has them."""
    for each in one_or_many(operation.get(key)):
        if isinstance(each, dict) and each.get("path") and each.get("line"):
            yield from messages({**each, "path": f"{each['path']}:{each['line']}"})
        else:
            yield from messages(each)


@frozen()
class Export:
    tools: Mapping[str, RemoteTool]  # by name, which is also the id
    paths: Mapping[str, str]  # of each tool's file
    agents: Mapping[str, RemoteAgent]
    wrapped: bool

    @cached_property
    def taken_paths(self) -> frozenset[str]:
        return frozenset(self.paths.values())


def read_export(content: bytes) -> Export:
    if content.count(_ENTRY_MARK) > MAX_ENTRIES:
        raise UnexpectedAnswer(f"the export has more than {MAX_ENTRIES:,} files")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _Reader(archive).export()
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, RuntimeError) as error:
        cause = "the export is not a readable zip archive"
        raise UnexpectedAnswer(f"{cause} ({type(error).__name__})", public=cause) from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._room = MAX_UNPACKED_BYTES
        indexes = [name for name in archive.namelist() if name.rpartition("/")[2] == _INDEX and name.count("/") < 2]
        # Without it, an empty or foreign archive would pass for a project with no tools.
        if not indexes:
            raise off_contract(f"the export has no {_INDEX}")
        self._root = min(indexes, key=len).removesuffix(_INDEX)
        inside = (entry for entry in archive.infolist() if entry.filename.startswith(self._root))
        self._entries = {entry.filename.removeprefix(self._root): entry for entry in inside}

    def export(self) -> Export:
        try:
            index = json.loads(self._text(_INDEX))
        except (ValueError, RecursionError):
            raise off_contract(f"the export's {_INDEX} is not JSON") from None
        tools: dict[str, RemoteTool] = {}
        files = {}
        for path in self._paths(dig(index, "tools"), TOOL_SUFFIX):
            text, is_replacement, replaced_by = unmarked(self._text(path))
            for name, definition in _tools_in(path, text):
                if name in tools:
                    definition = {"type": "declared twice", "name": name}
                tools[name] = RemoteTool(
                    Kore.type_of(definition),
                    name,
                    definition,
                    text=text,
                    replaced_by=replaced_by,
                    is_replacement=is_replacement,
                )
                files[name] = path
        agent_paths = self._paths(dig(index, "agents"), AGENT_SUFFIX)
        agents = {path: read_agent(path, self._text(path)) for path in agent_paths}
        return Export(tools, files, agents, wrapped=bool(self._root))

    def _paths(self, listed: object, suffix: str) -> list[str]:
        paths = {str(dig(entry, "path")) for entry in listed.values()} if isinstance(listed, dict) else set()
        if not paths <= self._entries.keys():
            raise off_contract(f"the export lacks a file that its {_INDEX} lists")
        return sorted(paths | {path for path in self._entries if path.endswith(suffix)})

    def _text(self, path: str) -> str:
        if self._entries[path].compress_type not in _METHODS:
            raise UnexpectedAnswer("the export uses a compression method other than deflate")
        with self._archive.open(self._entries[path]) as file:
            content = file.read(MAX_FILE_BYTES + 1)
        self._room -= len(content)
        if len(content) > MAX_FILE_BYTES or self._room < 0:
            limits = f"{MAX_FILE_BYTES // 2**20} MiB a file or {MAX_UNPACKED_BYTES // 2**20} MiB in all"
            raise UnexpectedAnswer(f"the export unpacks to more than {limits}")
        return to_text(content)


def _tools_in(path: str, text: str) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield the tools in a file. One that cannot be rewritten safely gets a type that toolsync never writes."""
    try:
        definitions = read_tools(text)
    except UnreadableFile:
        definitions = [{"type": UNREADABLE, "name": path.rpartition("/")[2].removesuffix(TOOL_SUFFIX)}]
    for definition in definitions:
        name = definition["name"]
        yield name, definition if len(definitions) == 1 else {"type": "shared file", "name": name}
