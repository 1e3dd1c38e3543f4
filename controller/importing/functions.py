"""Turns the function definitions of OpenAI, Anthropic, MCP and Vapi into tools."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from controller.documents.files import Derived
from controller.importing.candidates import (
    Candidate,
    credential_variable,
    literal_request,
    operation_of,
    secrets_of,
    undescribed,
)
from controller.importing.inputs import Input
from controller.importing.nesting import NestingChoice
from controller.importing.operations import derive, fitted
from controller.importing.schemas import MOST_PARAMETERS, SCALARS, InputShape, Schemas, parameter, parameter_name
from controller.importing.spec import Node, Refused
from controller.model.errors import some
from controller.model.values import Definition, as_text, dig, map_scalars
from controller.platforms.base import Platform
from controller.redaction.names import is_sensitive_name
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_body import PLACEHOLDER
from controller.tool_types.api_lint import SYSTEM_VARIABLES

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
# What is carried over, and the bookkeeping of an export. Any other key is reported as lost.
_ACCOUNTED_FOR = {
    *("type", "name", "description", "function", "server", "url", "method", "body", "headers", "timeoutSeconds"),
    *("id", "orgId", "createdAt", "updatedAt", *_SCHEMA_KEYS),
}
_VAPI_VARIABLES = {"customer.number": "user_number", "phoneNumber.number": "agent_number", "call.id": "call_id"}
_VAPI_SECONDS = 20
_DERIVED = ("queryParams", "requestBody", "llmParameters")
_MEND = "correct the definition, or write this tool by hand"


def entries(data: Any) -> list[Any]:
    places = (dig(data, "result", "tools"), dig(data, "tools"), dig(data, "model", "tools"), data, [data])
    return next(each for each in places if isinstance(each, list))


def candidates(data: Any, platforms: Sequence[Platform] = ()) -> Iterator[Candidate]:
    """Yield a candidate for each definition, whether it is alone, in a list, or under `tools` or `result.tools`.

    `platforms` are those of the project's real environments.
    """
    for number, entry in enumerate(entries(data), 1):
        names = (dig(entry, "function", "name"), dig(entry, "name"))
        names = names[::-1] if dig(entry, "type") == "apiRequest" else names
        name = next((each for each in names if isinstance(each, str) and each.strip()), None)
        try:
            yield _candidate(entry, name, platforms)
        except Refused as refusal:
            yield Candidate(name or f"tool_{number}", reason=str(refusal))
        except RecursionError:
            yield Candidate(name or f"tool_{number}", reason=f"the definition is nested too deeply; {_MEND}")


def _candidate(entry: Any, name: str | None, platforms: Sequence[Platform]) -> Candidate:
    lost: list[str] = []
    if not isinstance(entry, dict):
        raise Refused("the definition is not a mapping", _MEND)
    kind = entry.get("type")
    if kind not in (None, "function", "custom", "apiRequest"):
        raise Refused(f"the type {quoted(str(kind))} is its vendor's own, not a function", "write this tool by hand")
    if name is None:
        raise Refused("the definition has no name", "give it one")
    if "format" in entry:
        raise Refused("the tool takes free text, not parameters", "write this tool by hand")
    function, server = _mapping(entry, "function"), _mapping(entry, "server")
    for holder in (entry, function, server):
        lost += [
            f"the setting {quoted(str(key))}" for key, value in holder.items() if value and key not in _ACCOUNTED_FOR
        ]
    texts = (entry.get("description"), function.get("description"), entry.get("title"))
    description = next((each.strip() for each in texts if isinstance(each, str) and each.strip()), None)
    has_statics = kind == "apiRequest" or (function and isinstance(entry.get("parameters"), list))
    statics = (entry.get("parameters") or []) if has_statics else []

    if kind == "apiRequest":
        headers = _mapping(_mapping(entry, "headers"), "properties")
        fields, derived = _api_call(
            entry, entry.get("method"), _mapping(entry, "body"), headers, statics, lost, platforms
        )
    else:
        holder = function or entry
        schema = _mapping(holder, next((key for key in _SCHEMA_KEYS if key in holder), "parameters"))
        if server.get("url"):
            headers = {key: {"value": value} for key, value in _mapping(server, "headers").items()}
            fields, derived = _api_call(server, "POST", schema, headers, statics, lost, platforms)
            lost.append("Vapi's envelope: the server gets the arguments alone, as JSON, and answers without 'results'")
        else:
            if statics:
                lost.append("the static parameters")
            if server:
                lost.append("the setting 'server'")
            parameters, derived = _client_parameters(schema, lost, platforms)
            fields = {"type": "client_tool", **({"llmParameters": parameters} if parameters else {})}
    warnings = [] if description else [undescribed("its name")]
    asked = fields.get("llmParameters", ())
    if bare := [quoted(each["name"]) for each in asked if each["description"].partition(" (")[0] == each["name"]]:
        warnings.append(f"the model gets only a name for {some(bare)}; describe each such parameter")
    fields = {"type": fields["type"], "description": description or name.strip(), **fields}
    return Candidate(name, fields, list(dict.fromkeys(lost)), secrets_of(fields), warnings=warnings, derived=derived)


def _mapping(holder: Node, key: str) -> Node:
    value = holder.get(key) or {}
    if not isinstance(value, dict):
        raise Refused(f"its {quoted(key)} is not a mapping", _MEND)
    return value


def _client_parameters(schema: Node, lost: list[str], platforms: Sequence[Platform]) -> tuple[list[Node], Derived]:
    schemas = Schemas(operation_of(schema, "POST", "/", {}).spec)
    whole = next(schemas.shapes([schema]))
    if isinstance(whole, Refused):
        raise whole
    if schema.get("type") and whole.kind != "object":
        raise Refused("its parameters are not an object's properties", _MEND)
    if whole.is_free_form and whole.keywords.get("additionalProperties"):
        lost.append("the parameters that the schema does not name")
    if schema.keys() & {"oneOf", "anyOf"}:
        lost.append("every branch of its parameters but the first")
    members = whole.properties or {name: [] for name in sorted(whole.required)}
    shapes = {name: list(schemas.shapes(nodes)) for name, nodes in members.items()}
    scalars = {
        name: next((each for each in found if isinstance(each, InputShape) and each.kind in SCALARS), None)
        for name, found in shapes.items()
    }
    nests = len(platforms) == 1 and platforms[0].nests and not all(scalars.get(name, True) for name in whole.required)
    choice = NestingChoice(schemas, [Input(("body",), [schema], required=True)], (), {}, takes_optional=True)
    parameters, nested = [], {}
    for name, shape in scalars.items():
        is_required, first = name in whole.required, shapes[name][0]
        what = f"cannot be read: {first.cause}" if isinstance(first, Refused) else f"is of type {first.kind}"
        remedy = "a client tool takes text, numbers and booleans, so make it one of those, or optional"
        if nests and not shape:
            try:
                nested[name] = choice.schema(("body", name), members[name])
                shape = InputShape("text", {"description": nested[name].get("description")})
            except Refused as refusal:
                what, remedy = f"cannot be had: {refusal.cause}", "simplify it, or make it optional"
        if shape:
            parameters.append(parameter(name, shape, name, required=is_required))
        elif is_required:
            raise Refused(f"the required parameter {quoted(name)} {what}", remedy)
        else:
            lost.append(f"the optional parameter {quoted(name)}, which {what}")
    if len(parameters) > MOST_PARAMETERS:
        raise Refused(f"it has over {MOST_PARAMETERS} parameters", "remove some")
    lost += choice.lost
    return parameters, Derived({}, nested, platforms[0].name if nests else None)


def _api_call(
    target: Node, method: Any, schema: Node, headers: Node, statics: Any, lost: list[str], platforms: Sequence[Platform]
) -> tuple[Definition, Derived]:
    """Derive the inputs as an operation's are, and put them in the request that Vapi has written out."""
    if not isinstance(target.get("url"), str) or not isinstance(method, str):
        raise Refused("it lacks a 'url' or a 'method'", _MEND)
    if not isinstance(statics, list) or not all(isinstance(dig(each, "key"), str) for each in statics):
        raise Refused("its static parameters are not a list of {key, value}", _MEND)
    values = {
        key: dig(each, "value") if dig(each, "value") is not None else dig(each, "default") or None
        for key, each in headers.items()
    }
    asked = dig(target, "headers", "required")
    asked = asked if isinstance(asked, list) else []
    # The model is never asked for a credential.
    for key in (each for each in values if each in asked and values[each] is None and is_sensitive_name(each)):
        values[key] = "Bearer " * (key.lower() == "authorization") + credential_variable(
            target["url"], parameter_name(key)
        )
    written = [(key, as_text(value)) for key, value in map_scalars(values, _translated).items() if value is not None]
    request = literal_request(method, _translated(target["url"]), written, lost)
    method = request["method"]

    properties = dict(_mapping(schema, "properties"))
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    fixed = dict(_values_in(properties))
    for each in statics:
        properties.setdefault(each["key"], {})
        fixed[each["key"]] = each.get("value")
    fixed = map_scalars(fixed, _translated)
    # A placeholder in the URL or a header is filled from the argument of the same name.
    used = [name for name in _placeholders(request) if name in properties]
    for name in used:
        if name in fixed:
            raise Refused(f"the fixed input {quoted(name)} is also a placeholder", "write its value in its place")
    node: Node = {"parameters": []}
    for key, each in headers.items():
        if values[key] is None:
            node["parameters"].append({"name": key, "in": "header", "required": key in asked, "schema": each})
    if method == "GET":
        for key, each in properties.items():
            place = "path" if key in used else "query"
            node["parameters"].append({"name": key, "in": place, "required": key in (*used, *required), "schema": each})
    elif properties or schema.keys() - {"type", "properties", "required", "additionalProperties", "description"}:
        body = {**schema, "properties": properties, "required": [*required, *used]}
        node["requestBody"] = {"content": {"application/json": {"schema": body}}}
    path = "/" + "/".join(f"{{{name}}}" for name in used if method == "GET")
    operation = operation_of(schema, method, path, node)
    try:
        derived = fitted(
            partial(derive, operation, server="https://api.invalid", fixed=fixed, has_auth=True), platforms
        )
    except Refused as refusal:
        # A plain manifest has no 'inputs' or 'fixed', of which the usual remedies speak.
        raise Refused(refusal.cause, "make it a static parameter, or write this tool by hand") from None

    fields = {**request, **{key: derived.fields[key] for key in _DERIVED if derived.fields.get(key)}}
    own = request.get("headers", {})
    added = {
        key: value for key, value in derived.fields.get("headers", {}).items() if key.lower() not in map(str.lower, own)
    }
    if own or added:
        fields["headers"] = {**own, **added}
    lost += derived.lost
    lost += [f"the optional input {quoted(name)}" for name in derived.optional_inputs]
    if "queryParams" in fields:
        lost.append("the body: a GET has none, so its inputs go in the query")
    known = {*SYSTEM_VARIABLES, *(each["name"] for each in fields.get("llmParameters", ()))}
    lost += [
        f"Vapi's value for {quoted(name)}: give the agent that variable"
        for name in _placeholders(fields)
        if name not in known
    ]
    seconds = target["timeoutSeconds"] if type(target.get("timeoutSeconds")) in (int, float) else _VAPI_SECONDS
    if not 1 <= seconds <= 30:
        lost.append("its timeout: a tool waits from 1 to 30 seconds")
    return {**fields, "timeout": round(max(1, min(seconds, 30)) * 1000)}, Derived(
        {}, derived.inputs.schemas, derived.inputs.platform
    )


def _values_in(properties: Node, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the properties to which Vapi's dashboard has given a `value`, by their dotted names."""
    for key, each in properties.items():
        if dig(each, "value") not in (None, ""):
            yield f"{prefix}{key}", each["value"]
        elif isinstance(dig(each, "properties"), dict):
            yield from _values_in(each["properties"], f"{prefix}{key}.")


def _placeholders(fields: Definition) -> list[str]:
    text = " ".join(str(fields.get(key, "")) for key in ("url", "headers", "queryParams", "requestBody"))
    return list(dict.fromkeys(PLACEHOLDER.findall(text)))


def _translated(value: Any) -> Any:
    """Return a scalar with system variables in place of Vapi's. The rest of Liquid has no counterpart."""
    if not isinstance(value, str):
        return value
    if "{%" in value or re.search(r"\{\{[^{}|]*+\|", value):
        raise Refused("a value uses a Liquid tag or filter", "replace it with a constant or a plain {{variable}}")
    return PLACEHOLDER.sub(lambda match: "{{" + _VAPI_VARIABLES.get(match["name"], match["name"]) + "}}", value)
