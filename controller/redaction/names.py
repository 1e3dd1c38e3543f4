"""Tells which names are a credential's, and which values are literal."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import unquote

from controller.model.regex import regex

PLACEHOLDER = regex(r"""\{\{[^{}"]*+\}\}""")
TOKEN_SHAPE = regex(r"(?=.*\d)[\w+/=-]{20,}")
ID_NAME = regex(r"(?:^|[_-])(?i:(?:uu|gu)?ids?)$|[a-z](?:Id|ID)s?$")
# The fields of a record such as {name: api_key, value: …}, in lower case.
LABELS = ("key", "name")
VALUES = ("value", "string")

_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# No ordinary word ends in one of the first group, so anything may be joined to its front. "monkey" and "bypass" are
# why the second group takes only known qualifiers.
_CREDENTIAL_WORD = regex(
    r"(?:[a-z]*(?:token|secret|password|passwd|passphrase|passcode|pwd|credential|signature|cookie|jwt|apikey"
    r"|authori[sz]ation|sessionid|sessid)"
    r"|x?(?:api|app|access|account|admin|auth|aws|basic|client|consumer|db|encryption|functions?|hmac|licen[cs]e"
    r"|master|private|root|secret|security|service|session|shared|sign|signing|smtp|ssh|subscription|user|webhook){0,3}"
    r"(?:key|pass|pin|auth|sig|pw)|authentication|bearer|cred|oauth)"
    r"(?:s|id|key|hash|value|code|string|header|data)?"
)
_QUANTITY = regex(
    r"max|maximum|min|minimum|num|number|n|total|count|limit|budget|usage|used|prompt|completion|input|output"
)
_ABOUT_A_CREDENTIAL = frozenset(
    {"type", "count", "length", "limit", "ttl", "expiry", "version", "method", "mode", "format", "algorithm"}
)
# These keys and tokens find or order data, and open nothing.
_ABOUT_DATA = regex(
    r"\b(?:(?:sort|sorting|order|ordering|group|partition|range|row|shard|primary|foreign|unique|index|lookup|cache"
    r"|idempotency|idempotence|dedup|dedupe|deduplication|object|field|meta|issue|project|translation) ?keys?"
    r"|(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|idempotency) ?(?:key|token))\b"
)
_HARMLESS_HEADER = regex(
    r"accept(?:-charset|-encoding|-language)?|content-(?:type|language)|cache-control|user-agent|origin|referer"
    r"|pragma|prefer|priority|dnt|x-requested-with|sec-(?:fetch|ch)-[a-z-]++|.*(?:version|revision)"
)
_NO_LITERAL = regex(rf"(?:(?:bearer|basic|token) ++)?(?:{PLACEHOLDER.pattern}[\s:]*+)++", re.IGNORECASE)
_CONVENTIONAL_NAME = regex(r"[A-Z]{1,16}\d{0,2}(?:__?(?:[A-Z]{1,16}\d{0,2}|\d{1,4}))*")


def _spelt_out(name: str) -> str:
    return " ".join(_WORD.findall(unquote(name))).lower()


@lru_cache(maxsize=4096)
def is_sensitive_name(name: str) -> bool:
    """Judge by whole words, so that `apiKey` and `accesstoken` count, and `keyword` and `max_tokens` do not."""
    words = _ABOUT_DATA.sub("item", _spelt_out(name)).split()
    if not words or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    if any(map(_QUANTITY.fullmatch, words)):
        words = [word for word in words if word != "tokens"]
    words = [word for word in words if not (word.endswith("tokens") and _QUANTITY.fullmatch(word[:-6]))]
    # Odd capitals, as in passWord or APIkey, split a word in the wrong place.
    joined = map(str.__add__, words, words[1:])
    return words[-1:] == ["session"] or any(map(_CREDENTIAL_WORD.fullmatch, (*words, *joined)))


def mentions_credential(text: str) -> bool:
    return any(map(is_sensitive_name, set(re.findall(r"[\w%-]+", text))))


@lru_cache(maxsize=4096)
def is_sensitive_header(name: str) -> bool:
    """Any header may carry a credential, except the standard ones, a version, and a key that only finds data."""
    return is_sensitive_name(name) or not (
        _HARMLESS_HEADER.fullmatch(name.lower()) or _ABOUT_DATA.search(_spelt_out(name))
    )


def holds_headers(name: str) -> bool:
    return name.lower() in ("headers", "headersarray")


def is_literal(text: str) -> bool:
    return bool(text.strip()) and not _NO_LITERAL.fullmatch(text.strip())


def reads_as_secret_name(text: str, known: Collection[str] = ()) -> bool:
    """Tell whether the text is safe to show as a secret's name. People paste tokens where the name belongs."""
    return text in known or bool(_CONVENTIONAL_NAME.fullmatch(text))
