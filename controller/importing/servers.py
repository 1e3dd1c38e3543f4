"""Where an operation is sent, and how it is signed."""

import re

from controller.importing.spec import Node, Operation, Refused
from controller.model.regex import regex
from controller.model.values import dig, one_or_many

_ABSOLUTE = regex(r"https?://[^\s/?#:][^\s/?#]*(?:/[^\s?#]*)?", re.IGNORECASE)
_NAME_IT = "give the API's address as 'server', or with --server"


def base_url(operation: Operation, server: str | None) -> str:
    if server is not None:
        url = server.strip()
        if not _ABSOLUTE.fullmatch(url) and not url.startswith(("${", "{{")):
            raise Refused("'server' is not an absolute URL without a query", "write it like https://api.example.com/v1")
        return url.rstrip("/")
    url = _swagger_server(operation) if operation.is_swagger else _first_server(operation)
    if not url:
        raise Refused("the spec names no server", _NAME_IT)
    if not _ABSOLUTE.fullmatch(url):
        raise Refused("the spec's server is relative, or no HTTP address", _NAME_IT)
    if re.search("[{}]", url):
        raise Refused("the spec's server has a variable without a default", _NAME_IT)
    if "@" in url.split("/")[2]:
        raise Refused("the spec's server holds a credential", _NAME_IT)
    return url.rstrip("/")


def _swagger_server(operation: Operation) -> str:
    host, base = (operation.spec.root.get(key) for key in ("host", "basePath"))
    if not isinstance(host, str) or not host.strip():
        return ""
    listed = one_or_many(operation.inherited("schemes"))
    scheme = "http" if "http" in listed and "https" not in listed else "https"
    origin = host.strip() if "://" in host else f"{scheme}://{host.strip()}"
    return f"{origin.rstrip('/')}/{base.lstrip('/') if isinstance(base, str) else ''}"


def _first_server(operation: Operation) -> str:
    server = operation.resolve(operation.servers[0]) if operation.servers else None
    if not isinstance(server, dict) or not isinstance(server.get("url"), str):
        return ""

    def default(match: re.Match[str]) -> str:
        value = dig(server, "variables", match[1], "default")
        return str(value) if isinstance(value, str | int | float) else match[0]

    return re.sub(r"\{([^{}]*)\}", default, server["url"].strip())


def secret_prefix(url: str) -> str:
    """Return the start of the names of a host's secrets, such as API_SHOP_COM."""
    host = re.split("[/?#]", url.split("://", 1)[-1])[0].rpartition("@")[2]
    return re.sub(r"[^A-Z0-9]+", "_", re.sub(r":\d*$", "", host).upper()).strip("_") or "API"


def auth_of(operation: Operation, url: str, *, has_auth: bool) -> Node | None:
    """Return the `auth` of the first security alternative that fits one."""
    reason = None
    for alternative in one_or_many(operation.inherited("security") or []):
        try:
            names = list(alternative) if isinstance(alternative, dict) else [str(alternative)]
            auths = [_auth(operation, name, secret_prefix(url)) for name in names]
            if all(each == auths[0] for each in auths):
                return auths[0] if auths else None
            reason = reason or f"it needs {' and '.join(map(repr, names))} together"
        except Refused as refusal:
            reason = reason or refusal.cause
    if reason and not has_auth:
        raise Refused(f"the operation's security fits no 'auth': {reason}", "give the manifest its own 'auth'")
    return None


def bearer(prefix: str) -> Node:
    return {"type": "bearer", "token": f"{prefix}_TOKEN"}


def basic(prefix: str) -> Node:
    return {"type": "basic", "username": f"{prefix}_USERNAME", "password": f"{prefix}_PASSWORD"}


def api_key(prefix: str, name: str, location: str) -> Node:
    return {"type": "api_key", "name": name, "location": location, "value": f"{prefix}_KEY"}


def _auth(operation: Operation, name: str, prefix: str) -> Node:
    scheme = operation.security_scheme(name)
    if scheme is None:
        raise Refused(f"the scheme '{name}' is not defined", "define it")
    kind, place, key = str(scheme.get("type")).lower(), str(scheme.get("in")).lower(), scheme.get("name")
    kind = str(scheme.get("scheme")).lower() if kind == "http" else kind
    if kind in ("bearer", "oauth2", "openidconnect"):
        return bearer(prefix)
    if kind == "basic":
        return basic(prefix)
    if kind == "apikey" and place in ("header", "query") and isinstance(key, str) and re.fullmatch(r"[!-z|~]+", key):
        return api_key(prefix, key, place)
    what = "a cookie" if place == "cookie" else "a key without a usable name" if kind == "apikey" else f"of type {kind}"
    raise Refused(f"the scheme '{name}' is {what}", "use another")
