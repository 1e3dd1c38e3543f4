"""Compares a run with what its case expects: the output, the request, or the error."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from controller.model.desired import Tool
from controller.model.errors import did_you_mean, some
from controller.model.public import MASK, Difference, Request, Trial
from controller.model.values import as_text
from controller.redaction.credentials import in_data, masked, masked_unless_random
from controller.redaction.names import is_sensitive_name
from controller.runner.values import CannotRun, equal, parsed_if_json

_ABSENT = "(absent)"


def output_differences(trial: Trial, tool: Tool, expected: Any) -> tuple[Difference, ...]:
    if not (tool.definition.get("outputs") or tool.definition.get("responseVariables")):
        got = trial.output if isinstance(expected, str) else parsed_if_json(trial.output)
        return () if equal(expected, got) else (Difference("output", expected, got),)
    named = {**trial.agent, **(trial.artifacts or {})}
    known = f"the outputs are {some(list(named), 20)}"
    if not isinstance(expected, dict):
        raise CannotRun(f"'expect' must map the names of outputs to values; {known}")
    for name in expected:
        if name not in named:
            raise CannotRun(f"'expect' names '{name}', which is no output; {did_you_mean(name, named, known)}")
    return tuple(
        Difference(name, value, named[name]) for name, value in expected.items() if not equal(value, named[name])
    )


def judged_by_error(trial: Trial, case: Mapping[str, Any]) -> Trial:
    """Return the trial with the verdict of the case's `expectError`, if it has one."""
    if "expect_error" not in case:
        return trial
    expected = case["expect_error"].strip()
    if trial.error is None or expected not in trial.error:
        return replace(trial, differences=(*trial.differences, Difference("error", expected, trial.error)))
    if "expect_request" in case and trial.request is None:
        return replace(trial, error_expected=True, differences=(Difference("request", "a request", None),))
    return replace(trial, error_expected=True)


def request_differences(expected: Mapping[str, Any], real: Request, shown: Request) -> Iterator[Difference]:
    """Yield where the `real` request is not as expected. What is yielded hides all that `shown` hides."""
    if expected.get("method", real.method) != real.method:
        yield Difference("request.method", expected["method"], real.method)
    if "url" in expected and not _is_url(expected["url"].strip(), real.url):
        yield Difference("request.url", _masked_expectation(shown.url, "url", expected["url"]), shown.url)
    yield from _in_texts("query", expected.get("query", {}), _query(real.url), _query(shown.url))
    yield from _in_texts(
        "headers", _lowered(expected.get("headers", {})), _lowered(real.headers), _lowered(shown.headers)
    )
    if "body" in expected:
        yield from _in_body(expected["body"], real, shown)


def _is_url(expected: str, url: str) -> bool:
    return _address(expected) == _address(url) and ("?" not in expected or _query(expected) == _query(url))


def _address(url: str) -> str:
    return url.partition("#")[0].partition("?")[0]


def _query(url: str) -> dict[str, Any]:
    return _form(url.partition("#")[0].partition("?")[2])


def _form(text: str) -> dict[str, Any]:
    return {key: each[0] if len(each) == 1 else each for key, each in parse_qs(text, keep_blank_values=True).items()}


def _lowered(headers: Mapping[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in headers.items()}


def _in_texts(
    part: str, expected: Mapping[str, Any], real: Mapping[str, Any], shown: Mapping[str, Any]
) -> Iterator[Difference]:
    """Compare named values that travel as text, where 2 is "2", a list is a repeated name, and null is absence."""
    for name, value in expected.items():
        if _texts(value) != _texts(real.get(name)):
            wanted = _ABSENT if value is None else value
            yield _difference((part, name), wanted, real.get(name, _ABSENT), shown.get(name, _ABSENT))


def _texts(value: Any) -> list[str]:
    return [] if value is None else list(map(as_text, value if isinstance(value, list) else [value]))


def _in_body(expected: Any, real: Request, shown: Request) -> Iterator[Difference]:
    text, shown_text = real.body or "", shown.body or ""
    data = parsed_if_json(text)
    if isinstance(expected, str):
        if expected.strip() != text.strip() and not equal(parsed_if_json(expected), data):
            yield Difference("request.body", _masked_expectation(shown.body, "requestBody", expected), shown.body)
    elif (
        expected
        and isinstance(expected, dict)
        and isinstance(data, str)
        and "urlencoded" in _lowered(real.headers).get("content-type", "").lower()
    ):
        yield from _in_texts("body", expected, _form(text), _form(shown_text))
    else:
        yield from _in_json(("body",), expected, data, parsed_if_json(shown_text))


def _in_json(path: tuple[str, ...], expected: Any, real: Any, shown: Any) -> Iterator[Difference]:
    """A mapping may have more keys than are expected, unless none are. A list has just the expected items."""
    if expected and isinstance(expected, list) and isinstance(real, list) and len(expected) == len(real):
        expected, real = dict(enumerate(expected)), dict(enumerate(real))
        shown = dict(enumerate(shown)) if isinstance(shown, list) else shown
    if expected and isinstance(expected, dict) and isinstance(real, dict):
        for key, item in expected.items():
            visible = shown.get(key, MASK) if isinstance(shown, dict) else MASK
            yield from _in_json((*path, str(key)), item, real.get(key, _ABSENT), visible if key in real else _ABSENT)
    elif not equal(expected, real):
        yield _difference(path, expected, real, shown)


def _masked_expectation(shown: Any, field: str, expected: Any) -> Any:
    """Mask an expected value. A random-looking one is only an id unless the request has a masked part as well."""
    return in_data((field,), expected, masked if MASK in as_text(shown) else masked_unless_random)


def _difference(path: tuple[str, ...], expected: Any, real: Any, shown: Any) -> Difference:
    # A wrong guess at a credential is likely another one.
    is_secret = (real != shown and not isinstance(expected, dict)) or any(map(is_sensitive_name, path[1:]))
    safe = MASK if is_secret and expected != _ABSENT else _masked_expectation(shown, "requestBody", expected)
    return Difference(".".join(("request", *path)), safe, shown)
