"""Runs a code tool."""

import json
import re
import signal
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from controller.model.credentials import replace_in_text
from controller.model.desired import Tool
from controller.model.public import MASK
from controller.model.trials import Frame, Trial
from controller.runner.child import MOST_ANSWER_BYTES, MOST_LOG_BYTES, Ending, Finished, run_child
from controller.runner.errors import RunFailed
from controller.runner.inputs import fraction_warnings, parameters_of
from controller.runner.interpreters import host_command
from controller.runner.outputs import routed
from controller.runner.values import parse_json

_MOST_FRAMES = 10
_MOST_LINES_OF_A_FLOOD = 20
_V8_OUT_OF_MEMORY = re.compile(rb"\n?<--- Last few GCs|FATAL ERROR: .*out of memory|#\s+Fatal (?:JavaScript|process)")


def run_code(trial: Trial, tool: Tool, arguments: Mapping[str, Any], case: Mapping[str, Any]) -> Trial:
    finished = _run(tool, arguments, case)
    trial = replace(
        trial,
        logs=_log_lines(finished),
        flooded=finished.ending is Ending.LOG_SIZE,
        warnings=fraction_warnings(arguments),
    )
    if finished.ending is not Ending.ANSWERED:
        return replace(trial, error=_why_stopped(finished, tool))
    try:
        answer = parse_json(finished.answer)
    except ValueError as error:
        return replace(trial, error=f"the result cannot be read: {error}")
    match answer:
        case {"output": output, "memory": dict(memory)}:
            return routed(replace(trial, output=output, memory=memory), tool.definition)
        case {"error": str(cause)}:
            return replace(trial, error=cause, frames=_frames(tool, answer.get("lines", ())))
        case {"outOfMemory": True}:
            return replace(trial, error=_why_stopped(replace(finished, ending=Ending.MEMORY), tool))
    return replace(trial, error="the result cannot be read")


def _run(tool: Tool, arguments: Mapping[str, Any], case: Mapping[str, Any]) -> Finished:
    definition = tool.definition
    memory_bytes = definition["memoryMb"] * 2**20
    job = {
        "code": definition["code"],
        "path": tool.code_location.path,
        "line": tool.code_location.line,
        "names": [parameter["name"] for parameter in parameters_of(tool)],
        "arguments": arguments,
        "env": case.get("env", {}),
        "memory": case.get("memory", {}),
        "memoryBytes": memory_bytes,
    }
    command = host_command(definition["language"], definition["memoryMb"])
    seconds = definition["timeout"] / 1000
    try:
        finished = run_child(command, json.dumps(job).encode(), seconds=seconds, memory_bytes=memory_bytes)
    except OSError as error:
        raise RunFailed(f"cannot start {command[0]}: {error.strerror}") from None
    if finished.ending is Ending.EXITED and (crash := _V8_OUT_OF_MEMORY.search(finished.log)):
        return replace(finished, ending=Ending.MEMORY, log=finished.log[: crash.start()])
    return finished


def _log_lines(finished: Finished) -> tuple[str, ...]:
    text = finished.log.decode(errors="replace")
    lines = text.removesuffix("\n").split("\n") if text else []
    return tuple(lines[:_MOST_LINES_OF_A_FLOOD] if finished.ending is Ending.LOG_SIZE else lines)


def _why_stopped(finished: Finished, tool: Tool) -> str:
    match finished.ending:
        case Ending.TIME:
            return f"timed out: the code ran past its time limit (timeout: {tool.definition['timeout']} ms)"
        case Ending.MEMORY:
            return f"out of memory: the code passed its memory limit (memoryMb: {tool.definition['memoryMb']})"
        case Ending.LOG_SIZE:
            return f"too much output: the code printed more than {MOST_LOG_BYTES // 2**20} MiB of logs"
        case Ending.ANSWER_SIZE:
            return f"too much output: the result is larger than {MOST_ANSWER_BYTES // 2**20} MiB"
        case Ending.NEVER_STARTED:
            return f"the {tool.definition['language']} interpreter did not start"
    how = f"exit status {finished.status}" if finished.status >= 0 else signal.strsignal(-finished.status)
    return f"the code's process ended without a result ({how})"


def _frames(tool: Tool, numbers: list[int]) -> tuple[Frame, ...]:
    start = tool.code_location
    lines = re.split(r"\r\n?|\n", replace_in_text(tool.definition["code"], lambda _: MASK, is_code=True).rstrip())
    # An unclosed bracket is noticed only past the last line.
    indexes = dict.fromkeys(min(max(number - start.line, 0), len(lines) - 1) for number in numbers)
    frames = [Frame(replace(start, line=start.line + index), lines[index].strip()) for index in indexes]
    return tuple(frames[:_MOST_FRAMES])
