"""An exported project. The archive is untrusted, so it is bounded, and read in memory."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from controller.model.errors import UnexpectedAnswer
from controller.model.limits import MAX_FILE_BYTES
from controller.model.observed import RemoteAgent, RemoteTool
from controller.targets.kore import agent_file, tool_file
from controller.targets.kore.abl import UnreadableFile
from controller.targets.shapes import dig

MAX_ARCHIVE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_ENTRIES = 50_000
UNREADABLE = "unreadable"
_INDEX = "project.json"
_ENTRY_MARK = b"PK\x01\x02"
# Other methods cannot be stopped part-way through a bomb.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True)
class Export:
    tools: Mapping[str, RemoteTool]  # by name, which is also the id
    files: Mapping[str, tuple[str, str]]  # each tool's path and text
    agents: Mapping[str, RemoteAgent]
    wrapped: bool

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(path for path, _ in self.files.values())


def read_export(content: bytes) -> Export:
    if content.count(_ENTRY_MARK) > MAX_ENTRIES:
        raise UnexpectedAnswer(f"the export has more than {MAX_ENTRIES:,} files")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _Reader(archive).export()
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, RuntimeError) as error:
        raise UnexpectedAnswer(f"the export is not a readable zip archive ({type(error).__name__})") from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._room = MAX_UNPACKED_BYTES
        indexes = [name for name in archive.namelist() if name.rpartition("/")[2] == _INDEX and name.count("/") < 2]
        # Without it, an empty or foreign archive would pass for a project with no tools.
        if not indexes:
            raise UnexpectedAnswer(f"the export has no {_INDEX}; run `toolsync doctor`")
        self._root = min(indexes, key=len).removesuffix(_INDEX)
        inside = (entry for entry in archive.infolist() if entry.filename.startswith(self._root))
        self._entries = {entry.filename.removeprefix(self._root): entry for entry in inside}

    def export(self) -> Export:
        try:
            index = json.loads(self._text(_INDEX))
        except (ValueError, RecursionError):
            raise UnexpectedAnswer(f"the export's {_INDEX} is not JSON; run `toolsync doctor`") from None
        tools: dict[str, RemoteTool] = {}
        files = {}
        for path in self._paths(dig(index, "tools"), tool_file.SUFFIX):
            text = self._text(path)
            for name, definition in _tools_in(path, text):
                doubled = {"type": "declared twice", "name": name}
                tools[name] = RemoteTool(name, doubled if name in tools else definition)
                files[name] = (path, text)
        agent_paths = self._paths(dig(index, "agents"), agent_file.SUFFIX)
        agents = {path: agent_file.read_agent(path, self._text(path)) for path in agent_paths}
        return Export(tools, files, agents, wrapped=bool(self._root))

    def _paths(self, listed: object, suffix: str) -> list[str]:
        paths = {str(dig(entry, "path")) for entry in listed.values()} if isinstance(listed, dict) else set()
        if not paths <= self._entries.keys():
            raise UnexpectedAnswer(f"the export lacks a file that its {_INDEX} lists; run `toolsync doctor`")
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
        return content.decode("utf-8-sig")


def _tools_in(path: str, text: str) -> Iterator[tuple[str, dict[str, object]]]:
    """A file that cannot be rewritten safely gets a type of its own, which blocks its name and is never pruned."""
    try:
        definitions = tool_file.read_tools(text)
    except UnreadableFile:
        definitions = [{"type": UNREADABLE, "name": path.rpartition("/")[2].removesuffix(tool_file.SUFFIX)}]
    for definition in definitions:
        name = definition["name"]
        yield name, definition if len(definitions) == 1 else {"type": "shared file", "name": name}
