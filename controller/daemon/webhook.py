"""Checks that a webhook comes from GitHub or GitLab, while its body streams in."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Iterator

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

MAX_WEBHOOK_BYTES = 25 * 2**20  # GitHub sends no more
# GitLab signs as Standard Webhooks specifies, whose libraries allow this much either way.
_TOLERANCE_SECONDS = 300
_TOO_LARGE = "a webhook's body may hold 25 MiB at most"
_NOT_AUTHENTIC = "the signature or token is missing or wrong"

# A MAC that awaits the body, and the digests that the sender gave for it.
_Signature = tuple[hmac.HMAC, list[bytes]]


async def authenticate(delivery: Request, secret: str) -> None:
    """Raise HTTPException unless the sender knows the secret. The body is read only if the headers could be right."""
    headers, key = delivery.headers, secret.encode(errors="surrogateescape")
    if not secret:
        raise HTTPException(403, "TOOLSYNC_WEBHOOK_SECRET is not set, so webhooks are refused")
    if int(headers.get("Content-Length", 0)) > MAX_WEBHOOK_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    has_token = hmac.compare_digest(headers.get("X-Gitlab-Token", "").encode("latin-1"), key)
    signatures = [] if has_token else [*_github_signature(headers, key), *_gitlab_signature(headers, secret)]
    if not (has_token or signatures):
        raise HTTPException(401, _NOT_AUTHENTIC)
    size = 0
    try:
        async for chunk in delivery.stream():
            size += len(chunk)
            if size > MAX_WEBHOOK_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            for mac, _ in signatures:
                mac.update(chunk)
    except ClientDisconnect:
        raise HTTPException(400, "the body ended early") from None
    if not (has_token or any(hmac.compare_digest(mac.digest(), each) for mac, given in signatures for each in given)):
        raise HTTPException(401, _NOT_AUTHENTIC)


def _github_signature(headers: Headers, key: bytes) -> Iterator[_Signature]:
    if found := re.fullmatch(r"sha256=([0-9a-f]{64})", headers.get("X-Hub-Signature-256", "")):
        yield hmac.new(key, digestmod=hashlib.sha256), [bytes.fromhex(found[1])]


def _gitlab_signature(headers: Headers, secret: str) -> Iterator[_Signature]:
    # There may be several, on one line or more, and of versions other than v1.
    given = re.findall(r"(?<!\S)v1,([A-Za-z0-9+/]{43}=)", " ".join(headers.getlist("webhook-signature")))
    message_id, timestamp = headers.get("webhook-id"), headers.get("webhook-timestamp", "")
    key = _signing_key(secret)
    if not (key and given and message_id and re.fullmatch(r"[0-9]{1,15}", timestamp)):
        return
    if abs(time.time() - int(timestamp)) > _TOLERANCE_SECONDS:
        raise HTTPException(401, "webhook-timestamp is more than 5 minutes from the daemon's clock")
    mac = hmac.new(key, f"{message_id}.{timestamp}.".encode("latin-1"), hashlib.sha256)
    yield mac, [base64.b64decode(each) for each in given]


def _signing_key(secret: str) -> bytes:
    """Return the key in one of GitLab's signing tokens, or nothing for a secret of another form."""
    try:
        # Surplus padding is ignored, so a token reads the same with or without its own.
        return base64.b64decode(secret.removeprefix("whsec_") + "==") if secret.startswith("whsec_") else b""
    except ValueError:
        return b""
