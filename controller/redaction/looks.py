"""Tells a credential by its look, under any name: an issuer's prefix, or a long run of random characters."""

import re
from collections.abc import Iterator
from itertools import pairwise

from controller.model.regex import regex
from controller.redaction.names import ID_NAME, PLACEHOLDER, mentions_credential
from controller.redaction.spans import RandomLooking, Span

KEY_PREFIX = regex(
    r"(?:sk|rk|gh[opsur]|github_pat|glpat|xox[abpr]|xapp|whsec|shpat|gsk)[_-]|AKIA|AIza|eyJ|SG\.|ya29\.", re.ASCII
)
# An escape such as \n or %20 may stand right before a key.
_ISSUED_KEY = regex(
    rf"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))(?:(?P<sure>[sr]k_(?:live|test)_)[A-Za-z0-9]{{8}}[\w-]*+"
    rf"|(?:{KEY_PREFIX.pattern})[\w-]{{16,}}+(?:\.[\w-]{{8,}}+)*+)",
    re.ASCII,
)
_GAP = r"(?:\s|\\[nr])*+"
_PRIVATE_KEY = regex(rf"PRIVATE KEY-----{_GAP}(?P<key>(?:{_GAP}[A-Za-z0-9+/=]++)++){_GAP}-----END")

# About 100 bits. Anything shorter is far more often an order's number or a record's id.
_SHORTEST = 20
_LONG_ENOUGH = regex(rf"[\w+/=-]{{{_SHORTEST}}}", re.ASCII)
# A word is sought only outside placeholders, variables, escapes, a URL's host and a multipart body's boundary.
_WORD = regex(
    rf"{PLACEHOLDER.pattern}|\$\{{\w++\}}|%[0-9A-Fa-f]{{2}}|\\u[0-9A-Fa-f]{{4}}|\\[nrt\\]|://[\w.-]++"
    r"""|boundary="?[\w-]++|(?<![/=])--[\w-]++|(?P<word>[\w+][\w+-]*+(?:==?(?![\w=]))?)""",
    re.ASCII,
)
_BASE64 = regex(r"(?<![\w+/.:%\\-])[A-Za-z0-9+/]{32,}+=*+(?![\w.-])", re.ASCII)
_END_OF_A_NAME = regex(r"""\\*+"\s*+:|=""")
_RUN = regex(r"[A-Za-z0-9]{5,}+")
_HEX = regex(r"[0-9a-f]++|[0-9A-F]++")
UUID = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# How platforms name their own objects: by an ObjectId, which starts with its date, or by a kind and a serial.
_OWN_ID = regex(r"[67][0-9a-f]{23}|(?:agent|tool|conv|phnum|agtbrch|agtvrsn)_[0-9a-z]{20,28}")
_NAME_BEFORE = regex(r"""(?:(?P<path>[^/\s]/[A-Za-z_-]{3,}+/)|(?<![\w-])(?P<name>[\w-]++)["'\s]*+[:=]["'\s]*+)\Z""")
# Whoever has the URL of one of these can use it.
_CAPABILITY = regex(r"hook|trigger|callback|\b(?:ping|push|mcp|share|invite)", re.IGNORECASE)

# By consonant, the consonants that often follow it in words.
_FOLLOWERS = {
    **{"b": "bjlrs", "c": "chklrt", "d": "dglrs", "f": "flrt", "g": "ghlmnrs", "h": "lmnrt", "k": "lns"},
    **{"l": "dflmpstv", "m": "blmps", "n": "cdfgklnstv", "p": "dhlprst", "r": "bcdfgklmnprstv"},
    **{"s": "chklmnpqstw", "t": "chlmprstw", "w": "hnrs", "x": "cpt"},
}
_CONSONANTS = "bcdfghjklmnpqrstvwxz"
# Each match is a place where a word would seldom go on as this text does.
_ODD_STEP = regex(
    "|".join(
        (
            r"\d(?=[A-Za-z])|[A-Za-z](?=\d)",
            r"[a-z](?=[A-Z](?![a-z]))|[A-Z](?=[A-Z][a-z])",
            # In camelCase, a capital starts a new word.
            rf"(?![a-z][A-Z])(?i:q(?=[a-tv-z])|[a-z](?=[jqxz])|[{_CONSONANTS}](?=[{_CONSONANTS}]{{3}})|"
            + "|".join(f"{each}(?![{_FOLLOWERS.get(each, '-')}])(?=[{_CONSONANTS}])" for each in _CONSONANTS)
            + ")",
        )
    )
)
# Seven steps in ten are odd in a random text, and about one in ten in a name.
_ODD_SHARE = 0.36
# Chance matters less in a longer text, so a smaller share is enough there.
_ODD_SHARE_FROM_32 = 0.28


def telling_spans(text: str, *, in_code: bool = False) -> Iterator[Span]:
    """Locate the issued keys in a text, and the words that only look random."""
    yield from issued_keys(text)
    if not _LONG_ENOUGH.search(text):
        return
    words = [found for found in _WORD.finditer(text) if found["word"] and len(found[0]) >= _SHORTEST]
    # Only a text that is no path can have a slash inside one value.
    words += [found for found in _BASE64.finditer(text) if "/" in found[0] and _is_base64(found[0])]
    for word in words:
        is_name = _END_OF_A_NAME.match(text, word.end())
        if not (is_name or _is_announced_id(word) or (in_code and _is_alphabet(word[0]))) and looks_random(word[0]):
            yield Span(*word.span(), RandomLooking)


def is_record_id(name: str, value: str) -> bool:
    """Tell whether the value is a UUID whose name, such as `list_id`, says that it only finds a record."""
    return bool(UUID.fullmatch(value) and ID_NAME.search(name))


def _is_announced_id(word: re.Match[str]) -> bool:
    """Tell whether the text before a UUID says that it is a record's id, as `/orders/` and `list_id=` do."""
    before = word.string[max(0, word.start() - 200) : word.start()]
    if not (UUID.fullmatch(word[0]) and (found := _NAME_BEFORE.search(before))):
        return False
    if found["name"]:
        return is_record_id(found["name"], word[0])
    address = before.split()[-1]
    return not (_CAPABILITY.search(address) or mentions_credential(address))


def may_hold_issued_key(text: str) -> bool:
    """Tell quickly whether to look further. It also works on a text that has been quoted or escaped."""
    return bool(KEY_PREFIX.search(text)) or "PRIVATE KEY" in text


def issued_keys(text: str) -> Iterator[Span]:
    """Locate the keys that say what they are, as sk_live_… and a private key in PEM do."""
    if not may_hold_issued_key(text):
        return
    for key in _ISSUED_KEY.finditer(text):
        # A name may start like a key.
        runs = [run for run in _runs(key[0]) if len(run) >= 8]
        if any(key["sure"] or len(run) >= _SHORTEST or not run.isalpha() for run in runs) or looks_random(key[0]):
            yield Span(*key.span())
    yield from (Span(*key.span("key")) for key in _PRIVATE_KEY.finditer(text))


def looks_random(word: str) -> bool:
    """Tell a generated value from a word, a slug, a name in camelCase, a date, a version and a number."""
    if len(word) < _SHORTEST or len(set(word)) < 7 or _OWN_ID.fullmatch(word):
        return False
    runs = [(len(run), _odd_steps(run)) for run in _runs(word)]
    whole = sum(size for size, _ in runs), sum(odd for _, odd in runs)
    # A slug before a token must not hide it, so each run is also judged by itself.
    return bool(UUID.search(word)) or any(
        size >= 16 and odd >= size * (_ODD_SHARE if size < 32 else _ODD_SHARE_FROM_32) for size, odd in (whole, *runs)
    )


def _runs(word: str) -> list[str]:
    """Return the runs of letters and digits, but not the short ones, or a filler as in sk_live_xxxxxxxx."""
    return [run for run in _RUN.findall(word) if len(set(run)) > 2]


def _odd_steps(run: str) -> int:
    is_hex = len(run) >= _SHORTEST and _HEX.fullmatch(run) and len(re.findall(r"\D\d|\d\D", run)) >= 2
    return len(run) if is_hex else len(_ODD_STEP.findall(run))


def _is_base64(text: str) -> bool:
    """Tell base64 from a path, which starts with a slash or has a plain word between two."""
    return not re.search(r"^/|(?:^|/)(?:[a-z]{4,}+|v\d)(?:/|$)", text) and text not in (text.lower(), text.upper())


def _is_alphabet(word: str) -> bool:
    return sum(ord(right) - ord(left) == 1 for left, right in pairwise(word)) >= len(word) * 0.8
