"""Decides who may read the routes that show a project's content, such as its prompts."""

import base64
import hmac

from starlette.exceptions import HTTPException
from starlette.requests import Request

from controller.http.wire import is_loopback
from controller.model.regex import regex

TOKEN_VARIABLE = "TOOLSYNC_STATUS_TOKEN"

_NO_TOKEN = (
    "This shows prompts and tools, so it needs a token unless it is read directly on a loopback listener.\n"
    f"Set {TOKEN_VARIABLE} to a long random value, and restart the daemon.\n"
)
_WRONG_TOKEN = f"Send the daemon's {TOKEN_VARIABLE} as a bearer token, or as the password with any user name.\n"
# This makes a browser ask for the password, and send it again with each refresh of the page.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="toolsync", charset="UTF-8"'}

_HOST = regex(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::[0-9]*)?")
# Proxies and tunnels have many names for these, as in X-Forwarded-For, X-Real-IP and CF-Connecting-IP.
_PROXY_HEADER = regex(r"forward|proxy|-ip$|^(via$|cdn-loop$|cf-|tailscale-|x-envoy-|x-original-)")


def authorize(request: Request, token: str, *, listener: str) -> None:
    """Raise HTTPException unless the request holds the token, or comes straight from this machine."""
    if _is_local(request, listener):
        return
    if not token:
        raise HTTPException(403, _NO_TOKEN)
    if not hmac.compare_digest(_given_token(request), token.encode(errors="surrogateescape")):
        raise HTTPException(401, _WRONG_TOKEN, _CHALLENGE)


def _is_local(request: Request, listener: str) -> bool:
    # A loopback peer proves little. It may be a sidecar or a proxy, or a browser that another site's name has led here.
    host = _HOST.fullmatch(request.headers.get("Host", "").lower())
    if not (host and request.client) or any(_PROXY_HEADER.search(name) for name in request.headers):
        return False
    return all(map(is_loopback, (listener, request.client.host, host["ipv6"] or host["name"])))


def _given_token(request: Request) -> bytes:
    """Return the request's bearer token or Basic password, or nothing."""
    scheme, _, credentials = request.headers.get("Authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2].strip()
        except ValueError:
            return b""
    return b""
