"""A child process with all that it starts: how much memory they hold, and how to end them."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")


class Process(NamedTuple):
    id: int
    parent: int
    group: int
    resident: int  # bytes


class Family:
    """A process group, led by a shell that kills it once toolsync is gone, however toolsync ended."""

    def __init__(self) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, env={}, process_group=0
        )
        self.group = self._guard.pid

    def memory(self, child: int) -> int:
        """In bytes. The child counts with its peak, where the system keeps one, so a short burst is seen too."""
        peak = _status_bytes(child, "VmHWM") or 0
        # Without their mapped files, or each further interpreter would count the same libraries again.
        return sum(
            max(peak, each.resident) if each.id == child else _status_bytes(each.id, "RssAnon") or each.resident
            for each in self._members()
        )

    def end(self) -> None:
        with self._guard:
            # Frozen first, so that none forks or loses its parent while those that left the group are sought.
            _signal(-self.group, signal.SIGSTOP)
            try:
                for member in self._members():
                    _signal(member.id, signal.SIGKILL)
            finally:
                _signal(-self.group, signal.SIGKILL)

    def _members(self) -> list[Process]:
        table = [each for each in _process_table() if each.id != self.group]
        members = {each.id: each for each in table if each.group == self.group}
        while strays := {each.id: each for each in table if each.parent in members and each.id not in members}:
            members |= strays
        return list(members.values())


def _signal(target: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _process_table() -> Iterator[Process]:
    if not (_PROC / "self/stat").exists():
        listing = subprocess.run(["/bin/ps", "-Ao", "pid=,ppid=,pgid=,rss="], capture_output=True, check=False)
        for line in listing.stdout.splitlines():
            process, parent, group, kibibytes = map(int, line.split())
            yield Process(process, parent, group, kibibytes * 1024)
        return
    page = os.sysconf("SC_PAGE_SIZE")
    for entry in _PROC.iterdir():
        if entry.name.isdigit():
            with suppress(OSError, IndexError):
                fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                yield Process(int(entry.name), int(fields[1]), int(fields[2]), int(fields[21]) * page)


def _status_bytes(process: int, key: str) -> int | None:
    try:
        return int((_PROC / f"{process}/status").read_bytes().partition(f"\n{key}:".encode())[2].split()[0]) * 1024
    except (OSError, IndexError):
        return None
