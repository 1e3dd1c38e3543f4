"""Keeps credentials out of a trial."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from controller.model.credentials import credentials_in, is_literal, is_sensitive_name, replace_in_text
from controller.model.desired import Tool
from controller.model.public import MASK
from controller.model.scrubbing import Scrubber
from controller.model.trials import Difference, Frame, Request, Trial
from controller.runner.rendering import escaped
from controller.runner.values import as_text

# A plan masks on suspicion. A short value, as in sort_key = "price" or X-Client: shop, is more likely a word that a
# result or a URL has every right to hold, so it is not sought in other places.
_SHORTEST_SUSPECT = 8


def declared_credentials(tool: Tool, case: Mapping[str, Any], secret_names: Collection[str]) -> Iterator[str]:
    suspects = {text for name, text in tool.definition.get("headers", {}).items() if not is_sensitive_name(name)}
    for found in credentials_in((), tool.definition, secret_names):
        if len(found) >= _SHORTEST_SUSPECT or not (tool.type == "code_tool" or found in suspects):
            yield found
    for section in ("env",) if tool.type == "code_tool" else ("input", "variables"):
        for name, value in case.get(section, {}).items():
            if is_sensitive_name(name) and not isinstance(value, bool):
                yield as_text(value)


def request_credentials(request: Request, shown: Request) -> list[str]:
    """What is masked in `shown`, as a server could echo it: with its placeholders filled in."""
    found = credentials_in(("url",), request.url) + credentials_in(("requestBody",), request.body)
    for name, text in request.headers.items():
        if MASK in shown.headers.get(name, "") and (is_sensitive_name(name) or len(text) >= _SHORTEST_SUSPECT):
            found.append(text)
    return found


def masked_request(request: Request) -> Request:
    """Masks what placeholders put under sensitive names."""

    def hide(text: str) -> str:
        return text if text in (f"Bearer {MASK}", f"Basic {MASK}") else MASK

    return Request(
        request.method,
        replace_in_text(request.url.replace(escaped(MASK), MASK), hide),
        {
            name: hide(text) if is_sensitive_name(name) and is_literal(text) else text
            for name, text in request.headers.items()
        },
        request.body and replace_in_text(request.body, hide),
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
