"""Ties the warnings about a project's files to the manifests whose values they concern.

The parser and the variables know only lines. A plan must know which tool or agent a warning is about, and by what
text it shows in an action, so that it blocks only the action that brings the value in.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from controller.documents.files import Document
from controller.documents.parsing import located, walk
from controller.documents.slips import invisible_in
from controller.documents.variables import Variables, variables_in
from controller.model.errors import Location, Problem
from controller.model.values import whole

Slips = Mapping[Location | None, Sequence[Problem]]


def flaws_in(written: Document, filled: Document, slips: Slips, variables: Variables) -> Iterator[Problem]:
    """Yield the warnings about the lines of a merged manifest and about the variables that it uses, with signs."""
    if not slips:
        return
    for value, line, key in walk(filled.node):
        for slip in slips.get(located(filled.path, line), ()):
            if slip.warning_code == "cut-by-comment" and isinstance(value, str):
                # Nothing is left of "channel: #general" but its key.
                yield replace(slip, signs=(whole(value or key),))
            elif slip.warning_code == "invisible-character" and invisible_in(key):
                yield replace(slip, signs=(key,))
    texts = (
        text for value, _, key in walk(written.node) for text in (key, value) if isinstance(text, str) and "${" in text
    )
    used = {name: text for text in texts for name in variables.behind(variables_in(text))}
    for name, text in used.items():
        for slip in slips.get(variables.location_of(name), ()):
            yield replace(slip, signs=slip.signs or (variables.values[name] or whole(variables.filled(text)),))
