"""Runs a code tool in its interpreter, and routes its result to the agent and to artifacts."""

import json
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from controller.model.desired import Tool
from controller.model.errors import count, some
from controller.model.public import MASK, Frame, Trial
from controller.model.values import Definition
from controller.redaction.credentials import in_data, masked_unless_random
from controller.runner.processes import MOST_ANSWER_BYTES, MOST_LOG_BYTES, START_SECONDS, Ending, Finished, run_child
from controller.runner.values import CannotRun, RunFailed, parse_json, parsed_if_json, type_name

_MOST_FRAMES = 10
_MOST_LINES_OF_A_FLOOD = 20
_V8_OUT_OF_MEMORY = re.compile(rb"\n?<--- Last few GCs|FATAL ERROR: .*out of memory|#\s+Fatal (?:JavaScript|process)")

HOSTS = Path(__file__).parent / "hosts"
# Node.js cannot start in a smaller heap.
_LEAST_HEAP_MB = 16

_ROOT = "tool.output"
_STEP = re.compile(r"\.(?P<key>[^.\[\]]+)|\[(?P<index>[0-9]+)\]")


def run_code(trial: Trial, tool: Tool, arguments: Mapping[str, Any], case: Mapping[str, Any]) -> Trial:
    finished = _run(tool, arguments, case)
    trial = replace(
        trial,
        logs=_log_lines(finished),
        flooded=finished.ending is Ending.LOG_SIZE,
    )
    if finished.ending is Ending.NEVER_STARTED:
        raise CannotRun(f"the {tool.definition['language']} interpreter did not start", trial)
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
            return replace(trial, error=cause, frames=frames_at(tool, answer.get("lines", ())))
        case {"unanswered": str(url), "method": str(method), "lines": list(lines)}:
            shown = in_data(("url",), url, masked_unless_random)
            cause = f"the code called {method} {shown}, and the case's 'http' has no answer to that"
            raise CannotRun(cause, replace(trial, frames=frames_at(tool, lines)))
        case {"connection": str(host), "lines": list(lines)}:
            cause = f"the code tried to connect to {host}; 'http' answers only fetch, node-fetch, urllib and requests"
            raise CannotRun(cause, replace(trial, frames=frames_at(tool, lines)))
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
        "names": [parameter["name"] for parameter in tool.tool_type.parameters(definition)],
        "arguments": arguments,
        "env": case.get("env", {}),
        "memory": case.get("memory", {}),
        "http": _canned_answers(case["http"]) if "http" in case else None,
        "memoryBytes": memory_bytes,
    }
    command = host_command(definition["language"], definition["memoryMb"])
    seconds = definition["timeout"] / 1000
    try:
        finished = run_child(command, json.dumps(job).encode(), seconds=seconds, memory_bytes=memory_bytes)
    except OSError as error:
        raise CannotRun(f"cannot start {command[0]}: {error.strerror}") from None
    if finished.ending is Ending.EXITED and (crash := _V8_OUT_OF_MEMORY.search(finished.log)):
        return replace(finished, ending=Ending.MEMORY, log=finished.log[: crash.start()])
    return finished


def _canned_answers(http: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return each answer complete, with its body as text, so that both interpreters give the same."""
    canned = []
    for url, answers in http.items():
        for answer in answers:
            body, status = answer.get("body", ""), answer.get("status", 200)
            media_type = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
            headers = {"content-type": media_type} | {
                name.lower(): text for name, text in answer.get("headers", {}).items()
            }
            # Headers pasted from a captured answer would describe other bytes than these.
            for framing in ("content-length", "content-encoding", "transfer-encoding"):
                headers.pop(framing, None)
            text = "" if status in (204, 205, 304) else body if isinstance(body, str) else json.dumps(body)
            canned.append(
                {"url": url, "method": answer.get("method"), "status": status, "headers": headers, "body": text}
            )
    return canned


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
    how = f"exit status {finished.status}" if finished.status >= 0 else signal.strsignal(-finished.status)
    return f"the code's process ended without a result ({how})"


def frames_at(tool: Tool, numbers: list[int]) -> tuple[Frame, ...]:
    start = tool.code_location
    # Each line is masked by itself, so that the lines keep their numbers.
    shown = tool.tool_type.replace_credentials(
        ("code",), tool.definition["code"], lambda text: re.sub(r"[^\r\n]+", MASK, text)
    )
    lines = re.split(r"\r\n?|\n", shown.rstrip())
    # An unclosed bracket is noticed only past the last line.
    indexes = dict.fromkeys(min(max(number - start.line, 0), len(lines) - 1) for number in numbers)
    frames = [Frame(replace(start, line=start.line + index), lines[index].strip()) for index in indexes]
    return tuple(frames[:_MOST_FRAMES])


def host_command(language: str, memory_mb: int) -> list[str]:
    if sys.platform == "win32":
        raise CannotRun("running a code tool needs Linux or macOS; on Windows, use WSL")
    if language == "python":
        return [sys.executable, "-I", "-B", "-u", "-X", "utf8", str(HOSTS / "python.py")]
    # These make V8 collect its garbage before that counts against the limit. They do not cover Buffers.
    heap = [f"--max-old-space-size={max(memory_mb, _LEAST_HEAP_MB)}", "--max-semi-space-size=2"]
    return [find_node(), *heap, "--no-warnings", str(HOSTS / "javascript.cjs")]


def find_node() -> str:
    node = shutil.which("node")
    if node is None:
        raise CannotRun("a JavaScript tool needs `node` on PATH; install Node.js 18 or later")
    return _behind_shim(node)


@cache
def _behind_shim(node: str) -> str:
    """Return the path of the real `node`. A version manager's shim needs variables that the child does not get."""
    try:
        asked = subprocess.run(
            [node, "-p", "process.execPath"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        raise CannotRun(f"{node} does not run; a JavaScript tool needs Node.js 18 or later") from None
    return asked.stdout.strip().rpartition("\n")[2]


def routed(trial: Trial, definition: Definition) -> Trial:
    if not definition.get("outputs"):
        return replace(trial, agent=trial.output, artifacts=trial.output if definition["includeInArtifacts"] else None)
    agent, artifacts, faults = {}, {}, []
    parsed = parsed_if_json(trial.output)
    for output in definition["outputs"]:
        wants_the_text = output["path"] == _ROOT and output["type"] == "string" and not isinstance(parsed, str)
        try:
            value = _picked(trial.output if wants_the_text else parsed, output)
        except RunFailed as fault:
            faults.append(f"output '{output['name']}': {fault}")
            continue
        if output["routing"] != "artifacts":
            agent[output["name"]] = value
        if output["routing"] != "agent":
            artifacts[output["name"]] = value
    return replace(trial, agent=agent, artifacts=artifacts, error="; ".join(faults) or None)


def _picked(value: Any, output: Mapping[str, str]) -> Any:
    path = output["path"]
    for step in _STEP.finditer(path, len(_ROOT)):
        if isinstance(value, dict) and step["key"] in value:
            value = value[step["key"]]
        elif isinstance(value, list) and step["index"] and int(step["index"]) < len(value):
            value = value[int(step["index"])]
        else:
            raise RunFailed(f"nothing is at {path} ({path[: step.start()]} {_described(value)})")
    if type_name(value) != output["type"]:
        raise RunFailed(f"{path} has the type {type_name(value)}, not {output['type']}")
    return value


def _described(value: Any) -> str:
    if isinstance(value, dict):
        return f"has {some(list(value), 10) or 'no fields'}"
    return f"has {count(len(value), 'item')}" if isinstance(value, list) else f"has the type {type_name(value)}"
