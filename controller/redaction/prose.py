"""Finds the credentials in a text for people or models: a description, a prompt, a message or a commit's subject."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from controller.model.shapes import NONE_HARMLESS, Harmless, Replace
from controller.model.values import FieldPath, map_leaves
from controller.redaction.credentials import is_harmless, masked
from controller.redaction.formats import Reader
from controller.redaction.looks import UUID, telling_spans
from controller.redaction.names import is_literal, mentions_credential
from controller.redaction.platform_masks import holds_mask
from controller.redaction.spans import SHORTEST, Finder, RandomLooking, Span, Suspect, replaced

# Markdown's escapes and emphasis would come between a name and its value.
_MARKUP = re.compile(r"\\(?=[^\w\s]|_)|[*`]")
_VALUE_IN_A_SENTENCE = re.compile(r"(?=\S*?\d)(?=\S*?[A-Za-z])[\w%+/=.~!@#$-]{7,}[\w=]")
# As in "The order key: ABC-12345" and "Session: order_id_v2".
_CODE_OR_NAME = re.compile(r"[A-Z]{2,5}-\d++|[a-z]++(?:_[a-z]++\d?)++")


def in_prose(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field that is not meant to hold a credential, such as a description. The names of records stay."""

    def hide(place: FieldPath, leaf: Any) -> Any:
        return replaced(leaf, _spans(leaf), replace) if isinstance(leaf, str) and "name" not in place else leaf

    return map_leaves(value, hide)


def _spans(text: str) -> Iterator[Span]:
    for span in telling_spans(text):
        if span.kind is not RandomLooking or not _is_example_id(text, span):
            yield span
    if ":" in text or "=" in text:
        for span in Reader().plain(text):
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
    plain = _MARKUP.sub("", text)
    found = [span.kind(plain[span.start : span.end]) for span in _spans(plain)]
    for span in Reader().plain(plain):
        value = plain[span.start : span.end].rstrip(".)")
        is_quoted = value.isalpha() and plain[span.start - 1 : span.end + 1] == f'"{value}"'
        if len(value) >= SHORTEST and is_literal(value) and (is_quoted or _is_opaque(value)):
            found.append(value)
    words = {word for each in known for word in each.split()[-1:] if len(word) >= 8 and _is_opaque(word)}
    if words:
        found += [plain[span.start : span.end] for span in Finder(words).spans(plain)]
    # On a line that speaks of a credential, a shorter token is one too.
    for line in plain.splitlines():
        tokens = [word for word in re.findall(r"[\w+=-]{16,}", line, re.ASCII) if _has_a_mixed_run(word)]
        if tokens and mentions_credential(line):
            found += map(Suspect, tokens)
    return [each for each in found if not is_harmless(each, harmless)]


def masked_prose(text: str, credentials: Iterable[str], replace: Replace = masked) -> str:
    """Mask what `credentials_in_prose` found, also where Markdown's escapes or emphasis break it up."""
    sought = {re.sub(r"[\\*`]", "", each) for each in credentials}
    if not sought:
        return text
    offsets = [at for at, character in enumerate(text) if character not in "\\*`"]
    found = Finder(sought).spans(re.sub(r"[\\*`]", "", text))
    return replaced(text, (Span(offsets[span.start], offsets[span.end - 1] + 1) for span in found), replace)


def _is_opaque(text: str) -> bool:
    """Tell whether the text is neither a phrase nor a word, such as "required", "4-digit" or "verify_pin"."""
    return not re.search(r"\s", text) and not re.fullmatch(r"(?:\d{1,2}-)?(?:[^\W\d_][^\W\dA-Z_]*+[-_/']?)++", text)


def _has_a_mixed_run(word: str) -> bool:
    return any(len(run) >= 8 and re.search(r"\d", run) for run in re.split(r"[_-]", word))
