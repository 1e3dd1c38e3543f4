"""The vendor's response envelope, and its rules for what a request may hold."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.settings import DEFAULTS, SECTIONS, with_defaults
from controller.sandbox.atoms.state import Config
from controller.sandbox.protocol import JsonObject, Request, Response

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


class _Rule(NamedTuple):
    holds: Callable[[Any], object]
    expectation: str


def _matching(pattern: str, expectation: str) -> _Rule:
    return _Rule(lambda value: isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL), expectation)


def _one_of(*choices: str) -> _Rule:
    return _Rule(lambda value: value in choices, "one of " + ", ".join(choices))


def _between(low: int, high: int) -> _Rule:
    return _Rule(lambda value: type(value) is int and low <= value <= high, f"a whole number from {low} to {high}")


def _problems(schema: Any, value: Any, path: str) -> Iterator[str]:
    """Yield a message for each way in which a value breaks a schema.

    A schema is a rule, a list with the schema of each item, a function that gives the schema of an object, or a mapping
    of fields in which "?" marks the optional ones. Other fields are allowed, because the vendor adds new ones.
    """
    if isinstance(schema, _Rule):
        if not schema.holds(value):
            yield f"{path}: must be {schema.expectation}"
    elif isinstance(schema, list) and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _problems(schema[0], item, f"{path}.{position}")
    elif isinstance(schema, list) or not isinstance(value, dict):
        yield f"{path}: must be an {'array' if isinstance(schema, list) else 'object'}"
    else:
        for key, inner in (schema(value) if callable(schema) else schema).items():
            name = key.removesuffix("?")
            at = f"{path}.{name}" if path else name
            if name in value:
                yield from _problems(inner, value[name], at)
            elif name == key:
                yield f"{at}: is required"


def _nulls(value: Any, path: str, depth: int = 0) -> Iterator[str]:
    if value is None:
        yield f"{path}: must not be null"
    elif depth > MAX_DEPTH:
        yield f"{path}: is nested too deeply"
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, str):
                yield from _nulls(item, f"{path}.{key}", depth + 1)


_TEXT = _matching(".*", "a string")
_FILLED = _matching(".+", "a string that is not empty")
_FLAG = _Rule(lambda value: isinstance(value, bool), "true or false")
_SECRET_NAME = _matching("[A-Za-z0-9_]+", "a secret's name: letters, digits and underscores")
_GLOBAL_PROMPT = _matching(".{0,4000}", "4000 characters at most")
_PAIRS = [{"key": _TEXT, "value": _TEXT}]
_METHOD = _one_of("GET", "POST", "PUT", "DELETE", "PATCH")
_AUTH_SCHEMES: dict[str, JsonObject] = {
    "none": {},
    "bearer": {"token": _FILLED},
    "api_key": {"name": _FILLED, "value": _FILLED, "location?": _one_of("header", "query")},
    "basic": {"username": _FILLED, "password": _FILLED},
}


def _texts(given: JsonObject) -> JsonObject:
    return {f"{name}?": _TEXT for name in given}


def _like(default: Any) -> Any:
    """Return the schema of a value that has the type of this default."""
    if isinstance(default, dict):
        return {f"{name}?": _like(each) for name, each in default.items()}
    number = _Rule(lambda value: type(value) in (int, float), "a number")
    return {str: _TEXT, bool: _FLAG, list: _Rule(lambda value: isinstance(value, list), "an array")}.get(
        type(default), number
    )


def _parameter(given: JsonObject) -> JsonObject:
    fields = {"name": _FILLED, "description": _TEXT, "type": _one_of("text", "number", "boolean", "enum")}
    choices = {"values": _Rule(bool, "given for an enum")} if given.get("type") == "enum" else {}
    return {**fields, **choices, "values?": [_TEXT], "required?": _FLAG}


_DEFINITION = {
    "type": _one_of("api_call", "client_tool"),
    "name": _matching(r"\S+", "a name without whitespace"),
    "description": _FILLED,
    "enabled?": _FLAG,
    "llmParameters?": [_parameter],
    "url?": _TEXT,
    "method?": _METHOD,
    "timeout?": _between(1000, 30000),
    "headers?": _texts,
    "headersArray?": _PAIRS,
    "queryParams?": _PAIRS,
    "requestBody?": _TEXT,
    "responseVariables?": [{"variableName": _FILLED, "jsonPath": _FILLED}],
    "auth?": lambda given: {"type": _one_of(*_AUTH_SCHEMES), **_AUTH_SCHEMES.get(str(given.get("type")), {})},
    "timeoutMs?": _between(1000, 60000),
    "expectsResponse?": _FLAG,
    "fillerPhrases?": [_TEXT],
}
SECRET = {"name": _SECRET_NAME, "value": _FILLED}
_DETAILS = {
    "name?": _FILLED,
    "description?": _TEXT,
    "avatarUrl?": _TEXT,
    "visibleToEveryone?": _FLAG,
    "telephonyProductId?": [_TEXT],
    "allowInboundCall?": _FLAG,
}
DETAILS = {key.removesuffix("?") for key in _DETAILS}
"""The fields of an agent that are in no revision."""
_AGENT = {
    "name": _FILLED,
    "workflowType?": _one_of("single_prompt", "multi_agents", "workflow_graph"),
    "globalPrompt?": _GLOBAL_PROMPT,
}
_SETTING_TYPES = _like(DEFAULTS)
_METRIC = {"identifier": _FILLED, "dispositionMetricPrompt": _FILLED, "dispositionMetricType": _FILLED}
_SETTING_RULES = {
    "firstMessage?": _matching(".{0,500}", "500 characters at most"),
    "slmModel?": _FILLED,
    "pronunciationDicts?": [{"word": _FILLED, "pronunciation": _FILLED}],
    "defaultVariables?": _texts,
    "preCallAPI?": {
        "method?": _METHOD,
        "timeout?": _between(1, 30),
        "headers?": _texts,
        "queryParams?": {},
        "body?": {},
    },
    "interruptionBackoffTimer?": _Rule(lambda value: 0 <= value <= 10, "from 0 to 10"),
    "backgroundSound?": _one_of("", "office", "cafe", "call_center", "static"),
    "sessionTimeoutConfig?": {"timeoutTimeInSecs?": _between(1, 43_200)},
    "postCallAnalyticsConfig?": {"dispositionMetrics?": [_METRIC]},
}
_DRAFT_FIELDS = {"singlePromptConfig", "playbooks", "globalPrompt", *DEFAULTS}
_SECTION_NAMES = {"workflow_prompt", "workflow_tools", "workflow_graph", *SECTIONS} - _DRAFT_FIELDS
# A playbook that the embedded sandbox made up has no prompt at all, and must stay publishable.
_PLAYBOOK = {"prompt?": _matching(r"(?=\s*+\S).{1,30000}", "not blank, and 30000 characters at most")}
_DRAFT_WRITE = {
    "expectedRevision?": _Rule(lambda value: type(value) is int, "a whole number"),
    "singlePromptConfig?": {"prompt?": _TEXT, "tools?": [{}], "toolRefs?": [_TEXT]},
    "playbooks?": {},
    "globalPrompt?": _GLOBAL_PROMPT,
}


def check(schema: Any, value: Any, path: str = "") -> None:
    _refuse(_problems(schema, value, path))


def _refuse(problems: Iterator[str]) -> None:
    if found := list(problems):
        raise RefusedError(400, *found)


def check_definition(definition: Any, readings: Readings) -> None:
    _refuse(_nulls(definition, "definition"))
    check(_DEFINITION, definition, "definition")
    if readings.empty_body == "refused" and definition.get("requestBody") == "":
        raise RefusedError(400, "definition.requestBody: must be valid JSON")
    auth = definition.get("auth", {})
    if readings.basic_username == "secret" and auth.get("type") == "basic":
        check(_SECRET_NAME, auth["username"], "definition.auth.username")


def check_settings(body: JsonObject, readings: Readings) -> None:
    """Refuse a null anywhere in the body, unless it clears something, and a setting that breaks a rule of its own."""
    body = dict(body)
    if readings.clear_document == "null" and "globalKnowledgeBaseId" in body:
        if body["globalKnowledgeBaseId"] == "":
            raise RefusedError(400, "globalKnowledgeBaseId: must be an id")
        if body["globalKnowledgeBaseId"] is None:
            del body["globalKnowledgeBaseId"]
    if readings.clear_variable == "null" and isinstance(body.get("defaultVariables"), dict):
        body["defaultVariables"] = {name: each for name, each in body["defaultVariables"].items() if each is not None}
    for name, value in body.items():
        _refuse(_nulls(value, name))
    check(_SETTING_TYPES, body)
    check(_SETTING_RULES, body)


def check_languages(settings: JsonObject) -> None:
    """Refuse languages that do not go together. It takes the settings as a write would leave them."""
    settings = with_defaults(settings)
    supported = settings["language"]["supported"]
    if settings["language"]["default"] not in supported:
        raise RefusedError(400, "language.default: must be one of language.supported")
    if "ta" in supported and len(supported) > 1:
        raise RefusedError(400, "language.supported: ta cannot be combined with another language")
    if "north_indic" in supported and settings["transcriberType"] != "pulse":
        raise RefusedError(400, "transcriberType: north_indic needs pulse")


def check_draft_write(body: JsonObject, readings: Readings) -> None:
    check_settings(body, readings)
    check(_DRAFT_WRITE, body)
    for name in sorted(body.keys() - _DRAFT_FIELDS - {"expectedRevision", "type"}):
        if name in _SECTION_NAMES or readings.unknown_field == "refused":
            raise RefusedError(400, f"{name}: is not a field of an agent's config")
    if not body.keys() & _DRAFT_FIELDS:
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
        check(_matching(".{0,200}", "200 characters at most"), body["label"], "label")


def check_agent(body: JsonObject, readings: Readings) -> None:
    check(_AGENT, body)
    check(_DETAILS, body)
    check_settings({key: value for key, value in body.items() if key in DEFAULTS}, readings)


def check_agent_update(body: JsonObject) -> None:
    if versioned := sorted(body.keys() & _DRAFT_FIELDS):
        raise RefusedError(400, *(f"{name}: is versioned, so write it to a branch's draft" for name in versioned))
    check(_DETAILS, body)


def check_playbooks(config: Config) -> None:
    """Refuse what a multi-agent's draft may hold but may not publish."""
    whole, playbooks = config.playbooks or {}, config.each_playbook()
    check({"playbooks?": [_PLAYBOOK], "auth?": {}}, whole, "playbooks")
    if len(playbooks) > MAX_PLAYBOOKS:
        raise RefusedError(400, f"playbooks.playbooks: must have {MAX_PLAYBOOKS} entries at most")
    for level in ("weak", "strong"):
        needed = any(str(playbook.get("authLevel")).lower() == level for playbook in playbooks)
        if needed and not whole.get("auth", {}).get(f"{level}Tools"):
            raise RefusedError(400, f"playbooks.auth.{level}Tools: a playbook's authLevel needs at least one")
