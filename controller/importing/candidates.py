"""What each format yields to `toolsync import`, and the parts that the formats share, such as a written-out request."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any
from urllib.parse import unquote

from controller.documents.files import Derived
from controller.documents.variables import STAND_IN, stand_in
from controller.importing.servers import api_key, basic, bearer, secret_prefix
from controller.importing.spec import Node, Operation, Refused, Spec
from controller.model.frozen import frozen
from controller.model.regex import regex
from controller.model.values import Definition
from controller.redaction.names import is_literal
from controller.tool_types.api_schema import AUTH_SECRET_FIELD

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_URL = regex(r"(?P<scheme>https?://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#@]+)(?P<path>[^?#]*)\??(?P<query>[^#]*)", re.I)
# The sender works these out for each request, so a copied value would be wrong.
_COMPUTED_HEADERS = ("content-length", "accept-encoding", "connection", "transfer-encoding")
_API_KEY = regex(
    r"(?:api|access|app|auth|subscription|functions?|secret|private)[-_]?(?:key|token)$|^(?:x-)?(?:key|token)$", re.I
)


@frozen()
class Candidate:
    """One tool of a foreign file, or one test or agent.

    `fields` are a manifest's keys without `name`. Their text is literal: the writer escapes `${x}`, and turns any
    credential that is left in a header, a URL or a body into a variable.
    """

    name: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    lost: Sequence[str] = ()  # phrases for the user, each about something that the manifest does not carry over
    secrets: Sequence[str] = ()  # the names that `auth` refers to
    reason: str | None = None  # why it cannot be imported, with the remedy
    optional_inputs: Sequence[str] = ()  # those of an operation that are not sent
    warnings: Sequence[str] = ()
    kind: str = "tool"
    prompt: str = ""
    needs: Sequence[tuple[str, str]] = ()  # the kind and the name of each tool and test that it uses
    derived: Derived | None = None  # what its schema says beyond `fields`
    hint: str = ""  # ends a remedy that speaks of a manifest's keys, by saying where to write them


def undescribed(instead: str) -> str:
    return f"it has no description, so the model gets only {instead}; add one that says when to call it"


def is_api_key(name: str) -> bool:
    """Tell whether a spec's header or query input is plainly the API's own key. A bare `key` or `token` may be data."""
    return bool(_API_KEY.search(name)) and name.lower() not in ("key", "token")


def credential_variable(url: str, name: str) -> str:
    """Return the stand-in of a variable for a credential. It is named after the host, so no other API's is sent."""
    stem = secret_prefix(url).lower()
    return stand_in(f"{'v_' * stem[0].isdigit()}{stem}_{name.lower()}")


def literal_request(
    method: str, url: str, headers: Iterable[tuple[str, str]], lost: list[str], user: str | None = None
) -> Definition:
    """Return an `api_call`'s request. Its first bearer token, password or API key gives way to `auth`."""
    if method.upper() not in _METHODS:
        shown = method.upper() if method.upper() in ("HEAD", "OPTIONS", "TRACE") else "its method"
        raise Refused(f"a tool cannot send {shown}", f"use one of {', '.join(_METHODS)}")
    parts = _URL.match(url.strip())
    if not parts and not url.startswith("{{"):
        raise Refused("the URL does not start with https:// or http:// and a host", "write the address out")
    host = parts["host"] if parts else "api"
    kept: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for name, value in headers:
        if name.lower() == "cookie":
            lost.append("cookies")
        elif name.lower() in _COMPUTED_HEADERS:
            lost.append(f"the header {name}")
        else:
            name = spellings.setdefault(name.lower(), name)
            kept[name] = f"{kept[name]}, {value}" if kept.get(name, value) != value else value
    query = parts["query"].split("&") if parts and parts["query"] else []
    auth = take_auth(host, kept, query, user is not None or bool(parts and parts["user"]))
    if parts:
        url = parts["scheme"].lower() + host + parts["path"] + ("?" + "&".join(query) if query else "")
    fields = {"type": "api_call", "method": method.upper(), "url": url, "auth": auth, "headers": kept}
    return {key: value for key, value in fields.items() if value}


def take_auth(host: str, headers: dict[str, str], query: list[str], has_user: bool) -> dict[str, str] | None:
    """Remove the credential that `auth` will send. As in curl, an Authorization header wins over a user.

    A value that is a variable's stand-in counts as a credential, whatever its name.
    """
    stem = secret_prefix(host)
    header = next((name for name in headers if name.lower() == "authorization"), None)
    if header and is_literal(headers[header]):
        scheme = headers[header].split()[0].lower()
        if scheme in ("bearer", "basic"):
            del headers[header]
            return basic(stem) if scheme == "basic" else bearer(stem)
    if has_user and not header:
        return basic(stem)
    for name, value in headers.items():
        if (_API_KEY.search(name) and is_literal(value)) or STAND_IN.fullmatch(value):
            del headers[name]
            return api_key(stem, name, "header")
    for pair in query:
        name, _, value = pair.partition("=")
        if (_API_KEY.search(unquote(name)) and is_literal(value)) or STAND_IN.fullmatch(value):
            query.remove(pair)
            return api_key(stem, unquote(name), "query")
    return None


def secrets_of(fields: Mapping[str, Any]) -> list[str]:
    auth = fields.get("auth", {})
    return [auth[key] for key in ("username", *AUTH_SECRET_FIELD.values()) if key in auth]


def operation_of(schema: Node, method: str, path: str, node: Node) -> Operation:
    """Return an operation of a spec in which the schema's own references, such as #/$defs/Size, resolve."""
    root = {**schema, "openapi": "3.1.0", "paths": {path: {method.lower(): node}}}
    content = json.dumps(root, default=str).encode()
    return Spec("definition.json", {"definition.json": content}.get).operations()[0]
