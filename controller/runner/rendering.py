"""Fills in an api_call's placeholders, each encoded for its place."""

import html
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from controller.model.desired import Definition
from controller.model.trials import Request
from controller.runner.errors import RunFailed
from controller.runner.values import as_text

_PLACEHOLDER = re.compile(r"\{\{\s*(?P<name>[^{}\s\"][^{}\"]*?)\s*\}\}")
_STRING_OR_PLACEHOLDER = re.compile(rf'"(?:[^"\\]|\\.)*+"|{_PLACEHOLDER.pattern}', re.DOTALL)
_JSON_START = re.compile(r"\s*(?:\[|\{(?!\{))")
_IN_AUTHORITY = re.compile(r"\w+://[^/?#]*")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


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
            return self._value(match, lambda value: escaped(value, ":" if in_authority else ""))

        return _PLACEHOLDER.sub(fill, template.strip())

    def _query_part(self, template: str) -> str:
        pieces, done = [], 0
        for match in _PLACEHOLDER.finditer(template):
            pieces += [escaped(template[done : match.start()]), self._value(match, escaped)]
            done = match.end()
        return "".join(pieces) + escaped(template[done:])

    def _body(self, template: str, media_type: str) -> str:
        if "json" in media_type or _JSON_START.match(template):
            return _STRING_OR_PLACEHOLDER.sub(self._json_part, template)
        if "x-www-form-urlencoded" in media_type:
            return self._fill(template, lambda value: quote_plus(as_text(value), errors="replace"))
        return self._fill(template, _in_xml if "xml" in media_type else as_text)

    def _json_part(self, match: re.Match[str]) -> str:
        if match["name"]:
            return self._value(match, lambda value: json.dumps(value, ensure_ascii=False))
        return self._fill(match[0], _in_json_string)

    def _fill(self, template: str, encode: Callable[[Any], str]) -> str:
        return _PLACEHOLDER.sub(lambda match: self._value(match, encode), template)

    def _value(self, match: re.Match[str], encode: Callable[[Any], str]) -> str:
        if match["name"] in self._values:
            return encode(self._values[match["name"]])
        self.unfilled[match["name"]] = None
        return match[0]


def escaped(value: Any, safe: str = "") -> str:
    text = quote(as_text(value), safe=safe, errors="replace")
    # Left as they are, these would be read as steps of the path.
    return text.replace(".", "%2E") if text in (".", "..") else text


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
