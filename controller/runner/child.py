"""Runs a host program within limits of time, output and memory.

The host says "ready" on a pipe of its own, reads the job from stdin, and answers with one line. Whatever reaches
stdout or stderr is the log, so nothing that the code prints can pass for the answer.
"""

import os
import selectors
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import Enum, auto
from tempfile import TemporaryDirectory

from controller.runner.family import Family

MOST_LOG_BYTES = 2**20
MOST_ANSWER_BYTES = 4 * 2**20
START_SECONDS = 60
_LOOK_SECONDS = 0.02
_READY = b"ready\n"


class Ending(Enum):
    ANSWERED = auto()
    EXITED = auto()
    NEVER_STARTED = auto()
    TIME = auto()
    MEMORY = auto()
    LOG_SIZE = auto()
    ANSWER_SIZE = auto()


@dataclass(frozen=True)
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


def run_child(command: Sequence[str], job: bytes, *, seconds: float, memory_bytes: int) -> Finished:
    with ExitStack() as stack:
        directory = stack.enter_context(TemporaryDirectory(prefix="toolsync-test-", ignore_cleanup_errors=True))
        log, channel = _Pipe(stack, MOST_LOG_BYTES), _Pipe(stack, MOST_ANSWER_BYTES)
        family = Family()
        try:
            child = subprocess.Popen(
                [*command, str(channel.writer)],
                stdin=subprocess.PIPE,
                stdout=log.writer,
                stderr=log.writer,
                pass_fds=[channel.writer],
                cwd=directory,
                env={"TMPDIR": directory},
                process_group=family.group,
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            ending = _Watch(child, family, log, channel).until_the_end(job, seconds, memory_bytes)
        finally:
            family.end()
    return Finished(ending, bytes(channel.content), bytes(log.content[:MOST_LOG_BYTES]), child.returncode)


@dataclass(frozen=True)
class _Watch:
    child: subprocess.Popen[bytes]
    family: Family
    log: _Pipe
    channel: _Pipe

    def until_the_end(self, job: bytes, seconds: float, memory_bytes: int) -> Ending:
        # The interpreter's start-up counts neither as the tool's time nor as its memory.
        if self._await_line(START_SECONDS, None) is not Ending.ANSWERED or self.channel.content != _READY:
            return Ending.NEVER_STARTED
        self.channel.content.clear()
        ceiling = self.family.memory(self.child.pid) + memory_bytes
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
                    if self.family.memory(self.child.pid) > ceiling:
                        return Ending.MEMORY
                    next_look = time.monotonic() + _LOOK_SECONDS
                if answered:
                    return Ending.ANSWERED
                if exited:
                    return Ending.EXITED
                if now > deadline:
                    return Ending.TIME
