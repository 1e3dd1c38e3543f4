"""Locates the credentials in Python or JavaScript. Only literals count, so all that the code does can be reviewed."""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from controller.model.regex import regex
from controller.redaction.formats import BACKSLASH_ESCAPE, MOST_LEVELS, Reader, Unparsable, decoded, unescaped
from controller.redaction.looks import telling_spans
from controller.redaction.names import is_literal, is_sensitive_name
from controller.redaction.spans import Span, Unparsed

_HOLE = "{{x}}"
_OPENING = {")": "(", "]": "[", "}": "{"}
_ASSIGNMENTS = frozenset({"=", ":", ":=", "+=", "||=", "??="})
_COMPARISONS = frozenset({"==", "===", "!=", "!=="})
_PYTHON_BLOCKS = frozenset({"if", "elif", "else", "while", "for", "with", "def", "class", "except", "case", "async"})
_KEYWORDS = frozenset({"or", "and", "else", "in", "return", "await", "if", "not"})
_STRING_START = regex(r"""(?P<prefix>[A-Za-z]*)(?P<quote>"{3}|'{3}|["'])""")
_TEMPLATE_ESCAPE = regex(rf"{BACKSLASH_ESCAPE.pattern}|\{{\{{|\}}\}}", re.DOTALL)
_NAME = regex(r"[\w.\[\]-]{1,64}")
_FORMAT_FIELD = regex(r"(?<![{$])\$?\{\w*\}(?!\})|%s(?!\w)|%\(\w+\)s")
_NO_SECRET = regex(r"\s*+(?:bearer|basic|token)?[\s:.,;/_=-]*+", re.IGNORECASE)
# The first argument of these says where to look, and a second may be a default.
_LOOKUP = regex(r"_?(?:get|read|load|fetch|find|pop|has|require|env|open|request|post|match|search)", re.IGNORECASE)
# The arguments of these say how to treat a value.
_TREATMENT = regex(
    r"[lr]?(?:split|strip)|replace(?:all)?|(?:starts|ends)with|removeprefix|includes|tostring|(?:hex)?digest|\w*error",
    re.IGNORECASE,
)
_ENCODING = regex(r"utf-?8|ascii|latin-?1|base64(?:url)?|hex|sha-?\d{1,3}|md5|[HR]S\d{3}", re.IGNORECASE)


class _Token(NamedTuple):
    kind: str
    """One of name, number, string, comment, sign and newline."""
    text: str
    start: int
    """For a string, the text and its start leave out the quotes."""
    holes: tuple[tuple[int, int], ...] = ()
    """Where a template holds expressions, with their braces."""


_NOTHING = _Token("sign", "", 0)


@dataclass
class _Bracket:
    """What is known inside one pair of brackets, or outside them all."""

    opening: str = ""
    is_call: bool = False
    takes_pairs: bool = False
    inherited: bool = False
    hidden: bool = False
    """Literals that come now are a credential's value."""
    colons_owed: int = 0
    """So many of the next colons end a condition, and give no name a value."""
    key: str = ""
    labelled: bool = False
    values: list[list[_Token]] = field(default_factory=list)


def code_spans(code: str) -> list[Span]:
    try:
        return list(_scan(code, is_python=_is_python(code), hidden=False, level=0))
    except (Unparsable, tokenize.TokenError, SyntaxError):
        return [Span(0, len(code), Unparsed)]


def _is_python(code: str) -> bool:
    # A change to the code is shown apart from its language, so the code has to speak for itself.
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _python_tokens(code: str) -> Iterator[_Token]:
    lines = re.findall(r"[^\n]*\n|[^\n]+", re.sub(r"\r(?!\n)", "\n", code))
    starts = [0, *accumulate(map(len, lines)), len(code)]
    kinds = {"NAME": "name", "NUMBER": "number", "COMMENT": "comment", "OP": "sign", "NEWLINE": "newline"}
    templates: list[int] = []
    for token in tokenize.generate_tokens(iter(lines).__next__):
        kind, start = tokenize.tok_name[token.type], starts[token.start[0] - 1] + token.start[1]
        # Python 3.12 and later give an f-string in pieces.
        if kind.endswith("STRING_START"):
            templates.append(start)
        elif kind.endswith("STRING_END"):
            opened = templates.pop()
            if not templates:
                yield _python_string(code, opened, start + len(token.string))
        elif kind == "STRING" and not templates:
            yield _python_string(code, start, start + len(token.string))
        elif kind in kinds and not templates:
            yield _Token(kinds[kind], token.string, start)


def _python_string(code: str, start: int, end: int) -> _Token:
    opening = _STRING_START.match(code, start)
    if not opening:
        raise Unparsable
    start, end = opening.end(), end - len(opening["quote"])
    holes: list[tuple[int, int]] = []
    depth = opened = 0
    at = start if "f" in opening["prefix"].lower() else end
    while at < end:
        if not depth and code[at : at + 2] in ("{{", "}}"):
            at += 1
        elif code[at] == "{":
            depth, opened = depth + 1, opened if depth else at
        elif code[at] == "}" and depth and not (depth := depth - 1):
            holes.append((opened, at + 1))
        at += 1
    return _Token("string", code[start:end], start, tuple(holes))


@cache
def _javascript_lexer() -> Any:
    from pygments.lexer import include, inherit
    from pygments.lexers.javascript import JavascriptLexer
    from pygments.token import Punctuation

    # Left as it is, the lexer takes the first closing brace in a template's expression for the end of it.
    opening = (r"\{", Punctuation, "braces")
    states = {"interp-inside": [opening, inherit], "braces": [opening, (r"\}", Punctuation, "#pop"), include("root")]}
    return type("Lexer", (JavascriptLexer,), {"tokens": states})()


def _javascript_tokens(code: str) -> Iterator[_Token]:
    from pygments.token import Comment, Error, Keyword, Name, Number, String, Whitespace

    nesting: list[tuple[str, int]] = []
    holes: list[tuple[int, int]] = []
    for start, kind, text in _javascript_lexer().get_tokens_unprocessed(f"{code}\n"):
        if kind in Error or (text == "/" and code.startswith("/*", start)):
            raise Unparsable
        if kind in String.Backtick and text == "`":
            if not nesting or nesting[-1][0] != "`":
                nesting.append((text, start + 1))
            elif (opened := nesting.pop()[1]) and not nesting:
                yield _Token("string", code[opened:start], opened, tuple(holes))
                holes = []
        elif nesting:
            if text in ("${", "{") and kind not in String.Backtick:
                nesting.append((text, start))
            elif text == "}" and kind not in String.Backtick:
                opened = nesting.pop()[1]
                if len(nesting) == 1:
                    holes.append((opened, start + 1))
        elif kind in String.Double or kind in String.Single:
            if re.search(r"(?<![\\\r])\r?\n", text):
                raise Unparsable
            yield _Token("string", text[1:-1], start + 1)
        elif kind in Comment:
            yield _Token("comment", text, start)
        elif kind in Whitespace or not text.strip():
            if "\n" in text:
                yield _Token("newline", "\n", start)
        else:
            is_name = kind in Name or kind in Keyword or kind in String.Regex or text.isalpha()
            yield _Token("number" if kind in Number else "name" if is_name else "sign", text, start)
    if nesting:
        raise Unparsable


def _statements(tokens: list[_Token]) -> list[_Token]:
    """Drop the line ends that JavaScript does not take for the end of a statement."""
    kept: list[_Token] = []
    for token in tokens:
        last = kept[-1] if kept else _NOTHING
        if token.kind == "newline" and (last.kind == "newline" or (last.kind == "sign" and last.text not in _OPENING)):
            continue
        if last.kind == "newline" and token.kind == "sign":
            kept.pop()
        if last.kind == "name" and token.kind == "string" and last.text in ("r", "b", "f", "u", "rb"):
            raise Unparsable  # It is Python that does not compile.
        kept.append(token)
    return kept


def _scan(code: str, *, is_python: bool, hidden: bool, level: int) -> Iterator[Span]:
    if level > MOST_LEVELS:
        raise Unparsable
    tokens = list((_python_tokens if is_python else _javascript_tokens)(code))
    for comment in (token for token in tokens if token.kind == "comment"):
        for span in (*Reader(in_code=True).plain(comment.text), *telling_spans(comment.text, in_code=True)):
            yield Span(comment.start + span.start, comment.start + span.end, span.kind)
    tokens = [token for token in tokens if token.kind != "comment"]
    for pieces, is_credential in _literals(tokens if is_python else _statements(tokens), is_python, hidden):
        yield from _in_literal(pieces, is_credential)
        for start, end in (hole for piece in pieces for hole in piece.holes):
            start = code.index("{", start)
            if re.search(r"""["'`]""", inner := code[start + 1 : end - 1]):
                for span in _scan(f"({inner})", is_python=is_python, hidden=is_credential, level=level + 1):
                    yield Span(start + span.start, start + span.end, span.kind)


def _literals(tokens: list[_Token], is_python: bool, hidden: bool) -> Iterator[tuple[list[_Token], bool]]:
    """Yield each literal, as the pieces that it is joined from, and whether it is a credential's value."""
    stack = [_Bracket(inherited=hidden, hidden=hidden)]
    tokens = [_NOTHING] * 3 + tokens + [_NOTHING] * 3
    joined_until = 0
    for index, token in enumerate(tokens[3:-3], 3):
        here, last = stack[-1], tokens[index - 1]
        sign = token.text if token.kind == "sign" else ""
        if index < joined_until:
            continue
        if token.kind == "string":
            pieces, joined_until = _joined(tokens, index)
            is_key = tokens[joined_until][:2] == ("sign", ":") and not here.colons_owed
            is_label = here.takes_pairs and tokens[joined_until].text == "," and not here.hidden
            if here.key in ("name", "key") and is_sensitive_name(token.text):
                here.labelled = True
            elif here.key == "value":
                here.values.append(pieces)
            is_address = here.is_call and bool(re.match(r"https?://", token.text))
            is_setting = here.is_call and bool(_ENCODING.fullmatch(token.text))
            is_credential = _is_compared(tokens, index) if last.text in _COMPARISONS else here.hidden
            yield pieces, is_credential and not (is_key or is_label or is_address or is_setting)
        elif token.kind == "number":
            if here.hidden and last.text in _ASSIGNMENTS and len(token.text) >= 4:
                yield [token], True
        elif sign in _OPENING.values():
            stack.append(_opened(sign, last, here))
        elif sign in _OPENING:
            if stack.pop().opening != _OPENING[sign]:
                raise Unparsable
            yield from ((pieces, True) for pieces in here.values if here.labelled)
        elif token.kind == "newline" or sign == ";":
            here.hidden, here.colons_owed, here.key = here.inherited, 0, ""
        elif sign == "," and is_python and not here.opening:
            # As in: password, user = "…", "…"
            here.hidden |= last.kind == "name" and not here.key and not here.colons_owed and _is_named(last)
        elif sign == ",":
            here.hidden = here.inherited or (here.takes_pairs and last.kind == "string" and _is_named(last))
            here.key = ""
        elif sign == ":" and here.colons_owed:
            here.colons_owed -= 1
        elif sign in _ASSIGNMENTS:
            target = tokens[index - 2] if last.text == "]" and tokens[index - 2].kind == "string" else last
            here.key = target.text
            here.hidden |= _is_named(target)
        elif is_python:
            starts_block = token.text in _PYTHON_BLOCKS and (last.kind == "newline" or last is _NOTHING)
            here.colons_owed += token.text == "lambda" or (starts_block and tokens[index + 1].text != "=")
        elif token.text == "case" or (sign == "?" and tokens[index + 1].text not in (".", "?") and last.text != "?"):
            here.colons_owed += 1
    if len(stack) > 1:
        raise Unparsable


def _is_named(token: _Token) -> bool:
    is_name = token.kind == "name" or (token.kind == "string" and bool(_NAME.fullmatch(token.text)))
    return is_name and is_sensitive_name(token.text)


def _is_compared(tokens: list[_Token], index: int) -> bool:
    """Tell whether the string is compared with a credential. A variable called `key` is more often a mapping's."""
    other = tokens[index - 3] if tokens[index - 2].text in ("]", ")") else tokens[index - 2]
    return _is_named(other) and other.text != "key" and tokens[index].text not in ("string", "undefined", "object")


def _opened(sign: str, last: _Token, outer: _Bracket) -> _Bracket:
    follows_value = (last.kind == "name" and last.text not in _KEYWORDS) or last[:2] in (("sign", ")"), ("sign", "]"))
    if sign == "(" and follows_value:
        if _LOOKUP.match(last.text):
            is_lookup = bool(re.fullmatch(r"get(?:env|attr)?|pop|env", last.text))
            return _Bracket(sign, is_call=True, takes_pairs=True, inherited=outer.hidden and is_lookup)
        takes_credential = _is_named(last) and bool(re.match(r"set|with|use|\w*(?:Auth|Credentials?)$", last.text))
        hidden = (outer.hidden or takes_credential) and not _TREATMENT.fullmatch(last.text)
        return _Bracket(sign, is_call=True, takes_pairs=True, inherited=hidden, hidden=hidden)
    # A subscript, a block of statements and a call's options are no part of the value.
    hidden = outer.hidden and not (follows_value or (sign == "{" and (last.text == "=>" or outer.is_call)))
    is_pair = sign != "{" and not follows_value and outer.opening == "["
    return _Bracket(sign, takes_pairs=is_pair, inherited=hidden, hidden=hidden)


def _joined(tokens: list[_Token], index: int) -> tuple[list[_Token], int]:
    """Return the strings and variables that are concatenated from here on, and the index after them."""
    pieces = [tokens[index]]
    index += 1
    while True:
        if tokens[index].kind == "string":
            pieces.append(tokens[index])
        elif tokens[index].text != "+":
            return pieces, index
        elif tokens[index + 1].kind != "string":
            pieces.append(_NOTHING)
            after = index + 1
            while tokens[after].kind == "name" or tokens[after][:2] == ("sign", "."):
                after += 1
            if tokens[after][:2] != ("sign", "+"):
                return pieces, index
            index = after - 1
        index += 1


def _in_literal(pieces: list[_Token], is_credential: bool) -> Iterator[Span]:
    """Read the pieces as the one text that they make, with a placeholder for each expression."""
    parts: list[str] = []
    places: list[tuple[int, int, int] | None] = []  # For each character: its run of source, its start and its end.
    for piece in pieces:
        fields = [(piece.start + each.start(), piece.start + each.end()) for each in _FORMAT_FIELD.finditer(piece.text)]
        if is_credential and is_literal(_FORMAT_FIELD.sub(_HOLE, piece.text)):
            fields = []
        at, stop = piece.start, piece.start + len(piece.text)
        for start, end in (*(piece.holes or fields), (stop, stop)):
            run = piece.text[at - piece.start : start - piece.start]
            text, offsets = decoded(run, _TEMPLATE_ESCAPE if piece.holes else BACKSLASH_ESCAPE, _template_unescaped)
            parts.append(text)
            places += [(at, at + offsets[each], at + offsets[each + 1]) for each in range(len(text))]
            if end > start or piece is _NOTHING:
                parts.append(_HOLE)
                places += [None] * len(_HOLE)
            at = end
    text = "".join(parts)
    if not is_literal(text):
        return
    spans = [Span(0, len(text))] if is_credential else Reader(in_code=True).spans(text)
    for span in spans:
        for source, group in groupby(range(span.start, span.end), lambda each: (places[each] or (None,))[0]):
            indexes = list(group)
            first, final = places[indexes[0]], places[indexes[-1]]
            if source is not None and first and final and not _NO_SECRET.fullmatch(text, indexes[0], indexes[-1] + 1):
                yield Span(first[1], final[2], span.kind)


def _template_unescaped(escape: str) -> str:
    return unescaped(escape) if escape.startswith("\\") else escape[0]
