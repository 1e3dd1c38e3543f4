"""Adds an api_call's auth to its request."""

from base64 import b64encode
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from controller.model.credentials import reads_as_secret_name
from controller.model.definitions import AUTH_SECRET_FIELD
from controller.model.trials import Request
from controller.runner.errors import RunFailed
from controller.runner.rendering import escaped, with_query

SecretValue = Callable[[str], str | None]


def auth_values(auth: Mapping[str, str], secret_value: SecretValue, declared: Collection[str]) -> list[str]:
    """What to sign with comes first; the rest is what it was made from."""
    if auth["type"] == "none":
        return []
    name = auth[AUTH_SECRET_FIELD[auth["type"]]]
    secret = secret_value(name)
    if not secret:
        shown = name if reads_as_secret_name(name, declared) else "<the name in auth>"
        raise RunFailed(f"--send needs the secret's value; set TOOLSYNC_SECRET_{shown}")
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
        name, value = auth["name"], credential
    else:
        return replace(request, url=with_query(request.url, escaped(auth["name"]), escaped(credential)))
    others = {key: text for key, text in request.headers.items() if key.lower() != name.lower()}
    return replace(request, headers={**others, name: value})
