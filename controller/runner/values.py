"""The values of a local run: parsed by JSON's rules, and masked before they are shown."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from controller.model.desired import Tool
from controller.model.errors import ToolsyncError
from controller.model.public import MASK, Difference, Frame, Request, Trial
from controller.model.values import as_text
from controller.redaction.credentials import credentials_in, in_data, masked_unless_random
from controller.redaction.looks import issued_keys
from controller.redaction.names import is_literal, is_sensitive_name
from controller.redaction.scrubbing import Scrubber
from controller.redaction.spans import RandomLooking, Unparsed

# Reports and comparisons recurse.
_MOST_LEVELS = 100
_TYPE_NAMES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}

# A plan masks on suspicion. A short value, as in sort_key = "price" or X-Client: shop, is more likely a word that a
# result or a URL has every right to hold, so it is not sought in other places.
_SHORTEST_SUSPECT = 8


class RunFailed(ToolsyncError):
    """Raised when a local run cannot go on. The message becomes the trial's error."""


class CannotRun(RunFailed):
    """Raised when the fault is the case's or this machine's, not the tool's. No `expectError` accepts it."""

    def __init__(self, message: str, trial: Trial | None = None) -> None:
        super().__init__(message)
        self.trial = trial  # what the run had gathered


def parse_json(text: str | bytes) -> Any:
    """Parse strict JSON, or raise ValueError. NaN and the infinities, which Python would accept, are refused."""
    try:
        level = [value := json.loads(text, parse_constant=_finite, parse_float=_finite)]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    for _ in range(_MOST_LEVELS):
        containers = (each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list))
        level = [item for items in containers for item in items]
    if level:
        raise ValueError("it is nested too deeply")
    return value


def parsed_if_json(value: Any) -> Any:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError:
        return value


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def equal(left: Any, right: Any) -> bool:
    """Compare an expected value with a result: 1 equals 1.0, but not true."""
    if type_name(left) != type_name(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right))
    return bool(left == right)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("it holds a number that is not finite")
    return number


def declared_credentials(tool: Tool, case: Mapping[str, Any], secret_names: Collection[str]) -> Iterator[str]:
    suspects = {text for name, text in tool.definition.get("headers", {}).items() if not is_sensitive_name(name)}
    for found in tool.tool_type.credentials(tool.definition, (), secret_names):
        if isinstance(found, Unparsed) and tool.type == "code_tool":
            continue  # Seeking every piece of broken code would shred the error that says what is wrong with it.
        if len(found) >= _SHORTEST_SUSPECT or not (tool.type == "code_tool" or found in suspects):
            yield found
    sections = ("env",) if tool.type == "code_tool" else ("input", "variables")
    for section in sections:
        for name, value in case.get(section, {}).items():
            if is_sensitive_name(name) and not isinstance(value, bool):
                yield as_text(value)


def named_credentials(field: str, value: Any) -> list[str]:
    """Return the credentials in a call's own values. Those are full of ids, so a random look alone does not count."""
    return [found for found in credentials_in((field,), value) if not isinstance(found, RandomLooking)]


def request_credentials(request: Request, shown: Request) -> list[str]:
    """Return the real values of what is masked in `shown`, so that they can be removed from a server's answer."""
    found = named_credentials("url", request.url) + named_credentials("requestBody", request.body)
    for name, text in request.headers.items():
        if any(issued_keys(name)):
            found.append(name)
        if MASK in shown.headers.get(name, "") and (is_sensitive_name(name) or len(text) >= _SHORTEST_SUSPECT):
            found.append(text)
    return found


def masked_request(request: Request) -> Request:
    """Return the request with the values masked that placeholders have put under sensitive names."""

    def hide(text: str) -> str:
        return text if text in (f"Bearer {MASK}", f"Basic {MASK}") else masked_unless_random(text)

    return Request(
        request.method,
        in_data(("url",), request.url.replace(url_encoded(MASK), MASK), hide),
        {
            name: hide(text) if is_sensitive_name(name) and is_literal(text) else text
            for name, text in request.headers.items()
        },
        request.body and in_data(("requestBody",), request.body, hide),
    )


def scrubbed(trial: Trial, credentials: Collection[str]) -> Trial:
    if not credentials:
        return trial
    scrub = Scrubber(credentials).scrub

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {scrub(key): clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        if isinstance(value, str):
            return scrub(value)
        return MASK if type(value) in (int, float) and str(value) in credentials else value

    request = trial.request
    return replace(
        trial,
        output=clean(trial.output),
        agent=clean(trial.agent),
        artifacts=clean(trial.artifacts),
        logs=tuple(map(scrub, trial.logs)),
        error=clean(trial.error),
        frames=tuple(Frame(each.location, scrub(each.text)) for each in trial.frames),
        differences=tuple(
            Difference(each.subject, clean(each.expected), clean(each.got)) for each in trial.differences
        ),
        memory=clean(trial.memory),
        request=request and Request(request.method, scrub(request.url), clean(request.headers), clean(request.body)),
    )


def url_encoded(value: Any, safe: str = "") -> str:
    text = quote(as_text(value), safe=safe, errors="replace")
    # Left as they are, these would be read as steps of the path.
    return text.replace(".", "%2E") if text in (".", "..") else text
