"""Finds the credentials in a value, and replaces them.

A tool type chooses one of the `in_…` rules below for each of its fields. Masking, scrubbing, lint and `pull` all go
through those rules, so they agree on what a credential is.
"""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from controller.model.desired import FieldPath
from controller.model.public import MASK
from controller.redaction.formats import Reader, Span, Suspect, Unparsed
from controller.redaction.names import (
    PLACEHOLDER,
    holds_headers,
    is_literal,
    is_sensitive_header,
    is_sensitive_name,
    mentions_credential,
    reads_as_secret_name,
)
from controller.redaction.platform_masks import is_mask

Replace = Callable[[str], str]
# Given a value's path in its tool, the value, and what to put in place of a credential, a rule returns a copy.
Rule = Callable[[FieldPath, Any, Replace], Any]

_KEY_PREFIX = re.compile(r"(?:sk|rk|gh[opsu]|github_pat|glpat|xox[abp]|whsec)[_-]|AKIA|AIza|eyJ")
_SCHEME = re.compile(r"\s*+(?:bearer|basic|token)\s++\S", re.IGNORECASE)
_ISSUED_KEY = re.compile(rf"(?<![\w-])(?:{_KEY_PREFIX.pattern})[\w-]{{16,}}+(?:\.[\w-]{{8,}}+)*", re.ASCII)


def label_of(record: dict[str, Any]) -> str | None:
    """Return the field that names the value in a record such as {key: api_key, value: …}."""
    return next((field for field in ("key", "name") if "value" in record and isinstance(record.get(field), str)), None)


def _replaced(text: str, spans: Iterable[Span], replace: Replace) -> str:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.kind is not str)):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
        elif span.start < span.end:
            merged.append(span)
    pieces: list[str] = []
    done = 0
    for start, end, kind in merged:
        pieces += [text[done:start], replace(kind(text[start:end]))]
        done = end
    return "".join(pieces) + text[done:]


def replace_in_message(text: str, replace: Replace) -> str:
    """Replace what looks like a credential in a message, which has no format and may quote a part of any."""
    return _replaced(text, Reader().plain(text), replace)


def masked(_: str) -> str:
    return MASK


def in_prose(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field that holds no credential, such as a description."""
    return value


def in_everything(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field of which nothing is known: every value in it counts as a credential."""
    if isinstance(value, dict):
        return {key: in_everything((*path, key), item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [in_everything(path, item, replace) for item in value]
    if value is None or isinstance(value, bool):
        return value
    return replace(str(value) if evident_credentials(path, value) else Suspect(value))


def in_code(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For source code."""
    from controller.redaction.code import code_spans

    return _replaced(value, code_spans(value), replace) if isinstance(value, str) else in_data(path, value, replace)


def in_pairs(path: FieldPath, value: Any, replace: Replace, *, plain: Collection[str] = ()) -> Any:
    """For a list of {key, value} records, whose keys are known to be names."""
    return in_data(path, value, replace, shows_labels=True, plain=plain)


def in_data(
    path: FieldPath, value: Any, replace: Replace, *, shows_labels: bool = False, plain: Collection[str] = ()
) -> Any:
    """For a URL, headers, a body or other free-form data: a value counts by the names that lead to it.

    `plain` has the headers, in lower case, that the project says hold no credential.
    """
    if isinstance(value, dict):
        label = None if path == ("headers",) else label_of(value)
        return {
            key: item
            if key == label and shows_labels
            else in_data((*path, value[label] if label and key == "value" else key), item, replace, plain=plain)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [in_data(path, item, replace, shows_labels=shows_labels, plain=plain) for item in value]
    if value is None or isinstance(value, bool):
        return value
    names = [step for step in path if isinstance(step, str)]
    in_header = any(map(holds_headers, names[:-1]))
    is_plain = in_header and names[-1].lower() in plain and not _gives_itself_away(str(value))
    is_named = any(map(is_sensitive_name, names))
    if is_named or (in_header and not is_plain and is_sensitive_header(names[-1])):
        return replace(str(value) if is_named else Suspect(value)) if is_literal(str(value)) else value
    if not isinstance(value, str):
        return value
    spans = Reader().url(value) if path == ("url",) else Reader().spans(value, is_body=path == ("requestBody",))
    # Some issuers' keys can be told by their looks, whatever name they stand under.
    keys = [Span(*found.span()) for found in _ISSUED_KEY.finditer(value) if _is_random(found[0])]
    return _replaced(value, [*spans, *keys], replace)


def _gives_itself_away(text: str) -> bool:
    """Tell whether a value is a credential under any name: by its scheme, its issuer's prefix, or a platform's mask."""
    return bool(_SCHEME.match(text)) or any(map(_KEY_PREFIX.match, re.findall(r"[\w-]{12,}", text))) or is_mask(text)


def _holds_only_placeholders(text: str) -> bool:
    """Tell whether the text is JSON with nothing but keys and placeholders in it."""
    return not re.sub(rf"""{PLACEHOLDER.pattern}|"[^"]*+"\s*+:|[\s"{{}}\[\],]""", "", text)


def credentials_in(path: FieldPath, value: Any, rule: Rule = in_data) -> list[str]:
    """Return the credentials that a rule finds in the value."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        if isinstance(text, Unparsed):
            # An echo may quote the credential alone.
            inside = (text[span.start : span.end] for span in Reader().plain(text))
            found.extend(each for each in inside if not _holds_only_placeholders(each))
        return text

    rule(path, value, note)
    return found


def evident_credentials(path: FieldPath, value: Any, rule: Rule = in_data) -> list[str]:
    """Return what a rule finds that is surely a credential, and not what it masks only to be careful."""
    evident: list[str] = []
    for found in credentials_in(path, value, rule):
        if not isinstance(found, Suspect) or (_SCHEME.match(found) and is_literal(found)):
            evident.append(found)
        else:
            evident += filter(_is_random, _ISSUED_KEY.findall(found))
    return evident


def in_secret_name(value: Any, replace: Replace, known: Collection[str]) -> Any:
    """For the name of a vault secret, in whose place people paste the token itself."""
    if not value or reads_as_secret_name(str(value), known):
        return value
    return replace(str(value) if re.search(r"[A-Za-z0-9]{20}", str(value)) else Suspect(value))


def credentials_in_prose(text: str, known: Iterable[str] = ()) -> list[str]:
    """Return the credentials in a text for people or models, where "PIN: ask for it" is an instruction.

    `known` are credentials from elsewhere, which count wherever they stand.
    """
    # Markdown's escapes and emphasis would come between a name and its value.
    plain = re.sub(r"\\(?=[^\w\s]|_)|[*`]", "", text)
    labelled = (plain[span.start : span.end].rstrip(".)") for span in Reader().plain(plain))
    found = [each for each in labelled if len(each) >= 4 and is_literal(each)]
    found = [each for each in found if _is_opaque(each) or (each.isalpha() and f'"{each}"' in plain)]
    words = (word for each in known for word in each.split()[-1:])
    found += [word for word in words if len(word) >= 8 and word in plain and _is_opaque(word)]
    for line in plain.splitlines():
        tokens = [word for word in re.findall(r"[\w+=-]{16,}", line, re.ASCII) if _is_random(word)]
        is_announced = bool(tokens) and mentions_credential(line)
        found += [word for word in tokens if is_announced or _KEY_PREFIX.match(word)]
    return found


def masked_prose(text: str, credentials: Iterable[str]) -> str:
    """Mask what `credentials_in_prose` found, also where Markdown's escapes or emphasis break it up."""
    patterns = (r"[\\*`]*+".join(map(re.escape, each)) for each in set(credentials))
    spans = (Span(*found.span()) for pattern in patterns for found in re.finditer(pattern, text))
    return _replaced(text, spans, masked)


def _is_opaque(text: str) -> bool:
    """Tell whether the text is neither a phrase nor a word, such as "required", "4-digit" or "verify_pin"."""
    return not re.search(r"\s", text) and not re.fullmatch(r"(?:\d{1,2}-)?(?:[^\W\d_][^\W\dA-Z_]*+[-_/']?)++", text)


def _is_random(word: str) -> bool:
    return any(len(run) >= 8 and re.search(r"\d", run) for run in re.split(r"[_-]", word))
