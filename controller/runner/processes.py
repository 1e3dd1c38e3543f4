"""Runs a host program within limits of time, output and memory.

The host says "ready" on a pipe of its own, reads the job from stdin, and answers with one line. Whatever reaches
stdout or stderr is the log, so nothing that the code prints can pass for the answer.
"""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from controller.model.frozen import frozen

MOST_LOG_BYTES = 2**20
MOST_ANSWER_BYTES = 4 * 2**20
START_SECONDS = 60
_LOOK_SECONDS = 0.02
_READY = b"ready\n"

_PROC = Path("/proc")


class Ending(Enum):
    ANSWERED = auto()
    EXITED = auto()
    NEVER_STARTED = auto()
    TIME = auto()
    MEMORY = auto()
    LOG_SIZE = auto()
    ANSWER_SIZE = auto()


@frozen()
class Finished:
    ending: Ending
    answer: bytes
    log: bytes
    status: int


class _Pipe:
    def __init__(self, stack: ExitStack, most_bytes: int) -> None:
        self.reader, self.writer = os.pipe()
        # The writing end stays open here as well, so that a pipe which the child closed is not forever readable.
        stack.callback(os.close, self.reader)
        stack.callback(os.close, self.writer)
        os.set_blocking(self.reader, False)
        self.content = bytearray()
        self._most_bytes = most_bytes

    @property
    def overflowed(self) -> bool:
        return len(self.content) > self._most_bytes

    def drain(self) -> None:
        with suppress(BlockingIOError):
            while not self.overflowed:
                self.content += os.read(self.reader, 2**16)


class Process(NamedTuple):
    id: int
    parent: int
    group: int
    resident: int  # bytes


class ProcessGroup:
    """A process group whose leader, a shell, kills it when toolsync ends for any reason."""

    def __init__(self) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, env={}, process_group=0
        )
        self.id = self._guard.pid

    def memory(self, child: int) -> int:
        """Return the group's memory use in bytes.

        The child counts at its peak where that is known, so a short burst is seen.
        """
        peak = _status_bytes(child, "VmHWM") or 0
        # Without their mapped files, or each further interpreter would count the same libraries again.
        return sum(
            max(peak, each.resident) if each.id == child else _status_bytes(each.id, "RssAnon") or each.resident
            for each in self._members()
        )

    def end(self) -> None:
        with self._guard:
            # Frozen first, so that none forks or loses its parent while those that left the group are sought.
            _signal(-self.id, signal.SIGSTOP)
            try:
                for member in self._members():
                    _signal(member.id, signal.SIGKILL)
            finally:
                _signal(-self.id, signal.SIGKILL)

    def _members(self) -> list[Process]:
        table = [each for each in _process_table() if each.id != self.id]
        members = {each.id: each for each in table if each.group == self.id}
        while strays := {each.id: each for each in table if each.parent in members and each.id not in members}:
            members |= strays
        return list(members.values())


def run_child(command: Sequence[str], job: bytes, *, seconds: float, memory_bytes: int) -> Finished:
    with ExitStack() as stack:
        directory = stack.enter_context(TemporaryDirectory(prefix="toolsync-test-", ignore_cleanup_errors=True))
        log, channel = _Pipe(stack, MOST_LOG_BYTES), _Pipe(stack, MOST_ANSWER_BYTES)
        group = ProcessGroup()
        try:
            child = subprocess.Popen(
                [*command, str(channel.writer)],
                stdin=subprocess.PIPE,
                stdout=log.writer,
                stderr=log.writer,
                pass_fds=[channel.writer],
                cwd=directory,
                env={"TMPDIR": directory},
                process_group=group.id,
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            ending = _Watch(child, group, log, channel).until_the_end(job, seconds, memory_bytes)
        finally:
            group.end()
    return Finished(ending, bytes(channel.content), bytes(log.content[:MOST_LOG_BYTES]), child.returncode)


@frozen()
class _Watch:
    child: subprocess.Popen[bytes]
    group: ProcessGroup
    log: _Pipe
    channel: _Pipe

    def until_the_end(self, job: bytes, seconds: float, memory_bytes: int) -> Ending:
        # The interpreter's start-up counts neither as the tool's time nor as its memory.
        if self._await_line(START_SECONDS, None) is not Ending.ANSWERED or self.channel.content != _READY:
            return Ending.NEVER_STARTED
        self.channel.content.clear()
        ceiling = self.group.memory(self.child.pid) + memory_bytes
        assert self.child.stdin
        with suppress(BrokenPipeError), self.child.stdin:
            self.child.stdin.write(job)
        return self._await_line(seconds, ceiling)

    def _await_line(self, seconds: float, ceiling: int | None) -> Ending:
        deadline = time.monotonic() + seconds
        next_look = 0.0
        with selectors.DefaultSelector() as selector:
            for pipe in (self.log, self.channel):
                selector.register(pipe.reader, selectors.EVENT_READ)
            while True:
                selector.select(_LOOK_SECONDS)
                # Noted before reading, so that an answer which came in time is never missed.
                now, exited = time.monotonic(), self.child.poll() is not None
                self.channel.drain()
                self.log.drain()
                answered = self.channel.content.endswith(b"\n")
                if self.log.overflowed:
                    return Ending.LOG_SIZE
                if self.channel.overflowed:
                    return Ending.ANSWER_SIZE
                if ceiling is not None and (answered or now >= next_look):
                    if self.group.memory(self.child.pid) > ceiling:
                        return Ending.MEMORY
                    next_look = time.monotonic() + _LOOK_SECONDS
                if answered:
                    return Ending.ANSWERED
                if exited:
                    return Ending.EXITED
                if now > deadline:
                    return Ending.TIME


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
