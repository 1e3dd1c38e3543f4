"""Finds the credentials in a text for people or models: a description, a prompt, a message or a commit's subject."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from controller.model.regex import regex
from controller.model.shapes import NONE_HARMLESS, Harmless, Replace
from controller.model.values import FieldPath, map_leaves
from controller.redaction.credentials import is_harmless, masked
from controller.redaction.formats import Reader
from controller.redaction.looks import UUID, telling_spans
from controller.redaction.names import is_literal, mentions_credential
from controller.redaction.platform_masks import holds_mask
from controller.redaction.spans import SHORTEST, Finder, RandomLooking, Span, Suspect, replaced

# Markdown's escapes and emphasis would come between a name and its value.
_MARKUP = regex(r"\\(?=[^\w\s]|_)|[*`]")
_VALUE_IN_A_SENTENCE = regex(r"(?=\S*?\d)(?=\S*?[A-Za-z])[\w%+/=.~!@#$-]{7,}[\w=]")
# As in "The order key: ABC-12345" and "Session: order_id_v2".
_CODE_OR_NAME = regex(r"[A-Z]{2,5}-\d++|[a-z]++(?:_[a-z]++\d?)++")
_TOKEN = regex(r"[\w+=-]{16,}", re.ASCII)


def in_prose(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field that is not meant to hold a credential, such as a description. The names of records stay."""

    def hide(place: FieldPath, leaf: Any) -> Any:
        if not isinstance(leaf, str) or "name" in place:
            return leaf
        return replaced(leaf, _spans(leaf, Reader().plain(leaf)), replace)

    return map_leaves(value, hide)


def _spans(text: str, labelled: Iterable[Span]) -> Iterator[Span]:
    """`labelled` are the values that follow a sensitive name."""
    for span in telling_spans(text):
        if span.kind is not RandomLooking or not _is_example_id(text, span):
            yield span
    if ":" in text or "=" in text:
        for span in labelled:
            value = _VALUE_IN_A_SENTENCE.match(text, span.start, span.end)
            if value and not (_CODE_OR_NAME.fullmatch(value[0]) or holds_mask(text[span.start : span.end])):
                yield Span(*value.span(), Suspect)


def _is_example_id(text: str, span: Span) -> bool:
    """Tell whether this is a UUID by itself, which in a sentence shows what an id looks like unless it is announced."""
    before = text[max(0, span.start - 80) : span.start]
    is_alone = UUID.fullmatch(text, span.start, span.end) and not before.endswith(("/", "="))
    return bool(is_alone) and not mentions_credential(f"{before} {text[span.end : span.end + 80]}")


def credentials_in_prose(text: str, known: Iterable[str] = (), harmless: Harmless = NONE_HARMLESS) -> list[str]:
    """Return the credentials in a text of Markdown, where "PIN: ask for it" is an instruction.

    `known` are credentials from elsewhere, which count wherever they stand.
    """
    words = frozenset(word for each in known for word in each.split()[-1:] if len(word) >= 8 and _is_opaque(word))
    found = (*_evident_in(text), *(_known_in(text, words) if words else ()))
    return [each for each in found if not is_harmless(each, harmless)]


# Many agents often share one prompt, so this and the other searches of a whole text remember the last few.
@lru_cache(maxsize=32)
def _evident_in(text: str) -> tuple[str, ...]:
    plain = _MARKUP.sub("", text)
    labelled = list(Reader().plain(plain))
    found = [span.kind(plain[span.start : span.end]) for span in _spans(plain, labelled)]
    for span in labelled:
        value = plain[span.start : span.end].rstrip(".)")
        is_quoted = value.isalpha() and plain[span.start - 1 : span.end + 1] == f'"{value}"'
        if len(value) >= SHORTEST and is_literal(value) and (is_quoted or _is_opaque(value)):
            found.append(value)
    # On a line that speaks of a credential, a shorter token is one too.
    for line in plain.splitlines():
        tokens = [word for word in _TOKEN.findall(line) if _has_a_mixed_run(word)]
        if tokens and mentions_credential(line):
            found += map(Suspect, tokens)
    return tuple(found)


@lru_cache(maxsize=32)
def _known_in(text: str, words: frozenset[str]) -> tuple[str, ...]:
    plain = _MARKUP.sub("", text)
    return tuple(plain[span.start : span.end] for span in Finder(words).spans(plain))


def masked_prose(text: str, credentials: Iterable[str], replace: Replace = masked) -> str:
    """Mask what `credentials_in_prose` found, also where Markdown's escapes or emphasis break it up."""
    sought = frozenset(re.sub(r"[\\*`]", "", each) for each in credentials)
    return replaced(text, _spans_through_markup(text, sought), replace) if sought else text


@lru_cache(maxsize=32)
def _spans_through_markup(text: str, sought: frozenset[str]) -> tuple[Span, ...]:
    offsets = [at for at, character in enumerate(text) if character not in "\\*`"]
    found = Finder(sought).spans(re.sub(r"[\\*`]", "", text))
    return tuple(Span(offsets[span.start], offsets[span.end - 1] + 1) for span in found)


def _is_opaque(text: str) -> bool:
    """Tell whether the text is neither a phrase nor a word, such as "required", "4-digit" or "verify_pin"."""
    return not re.search(r"\s", text) and not re.fullmatch(r"(?:\d{1,2}-)?(?:[^\W\d_][^\W\dA-Z_]*+[-_/']?)++", text)


def _has_a_mixed_run(word: str) -> bool:
    return any(len(run) >= 8 and re.search(r"\d", run) for run in re.split(r"[_-]", word))
