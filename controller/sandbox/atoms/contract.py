"""The vendor's response envelope, and its rules for what a request may hold."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.state import Config
from controller.sandbox.protocol import JsonObject, Request, Response

# A check takes a value and its path, and yields one message for each problem.
Check = Callable[[Any, str], Iterator[str]]

SECRET_NAME = re.compile(r"[A-Za-z0-9_]+")
MAX_DEPTH = 100
MAX_PLAYBOOKS = 128


class RefusedError(Exception):
    """Ends a request with an error answer."""

    def __init__(self, status: int, *errors: str, **details: Any) -> None:
        super().__init__(*errors)
        self.response = Response(status, {"status": False, "errors": list(errors), **details})


def success(data: Any, status: int = 200, **details: Any) -> Response:
    return Response(status, {"status": True, "data": data, **details})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def object_body(request: Request) -> JsonObject:
    body = request.json if request.body else {}
    if not isinstance(body, dict):
        raise RefusedError(400, "The body must be a JSON object")
    return body


def integer_parameter(request: Request, name: str, *, default: int, minimum: int) -> int:
    try:
        value = int(request.query.get(name, default))
    except ValueError:
        raise RefusedError(400, f"{name}: must be a whole number") from None
    if value < minimum:
        raise RefusedError(400, f"{name}: must be at least {minimum}")
    return value


def _rule(holds: Callable[[Any], object], expectation: str) -> Check:
    def check(value: Any, path: str) -> Iterator[str]:
        if not holds(value):
            yield f"{path}: must be {expectation}"

    return check


def _matching(pattern: str | re.Pattern[str], expectation: str) -> Check:
    compiled = re.compile(pattern)
    return _rule(lambda value: isinstance(value, str) and compiled.fullmatch(value), expectation)


def _one_of(*choices: str) -> Check:
    return _rule(lambda value: value in choices, "one of " + ", ".join(choices))


def _between(low: int, high: int) -> Check:
    return _rule(lambda value: type(value) is int and low <= value <= high, f"a whole number from {low} to {high}")


def _list_of(item: Check) -> Check:
    def check(value: Any, path: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield f"{path}: must be an array"
            return
        for position, entry in enumerate(value):
            yield from item(entry, f"{path}.{position}")

    return check


def _object(required: dict[str, Check], optional: dict[str, Check] | None = None) -> Check:
    """Return a check of these fields. It allows other fields, because the vendor adds new ones."""
    fields = required | (optional or {})

    def check(value: Any, path: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{path}: must be an object"
            return
        for name, check_field in fields.items():
            field_path = f"{path}.{name}" if path else name
            if name in value:
                yield from check_field(value[name], field_path)
            elif name in required:
                yield f"{field_path}: is required"

    return check


def _nulls(value: Any, path: str, depth: int = 0) -> Iterator[str]:
    if value is None:
        yield f"{path}: must not be null"
    elif depth > MAX_DEPTH:
        yield f"{path}: is nested too deeply"
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                yield from _nulls(item, f"{path}.{key}", depth + 1)


_text = _rule(lambda value: isinstance(value, str), "a string")
_filled_text = _rule(lambda value: isinstance(value, str) and value, "a string that is not empty")
_flag = _rule(lambda value: isinstance(value, bool), "true or false")
_tool_name = _matching(r"\S+", "a name without whitespace")
_secret_name = _matching(SECRET_NAME, "a secret's name: letters, digits and underscores")
_pairs = _list_of(_object({"key": _text, "value": _text}))
_text_map = _rule(
    lambda value: isinstance(value, dict) and all(isinstance(item, str) for item in value.values()),
    "an object of strings",
)
_parameter_fields = _object(
    {"name": _filled_text, "description": _text, "type": _one_of("text", "number", "boolean", "enum")},
    {"values": _list_of(_text), "required": _flag},
)
_AUTH_SCHEMES = {
    "none": _object({}),
    "bearer": _object({"token": _filled_text}),
    "api_key": _object({"name": _filled_text, "value": _filled_text}, {"location": _one_of("header", "query")}),
    "basic": _object({"username": _filled_text, "password": _filled_text}),
}
_auth_type = _object({"type": _one_of(*_AUTH_SCHEMES)})


def _parameter(value: Any, path: str) -> Iterator[str]:
    yield from _parameter_fields(value, path)
    if isinstance(value, dict) and value.get("type") == "enum" and not value.get("values"):
        yield f"{path}.values: an enum needs values"


def _auth(value: Any, path: str) -> Iterator[str]:
    yield from list(_auth_type(value, path)) or _AUTH_SCHEMES[value["type"]](value, path)


_definition = _object(
    {"type": _one_of("api_call", "client_tool"), "name": _tool_name, "description": _filled_text},
    {
        "enabled": _flag,
        "llmParameters": _list_of(_parameter),
        "url": _text,
        "method": _one_of("GET", "POST", "PUT", "DELETE", "PATCH"),
        "timeout": _between(1000, 30000),
        "headers": _text_map,
        "headersArray": _pairs,
        "queryParams": _pairs,
        "requestBody": _text,
        "responseVariables": _list_of(_object({"variableName": _filled_text, "jsonPath": _filled_text})),
        "auth": _auth,
        "timeoutMs": _between(1000, 60000),
        "expectsResponse": _flag,
        "fillerPhrases": _list_of(_text),
    },
)
_secret = _object({"name": _secret_name, "value": _filled_text})
_global_prompt = _rule(lambda value: isinstance(value, str) and len(value) <= 4000, "4000 characters at most")
_agent = _object(
    {"name": _filled_text},
    {
        "workflowType": _one_of("single_prompt", "multi_agents", "workflow_graph"),
        "globalPrompt": _global_prompt,
        "firstMessage": _text,
    },
)
_playbook_prompt = _rule(
    lambda value: isinstance(value, str) and value.strip() and len(value) <= 30_000,
    "not blank, and 30000 characters at most",
)
# A playbook that the embedded sandbox made up has no prompt at all, and must stay publishable.
_playbooks = _object({}, {"playbooks": _list_of(_object({}, {"prompt": _playbook_prompt})), "auth": _object({})})
_draft_write = _object(
    {},
    {
        "expectedRevision": _rule(lambda value: type(value) is int, "a whole number"),
        "singlePromptConfig": _object(
            {}, {"prompt": _text, "tools": _list_of(_object({})), "toolRefs": _list_of(_text)}
        ),
        "playbooks": _object({}),
        "globalPrompt": _global_prompt,
        "firstMessage": _text,
    },
)
_publish = _object(
    {}, {"label": _rule(lambda value: isinstance(value, str) and len(value) <= 200, "200 characters at most")}
)


def _refuse(problems: Iterator[str]) -> None:
    if found := list(problems):
        raise RefusedError(400, *found)


def check_definition(definition: Any, readings: Readings) -> None:
    _refuse(_nulls(definition, "definition"))
    _refuse(_definition(definition, "definition"))
    if readings.empty_body == "refused" and definition.get("requestBody") == "":
        raise RefusedError(400, "definition.requestBody: must be valid JSON")
    auth = definition.get("auth", {})
    if readings.basic_username == "secret" and auth.get("type") == "basic":
        _refuse(_secret_name(auth["username"], "definition.auth.username"))


def check_secret(body: JsonObject) -> None:
    _refuse(_secret(body, ""))


def check_draft_write(body: JsonObject, readings: Readings) -> None:
    for name, value in body.items():
        _refuse(_nulls(value, name))
    _refuse(_draft_write(body, ""))
    if not body.keys() & {"singlePromptConfig", "playbooks", "globalPrompt", "firstMessage"}:
        raise RefusedError(400, "The body holds no field of an agent's config")
    single_prompt = body.get("singlePromptConfig")
    if readings.draft_without_prompt == "refused" and single_prompt is not None and "prompt" not in single_prompt:
        raise RefusedError(400, "singlePromptConfig.prompt: is required")
    if readings.draft_without_type == "refused" and single_prompt is not None and body.get("type") != "single_prompt":
        raise RefusedError(400, "type: is required")
    names = [str(tool["name"]) for tool in (single_prompt or {}).get("tools", ()) if "name" in tool]
    if len(set(names)) < len(names):
        raise RefusedError(400, "singlePromptConfig.tools: names must be unique")


def check_publish(body: JsonObject) -> None:
    # The vendor's SDK sends a null label when it is given none.
    if body.get("label") is not None:
        _refuse(_publish(body, ""))


def check_agent(body: JsonObject) -> None:
    _refuse(_agent(body, ""))


def check_playbooks(config: Config) -> None:
    """Refuse what a multi-agent's draft may hold but may not publish."""
    whole, playbooks = config.playbooks or {}, config.each_playbook()
    _refuse(_playbooks(whole, "playbooks"))
    if len(playbooks) > MAX_PLAYBOOKS:
        raise RefusedError(400, f"playbooks.playbooks: must have {MAX_PLAYBOOKS} entries at most")
    for level in ("weak", "strong"):
        needed = any(str(playbook.get("authLevel")).lower() == level for playbook in playbooks)
        if needed and not whole.get("auth", {}).get(f"{level}Tools"):
            raise RefusedError(400, f"playbooks.auth.{level}Tools: a playbook's authLevel needs at least one")
