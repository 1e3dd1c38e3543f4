"""Renders an api_call's request, signs and sends it if asked to, and picks its response variables."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any
from urllib.parse import quote_plus

from controller.documents.text import to_text
from controller.model.desired import Tool, secret_variable
from controller.model.errors import ToolsyncError
from controller.model.frozen import frozen
from controller.model.public import MASK, Request, Trial
from controller.model.regex import regex
from controller.model.values import Definition, as_text
from controller.redaction.credentials import masked
from controller.redaction.names import reads_as_secret_name
from controller.redaction.scrubbing import masked_names
from controller.runner.expectations import request_differences
from controller.runner.values import (
    CannotRun,
    RunFailed,
    masked_request,
    named_credentials,
    parsed_if_json,
    request_credentials,
    url_encoded,
)
from controller.tool_types.api_body import PLACEHOLDER, STRING_OR_PLACEHOLDER
from controller.tool_types.api_schema import AUTH_SECRET_FIELD
from controller.tool_types.rehearsing import Rehearsal

_JSON_START = regex(r"\s*(?:\[|\{(?!\{))")
_IN_AUTHORITY = regex(r"\w+://[^/?#]*")
_CONTROL = regex(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")

SecretValue = Callable[[str], str | None]

# items.0.id, which JSONPath itself writes as items[0].id. Quoted keys are matched only to be passed over.
_DOTTED_INDEX = regex(r"""'[^']*'|"[^"]*"|\[\?.*\]|(?<!\.)\.(?P<index>\d+)(?=[.\[]|$)""")


@frozen()
class Sender:
    exchange: Callable[[Request, float], tuple[int, bytes]]  # given the seconds allowed; gives status and content
    secret_value: SecretValue


@frozen()
class ApiRun:
    tool: Tool
    secret_names: Collection[str]
    credentials: list[str]  # gains each one that is met, for the caller to scrub
    rehearsal: Rehearsal | None = None  # what the tool stands for, if it is of a vendor's own type

    def run(self, trial: Trial, arguments: Mapping[str, Any], case: Mapping[str, Any], sender: Sender | None) -> Trial:
        definition = self.tool.definition
        absent = dict.fromkeys(parameter["name"] for parameter in self.tool.tool_type.parameters(definition))
        rehearsed = self.rehearsal and self.rehearsal.values
        renderer = Renderer({**absent, **case.get("variables", {}), **arguments, **(rehearsed or {})})
        request = renderer.request(definition)
        template = self.tool.tool_type.replace_credentials((), definition, masked, self.secret_names)
        shown = renderer.request(template)
        for auth in self._auths:
            shown = signed(shown, auth, MASK)
        shown = masked_request(shown)
        self.credentials.extend(request_credentials(request, shown))
        trial = replace(trial, request=shown)
        if expected := case.get("expect_request"):
            # A vault secret's value is not at hand, so the mask stands for it here too.
            real = reduce(lambda partly, auth: signed(partly, auth, MASK), self._auths, request)
            trial = replace(trial, differences=tuple(request_differences(expected, real, shown)))
        unfilled = tuple(
            f"{{{{{name}}}}} has no value; give it under a case's 'variables'"
            for name in dict.fromkeys(map(masked_names, renderer.unfilled))
        )
        if sender is None:
            trial = replace(trial, warnings=unfilled)
            return with_response(trial, definition, parsed_if_json(case["response"])) if "response" in case else trial
        if unfilled:
            raise CannotRun(f"nothing was sent: {'; '.join(unfilled)}", trial)
        try:
            return self._sent(trial, request, sender)
        except CannotRun as error:
            raise CannotRun(str(error), trial) from None
        except ToolsyncError as error:
            return replace(trial, error=str(error))

    @property
    def _auths(self) -> list[Mapping[str, str]]:
        own = self.tool.definition.get("auth") or {"type": "none"}
        return [own, *(self.rehearsal.auths if self.rehearsal else ())]

    def _sent(self, trial: Trial, request: Request, sender: Sender) -> Trial:
        for auth in self._auths:
            if values := auth_values(auth, sender.secret_value, self.secret_names):
                self.credentials.extend(values)
                request = signed(request, auth, values[0])
                check_headers(request.headers)
        status, content = sender.exchange(request, self.tool.definition["timeout"] / 1000)
        response = parsed_if_json(to_text(content, "replace"))
        # A live answer may also hold credentials that were not in the request.
        self.credentials.extend(named_credentials("requestBody", response))
        trial = replace(trial, status=status, output=response)
        if not 200 <= status < 300:
            remark = "; redirects are not followed" if 300 <= status < 400 else ""
            return replace(trial, error=f"the server answered HTTP {status}{remark}")
        return with_response(trial, self.tool.definition, response)


class Renderer:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self.unfilled: dict[str, None] = {}

    def request(self, definition: Definition) -> Request:
        if not definition.get("url") or not definition.get("method"):
            raise RunFailed("a request needs both 'method' and 'url'")
        url = self._url(definition["url"])
        for pair in definition.get("queryParams", ()):
            url = with_query(url, self._query_part(pair["key"]), self._query_part(pair["value"]))
        headers = {
            self._fill(name, as_text): self._fill(value, as_text).strip(" \t")
            for name, value in definition.get("headers", {}).items()
        }
        body = None
        if template := definition.get("requestBody"):
            media_type = next((value for name, value in headers.items() if name.lower() == "content-type"), None)
            if media_type is None:
                is_form = re.match(r"[\w.%\[\]-]+=", template)
                media_type = headers["Content-Type"] = f"application/{'x-www-form-urlencoded' if is_form else 'json'}"
            body = self._body(template, media_type.lower())
        check_headers(headers)
        return Request(definition["method"], url, headers, body)

    def _url(self, template: str) -> str:
        def fill(match: re.Match[str]) -> str:
            if match.start() == 0:
                return self._value(match, as_text)
            in_authority = _IN_AUTHORITY.fullmatch(match.string, 0, match.start())
            return self._value(match, lambda value: url_encoded(value, ":" if in_authority else ""))

        return PLACEHOLDER.sub(fill, template.strip())

    def _query_part(self, template: str) -> str:
        pieces, done = [], 0
        for match in PLACEHOLDER.finditer(template):
            pieces += [url_encoded(template[done : match.start()]), self._value(match, url_encoded)]
            done = match.end()
        return "".join(pieces) + url_encoded(template[done:])

    def _body(self, template: str, media_type: str) -> str:
        if "json" in media_type or _JSON_START.match(template):
            return STRING_OR_PLACEHOLDER.sub(self._json_part, template)
        if "x-www-form-urlencoded" in media_type:
            return self._fill(template, lambda value: quote_plus(as_text(value), errors="replace"))
        return self._fill(template, _in_xml if "xml" in media_type else as_text)

    def _json_part(self, match: re.Match[str]) -> str:
        if match["name"]:
            return self._value(match, lambda value: json.dumps(value, ensure_ascii=False))
        return self._fill(match[0], _in_json_string)

    def _fill(self, template: str, encode: Callable[[Any], str]) -> str:
        return PLACEHOLDER.sub(lambda match: self._value(match, encode), template)

    def _value(self, match: re.Match[str], encode: Callable[[Any], str]) -> str:
        if match["name"] in self._values:
            return encode(self._values[match["name"]])
        self.unfilled[match["name"]] = None
        return match[0]


def _in_xml(value: Any) -> str:
    return html.escape(as_text(value))


def _in_json_string(value: Any) -> str:
    return json.dumps(as_text(value), ensure_ascii=False)[1:-1]


def with_query(url: str, key: str, value: str) -> str:
    address = url.partition("#")[0]
    separator = "?" if "?" not in address else "" if address.endswith(("?", "&")) else "&"
    return f"{address}{separator}{key}={value}"


def check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if _CONTROL.search(name + value):
            raise RunFailed(f"the header '{name}' would hold a line break or another control character")


def auth_values(auth: Mapping[str, str], secret_value: SecretValue, declared: Collection[str]) -> list[str]:
    """Return the credential to sign a request with, followed by the values that it was made from."""
    if auth["type"] == "none":
        return []
    name = auth[AUTH_SECRET_FIELD[auth["type"]]]
    secret = secret_value(name)
    if not secret:
        shown = secret_variable(name) if reads_as_secret_name(name, declared) else "TOOLSYNC_SECRET_<the name in auth>"
        raise CannotRun(f"--send needs the secret's value; set {shown}")
    if auth["type"] != "basic":
        return [secret.strip()]
    secret_user = secret_value(auth["username"]) if auth["username"] in declared else None
    pair = f"{secret_user or auth['username']}:{secret}"
    return [b64encode(pair.encode(errors="replace")).decode(), secret, secret_user or ""]


def signed(request: Request, auth: Mapping[str, str], credential: str) -> Request:
    if auth["type"] == "none":
        return request
    if auth["type"] != "api_key":
        name, value = "Authorization", f"{auth['type'].title()} {credential}"
    elif auth["location"] == "header":
        name, value = auth["name"], auth.get("prefix", "") + credential
    else:
        return replace(request, url=with_query(request.url, url_encoded(auth["name"]), url_encoded(credential)))
    others = {key: text for key, text in request.headers.items() if key.lower() != name.lower()}
    return replace(request, headers={**others, name: value})


def with_response(trial: Trial, definition: Definition, response: Any) -> Trial:
    picked, faults = {}, []
    variables = definition.get("responseVariables", ())
    for variable in variables:
        try:
            picked[variable["variableName"]] = _found(variable["jsonPath"].strip(), response)
        except RunFailed as fault:
            faults.append(f"response variable '{variable['variableName']}': {fault}")
    return replace(trial, output=response, agent=picked if variables else response, error="; ".join(faults) or None)


def _found(path: str, response: Any) -> Any:
    import jsonpath

    rooted = path if path.startswith("$") else f"${path}" if path.startswith(("[", ".")) else f"$.{path}"
    try:
        query = jsonpath.compile(_DOTTED_INDEX.sub(lambda m: f"[{m['index']}]" if m["index"] else m[0], rooted))
        # The library would parse a text as JSON.
        matches = ([response] if rooted == "$" else []) if isinstance(response, str) else query.findall(response)
    except (jsonpath.JSONPathError, RecursionError, OverflowError, TypeError, ValueError, re.error):
        raise RunFailed(f"{path} is not a valid JSONPath") from None
    if not matches:
        raise RunFailed(f"nothing is at {path} in the response")
    return matches[0] if isinstance(query, jsonpath.JSONPath) and query.singular_query() else matches
