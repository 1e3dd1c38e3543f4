"""Turns an operation of a spec into the fields of an `api_call`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote

from controller.documents.files import Derived
from controller.documents.parsing import Bare
from controller.documents.slips import invisible_in
from controller.importing.inputs import Asked, Input, InputChoice, Path, check_count, label, literal
from controller.importing.nesting import NestingChoice
from controller.importing.schemas import BY_HAND, Schemas, parameter, parameter_name, prose, text_of
from controller.importing.servers import auth_of, base_url, bearer, secret_prefix
from controller.importing.spec import Node, Operation, Refused
from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.regex import regex
from controller.model.values import map_scalars, one_or_many
from controller.platforms.base import Platform
from controller.tool_types.api_body import PLACEHOLDER, body_text, json_fault
from controller.tool_types.api_lint import SYSTEM_VARIABLES
from controller.tool_types.api_schema import runs_together

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"

_PLACES = ("path", "query", "header", "cookie")
_BODY = ("body",)
_IN_PATH = regex(r"\{([^{}]+)\}")
_HEADER_NAME = regex(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# These follow from the body and the URL.
_IMPLIED_HEADERS = ("content-type", "content-length", "host")
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "spaceDelimited": " ", "pipeDelimited": "|"}
_ANY_OBJECT = {"type": "object"}


class Caution(NamedTuple):
    code: str
    cause: str
    remedy: str


@frozen()
class DerivedTool:
    fields: Node  # a manifest's keys without `name`; a ${x} in them is literal text
    warnings: list[Caution]
    optional_inputs: list[str]  # those not sent, as `inputs` would name them
    inputs: Derived
    has_array: bool  # in a JSON body
    lost: Sequence[str] = ()


def tool_name(operation: Operation) -> str:
    return shortened(snake_case(operation.id or "") or snake_case(f"{operation.method.lower()} {operation.path}"))


def snake_case(text: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])", "_", text)
    return re.sub(r"[^A-Za-z0-9]+", "_", words).strip("_").lower()


def shortened(name: str) -> str:
    """Return a name of at most 64 characters, which is the same every time."""
    return name if len(name) <= 64 else f"{name[:55]}_{sha256(name.encode()).hexdigest()[:8]}"


def derive(
    operation: Operation,
    *,
    server: str | None = None,
    inputs: Sequence[str] = (),
    fixed: Mapping[str, Any] | None = None,
    has_auth: bool = False,
    nests: bool = False,
) -> DerivedTool:
    """Return the tool for an operation, or raise Refused.

    `has_auth` says that the manifest has its own `auth`, and `nests` that arrays, objects and unions are asked whole.
    """
    if operation.method not in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        raise Refused(f"a tool cannot make a {operation.method} request", "use a GET, POST, PUT, PATCH or DELETE")
    base = base_url(operation, server)
    request = _Request(operation, inputs, fixed or {}, NestingChoice if nests else InputChoice)
    auth = request.signed(auth_of(operation, base, has_auth=has_auth), base, has_auth=has_auth)
    texts = dict.fromkeys(prose(operation.node.get(key)) for key in ("summary", "description"))
    fields = {
        "type": "api_call",
        "description": "\n\n".join(filter(None, texts))[:1000].rstrip() or operation.route,
        "method": operation.method,
        **request.fields(base),
        **({"auth": auth} if auth else {}),
    }
    warnings = []
    if _is_true(operation.node.get("deprecated")):
        cause = f"the spec marks {operation.route} as deprecated"
        warnings.append(Caution("deprecated-operation", cause, "move to the operation that replaces it"))
    optional = [request.choice.spelling(path) for path in request.omitted]
    if request.is_body_empty:
        names = [name for name, path in zip(optional, request.omitted, strict=True) if path[0] == "body"]
        remedy = f"name those to send under 'inputs' or 'fixed': {some(names)}"
        warnings.append(Caution("empty-body", "the body's properties are all optional, so none is sent", remedy))
    lost = request.choice.lost if isinstance(request.choice, NestingChoice) else ()
    return DerivedTool(fields, warnings, optional, Derived(request.names, request.nested), request.has_array, lost)


def fitted(
    attempt: Callable[..., DerivedTool], platforms: Sequence[Platform], *, keeps_arrays: bool = False
) -> DerivedTool:
    """Return what `derive` gives in the portable form, or else in that of the one platform that is to hold the tool.

    With `keeps_arrays`, an array in the portable body is no reason for the latter, since it need not be translated.
    """
    nesting = next((each for each in platforms if each.nests), None)
    try:
        tool = attempt(nests=False)
    except Refused as refusal:
        if nesting is None:
            raise
        tool = attempt(nests=True)
        if platforms[1:]:
            remedy = f"give it a value under 'fixed', or keep the tool to {nesting.title} with 'environments'"
            raise Refused(refusal.cause, remedy) from None
    else:
        if nesting is None or platforms[1:] or keeps_arrays or not tool.has_array:
            return tool
        tool = attempt(nests=True)
    return replace(tool, inputs=replace(tool.inputs, platform=nesting.name))


class _Request:
    def __init__(
        self, operation: Operation, inputs: Sequence[str], fixed: Mapping[str, Any], choice: type[InputChoice]
    ) -> None:
        self._operation = operation
        self._schemas = Schemas(operation.spec)
        # Some specs tell two operations of one path apart by a fragment.
        self._path = "/" + operation.path.partition("#")[0].removeprefix("/")
        self._declared = {(each["in"].lower(), each["name"]): each for each in operation.parameters}
        self._inputs = self._parameters()
        body = self._swagger_body() or self._request_body()
        self._media_type = body[0] if body else ""
        self._body: Input | None = body[1] if body else None
        self.choice = choice(self._schemas, [*self._inputs, *filter(None, [self._body])], inputs, fixed)
        self._asked: dict[str, Node] = {}
        self.omitted: list[Path] = []
        self.names: dict[str, str] = {}
        self.nested: dict[str, Node] = {}
        self.is_body_empty = self.has_array = False

    # What the spec declares

    def _parameters(self) -> list[Input]:
        in_path = {("path", name): self._declared.get(("path", name), {}) for name in _IN_PATH.findall(self._path)}
        found = []
        for (place, name), node in (in_path | self._declared).items():
            required = place == "path" or _is_true(node.get("required"))
            if place not in (*_PLACES, "body", "formdata") and required:
                raise Refused(f"the input '{name}' is in '{place}', which is no part of a request", "correct the spec")
            is_implied = place == "header" and name.lower() in _IMPLIED_HEADERS
            if place in _PLACES and not is_implied and (place != "path" or (place, name) in in_path):
                content = node.get("content")
                holder = next(iter(content.values())) if content and isinstance(content, dict) else node
                schema = holder.get("schema", holder) if isinstance(holder, dict) else {}
                repeats = place == "query" and not content and self._style(node)[1]
                found.append(Input((place, name), [schema], required, prose(node.get("description")), repeats=repeats))
        return sorted(found, key=lambda each: _PLACES.index(each.path[0]))

    def _swagger_body(self) -> tuple[str, Input] | None:
        whole = [node for (place, _), node in self._declared.items() if place == "body"]
        form = {name: node for (place, name), node in self._declared.items() if place == "formdata"}
        if not whole and not form:
            return None
        types = [each for each in one_or_many(self._operation.inherited("consumes")) if isinstance(each, str)]
        if whole:
            node = whole[-1]
            return self._body_of(_preferred(types or [JSON]), node.get("schema"), node)
        required = [name for name, node in form.items() if _is_true(node.get("required"))]
        forms = [each for each in types if _essence(each) == FORM or _essence(each).startswith("multipart/")]
        schema = {"properties": form, "required": required}
        return self._body_of(_preferred(forms or [FORM]), schema, {"required": bool(required)})

    def _request_body(self) -> tuple[str, Input] | None:
        node = self._operation.request_body or {}
        content = self._operation.resolve(node.get("content"))
        if not content or not isinstance(content, dict):
            return self._body_of(JSON, None, node) if content or _is_true(node.get("required")) else None
        media_type = _preferred(list(content))
        media = self._operation.resolve(content[media_type])
        return self._body_of(media_type, media.get("schema") if isinstance(media, dict) else None, node)

    def _body_of(self, media_type: str, schema: Any, node: Node) -> tuple[str, Input]:
        media_type = JSON if "*" in media_type and _is_json(media_type) else media_type
        required = self._operation.method != "GET" or _is_true(node.get("required"))
        telling = ("type", "properties", "items", "enum", "const", "oneOf", "anyOf", "$ref")
        try:
            self._operation.resolve(schema)
        except Refused:
            schemas = [schema]  # It is refused when it is needed.
        else:
            is_told = any(self._schemas.says([schema], key) is not None for key in (*telling, "allOf"))
            schemas = [schema if is_told else _ANY_OBJECT]
        return media_type, Input(_BODY, schemas, required, prose(node.get("description")), _is_json(media_type))

    def signed(self, auth: Node | None, base: str, *, has_auth: bool) -> Node | None:
        """Return the tool's `auth`, and leave out the inputs that it stands for."""
        own = (auth.get("location", "header"), auth.get("name", "authorization").lower()) if auth else None
        for each in list(self._inputs):
            key = (each.path[0], each.path[1].lower())
            if self.choice.wants(each.path):
                if key == own and not has_auth:
                    cause = f"the input '{each.path[1]}' is the credential that 'auth' sends"
                    raise Refused(cause, "do not name it, or give the manifest its own 'auth'")
                continue
            if key == ("header", "authorization") and key != own and each.required:
                if auth and not has_auth:
                    cause = f"the operation needs both '{auth['name']}' and an Authorization header"
                    raise Refused(cause, "give the manifest its own 'auth'")
                auth = bearer(secret_prefix(base))
            if key in (own, ("header", "authorization")):
                self._inputs.remove(each)
        return None if has_auth else auth

    # What is sent

    def fields(self, base: str) -> Node:
        in_path: dict[str, str] = {}
        query: list[Node] = []
        headers: dict[str, str] = {}
        for each in self._inputs:
            place, name = each.path
            default = self._schemas.says(each.schemas, "default") if place == "header" else None
            if self.choice.wants(each.path) or (each.required and default in (None, "")):
                if place == "cookie":
                    raise Refused(f"the input '{name}' is a cookie, which a tool cannot send", BY_HAND)
                value = self._value(each)
            elif default not in (None, ""):
                value = literal(default, f"the default of the header '{name}'")
            else:
                if place != "cookie":
                    self.omitted.append(each.path)
                continue
            node = self._declared.get((place, name), {})
            if invisible_in(literal(name, f"the name of the input '{name}'")) or not name.strip():
                raise Refused(f"the name of the input {name!a} holds an invisible character", "correct the spec")
            texts = self._texts(each.path, value, node)
            if place == "path":
                prefix = {"label": ".", "matrix": f";{quote(name)}="}.get(str(node.get("style")), "")
                in_path[name] = prefix + _encoded(texts[0], safe=",")
            elif place == "query":
                if "" in texts and runs_together(name):
                    cause = f"the input '{name}' is always empty, so its name would be read as a name and a value"
                    raise Refused(cause, "give it a value under 'fixed'")
                query += [{"key": name, "value": text} for text in texts]
            elif not _HEADER_NAME.fullmatch(name) or re.search(r"[\x00-\x08\n-\x1f]", texts[0]):
                raise Refused(f"the header {name!r} has a name or a value that HTTP does not allow", "correct it")
            else:
                headers[name] = texts[0]
        body = self._body_text()
        if body:
            headers["Content-Type"] = literal(self._media_type, "the body's media type")
        pieces = enumerate(_IN_PATH.split(self._path))
        url = base + "".join(in_path[text] if odd % 2 else _quoted(text, "/%:@!$&'()*+,;=?") for odd, text in pieces)
        optional: Node = {"headers": headers, "queryParams": query, "requestBody": body}
        optional["llmParameters"] = list(self._asked.values())
        return {"url": url, **{key: value for key, value in optional.items() if value}}

    def _body_text(self) -> str:
        body = self._body
        if body is None or not (body.required or self.choice.wants(_BODY)):
            return ""
        if not body.is_json and _essence(self._media_type) != FORM:
            cause = f"the body is {self._media_type}, and a tool can send only JSON or a form"
            raise Refused(cause, f"use an operation that takes one of those, or {BY_HAND}")
        value = self._value(body)
        self.is_body_empty = value == {} and any(path[0] == "body" for path in self.omitted)
        if body.is_json:
            self.has_array = _has_array(value)
            text = body_text(value)
            if flaw := json_fault(text):
                raise Refused(f"a constant in the body is no JSON: {flaw}", "give another under 'fixed'")
            return text
        if not isinstance(value, dict):
            raise Refused("the body is a form, but no object", "give 'body' a mapping under 'fixed'")
        return "&".join(
            f"{_quoted(str(key), '[]')}={_encoded(text)}"
            for key, member in value.items()
            for text in self._texts(("body", str(key)), member, self._declared.get(("formdata", key), {}))
        )

    def _value(self, root: Input) -> Any:
        sent = self.choice.send(root)
        check_count(len(self._asked) + sent.asked, root.path)
        self.omitted += sent.omitted
        return map_scalars(sent.value, self._as_placeholder)

    def _as_placeholder(self, value: Any) -> Any:
        if not isinstance(value, Asked):
            return value
        name = parameter_name(label(value.path))
        while name in self._asked or name in SYSTEM_VARIABLES:
            name = f"{value.path[0]}_{name}"
        self._asked[name] = parameter(name, value.shape, label(value.path), value.description)
        self.names[name] = self.choice.spelling(value.path)
        if value.schema:
            self.nested[name] = value.schema
        placeholder = f"{{{{{name}}}}}"
        return placeholder if value.shape.kind == "text" else Bare(placeholder)

    def _texts(self, path: Path, value: Any, node: Node) -> list[str]:
        """Return a value outside JSON: one text, or one for each time that its key is repeated."""
        items = one_or_many(value)
        if not items or any(each is None or isinstance(each, dict | list) for each in items):
            cause = f"the value of '{label(path)}' is null, empty or nested, which only a JSON body can hold"
            raise Refused(cause, "give it text, a number or a boolean under 'fixed'")
        texts = [str(text_of(each)) for each in items]
        style, repeats = self._style(node)
        return texts if repeats and path[0] in ("query", "body") else [_SEPARATORS.get(style, ",").join(texts)]

    def _style(self, node: Node) -> tuple[str, bool]:
        """Return how an input's items are written, and whether each repeats the key."""
        if self._operation.is_swagger:
            style = str(node.get("collectionFormat", "csv"))
            return style, style == "multi"
        style = str(node.get("style", "form"))
        return style, _is_true(node.get("explode", style == "form"))


def _has_array(value: Any) -> bool:
    return any(map(_has_array, value.values())) if isinstance(value, dict) else isinstance(value, list)


def _is_true(value: Any) -> bool:
    return value is True or value == "true"


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return _essence(media_type).endswith(("/json", "+json", "*/*", "application/*"))


def _preferred(media_types: Sequence[str]) -> str:
    def rank(each: str) -> tuple[bool, ...]:
        return _essence(each) != JSON, not _is_json(each) or "*" in each, _essence(each) != FORM, not _is_json(each)

    return min(media_types, key=rank)


def _quoted(text: str, safe: str) -> str:
    return quote(text, safe=safe, errors="replace")


def _encoded(text: str, safe: str = "") -> str:
    """Percent-encode a text but for its placeholders, which the platform encodes when it fills them in."""
    pieces = enumerate(PLACEHOLDER.split(text))
    return "".join(f"{{{{{piece}}}}}" if index % 2 else _quoted(piece, safe) for index, piece in pieces)
