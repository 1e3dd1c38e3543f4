"""Finds the credentials in a value, and replaces them.

A tool type chooses one of the `in_…` rules, below or in `prose`, for each of its fields. Masking, scrubbing, lint and
`pull` all go through those rules, so they agree on what a credential is.
"""

import re
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any
from urllib.parse import unquote

from controller.model.public import MASK
from controller.model.regex import regex
from controller.model.shapes import Harmless, Replace
from controller.model.values import FieldPath, dig, map_leaves, records
from controller.redaction.formats import Reader
from controller.redaction.looks import KEY_PREFIX, is_record_id, issued_keys, telling_spans
from controller.redaction.names import (
    ID_NAME,
    LABELS,
    PLACEHOLDER,
    VALUES,
    holds_headers,
    is_literal,
    is_sensitive_header,
    is_sensitive_name,
    reads_as_secret_name,
)
from controller.redaction.platform_masks import is_mask
from controller.redaction.spans import RandomLooking, Suspect, Unparsed, replaced

# Given a value's path in its tool, the value, and what to put in place of a credential, a rule returns a copy.
Rule = Callable[[FieldPath, Any, Replace], Any]

_SCHEME = regex(r"\s*+(?:bearer|basic|token)\s++\S", re.IGNORECASE)


def label_of(record: dict[str, Any]) -> str | None:
    """Return the field that names the value in a record such as {key: api_key, value: …}."""
    labels = [field for field, item in record.items() if str(field).lower() in LABELS and isinstance(item, str)]
    if not (labels and any(map(is_value_field, record))):
        return None
    return min(labels, key=lambda field: (not is_sensitive_name(record[field]), field))


def credential_label(record: dict[str, Any]) -> str | None:
    """Return "api_key" for {name: api_key, value: …}, and None for a record that labels no credential."""
    label = label_of(record)
    return record[label] if label and is_sensitive_name(record[label]) else None


def is_value_field(field: object) -> bool:
    return str(field).lower() in VALUES


def is_harmless(found: str, harmless: Harmless) -> bool:
    """Tell whether a text that would be masked only to be careful is one that the project lists as plain."""
    if not (harmless.values and isinstance(found, Suspect)) or isinstance(found, Unparsed):
        return False
    if found in harmless.values or unquote(found) in harmless.values:
        return True
    # An id may be joined to a title or a prefix, as in My-page-<id>.
    rest = reduce(lambda text, value: text.replace(value, " "), harmless.values, str(found))
    return isinstance(found, RandomLooking) and rest != found and not any(telling_spans(rest))


def masked(_: str) -> str:
    return MASK


def masked_unless_random(text: str) -> str:
    """For the values of a test's case, where an id is usual and is no part of the tool."""
    return text if isinstance(text, RandomLooking) else MASK


def in_everything(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field of which nothing is known: every value in it counts as a credential."""

    def hide(place: FieldPath, leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, bool):
            return leaf
        return replace(str(leaf) if evident_credentials(place, leaf) else Suspect(leaf))

    return map_leaves(value, hide, path)


def in_code(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For source code."""
    from controller.redaction.code import code_spans

    return replaced(value, code_spans(value), replace) if isinstance(value, str) else in_data(path, value, replace)


def in_pairs(path: FieldPath, value: Any, replace: Replace, *, plain: Collection[str] = ()) -> Any:
    """For a list of {key, value} records, whose keys are known to be names."""
    if label := credential_label({str(row.get("key")): row.get("value") for row in records(value)}):
        places = [(*path, label) if is_value_field(dig(row, "key")) else path for row in value]
        return [in_pairs(place, row, replace, plain=plain) for place, row in zip(places, value, strict=True)]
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
            else in_data((*path, value[label] if label and is_value_field(key) else key), item, replace, plain=plain)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [in_data(path, item, replace, shows_labels=shows_labels, plain=plain) for item in value]
    if value is None or isinstance(value, bool):
        return value
    names = [step for step in path if isinstance(step, str)]
    in_header = any(map(holds_headers, names[:-1]))
    is_plain = in_header and names[-1].lower() in plain
    is_named = any(map(is_sensitive_name, names))
    is_suspect = in_header and (_gives_itself_away(str(value)) or (not is_plain and is_sensitive_header(names[-1])))
    if is_named or is_suspect:
        return replace(str(value) if is_named else Suspect(value)) if is_literal(str(value)) else value
    if not isinstance(value, str) or any(is_record_id(name, value) for name in names[-1:]):
        return value
    if path == ("url",):
        spans = [*Reader().url(value), *telling_spans(value)]
    else:
        spans = Reader().spans(value, is_body=path == ("requestBody",))
    return replaced(value, (span for span in spans if not (is_plain and span.kind is RandomLooking)), replace)


def in_unknown_field(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a vendor's field that toolsync does not know. What the vendor calls an id there is not masked by its look."""
    if isinstance(value, dict) and not label_of(value):
        return {key: in_unknown_field((*path, key), item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [in_unknown_field(path, item, replace) for item in value]
    is_id = bool(path and ID_NAME.search(str(path[-1])))
    return in_data(path, value, lambda text: text if is_id and isinstance(text, RandomLooking) else replace(text))


def _gives_itself_away(text: str) -> bool:
    """Tell whether a value is a credential under any name: by its scheme, its issuer's prefix, or a platform's mask."""
    return bool(_SCHEME.match(text)) or any(map(KEY_PREFIX.match, re.findall(r"[\w-]{12,}", text))) or is_mask(text)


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
            evident += (found[key.start : key.end] for key in issued_keys(found))
    return evident


def in_secret_name(value: Any, replace: Replace, known: Collection[str]) -> Any:
    """For the name of a vault secret, in whose place people paste the token itself."""
    if not value or reads_as_secret_name(str(value), known):
        return value
    return replace(str(value) if re.search(r"[A-Za-z0-9]{20}", str(value)) else Suspect(value))
