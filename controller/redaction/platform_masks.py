"""Recognizes what a platform shows in place of a value that it hides. Written back, that would destroy the value."""

import re
from urllib.parse import unquote

from controller.model.regex import regex

_MASK = regex(
    r"""
      [*\u2217\u2731\uff0a]{3} | [\u2022\u25cf\u2219\u00b7\u25e6\u25cb\u25aa\u25a0\u2588]{3}  # stars and bullets
    | (?i: [\[(] (?:redacted|masked|hidden|filtered|sensitive|secret|encrypted) (?:[ _]\w{1,12})? [\])] )
    | (?i: <(?:redacted|masked)> | ^<(?:hidden|secret|sensitive)>$ | ^redacted$ )
    | (?<![A-Za-z]) (?:REDACTED|MASKED) (?![A-Za-z]) (?!_[A-Z])
    | (?i: (?:^|[\s=_-]) x{8,64} [^\Wx]{0,4} $ | [a-z][_-] x{4,7} [^\Wx]{4} $ ) | ^\#{6,64}$
    | (?:^|[\s=]) [\w-]{2,12} (?:\.{3}|\u2026) \w{3,6} $  # sk-...abcd
    """,
    re.VERBOSE,
)
_LONGEST_CREDENTIAL = 2048


def holds_mask(text: str) -> bool:
    return _MASK.search(unquote(text)) is not None


def is_mask(credential: str) -> bool:
    """Tell whether a credential is hidden. A text of many lines may have its stars for another reason."""
    return len(credential) <= _LONGEST_CREDENTIAL and "\n" not in credential.strip() and holds_mask(credential)
