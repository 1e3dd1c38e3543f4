"""Locates the credentials in a text by its format: a URL, a form, JSON, XML, multipart or plain text.

Each reader yields spans of the text as it was written, so all the rest is shown untouched. A value inside one format
is decoded and read again, since it may be in another.
"""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import unquote

from controller.model.frozen import frozen
from controller.model.public import MASK
from controller.model.regex import regex
from controller.redaction.looks import is_record_id, telling_spans
from controller.redaction.names import (
    LABELS,
    PLACEHOLDER,
    VALUES,
    holds_headers,
    is_literal,
    is_sensitive_header,
    is_sensitive_name,
    mentions_credential,
)
from controller.redaction.spans import Span, Suspect, Unparsed


class Unparsable(ValueError):
    """Raised when a text starts like a format and then breaks its rules."""


# Each level reads its text once more, so the limit keeps the time linear.
MOST_LEVELS = 12

_HOLE = regex(rf"{PLACEHOLDER.pattern}|\$\{{\w++\}}|{re.escape(MASK)}")
_SCHEME = regex(r"\s*+(?:[A-Za-z][\w+.-]{0,30}+:)?//")
# Such a value names itself. The digit or the inner capital tells a token from a word, as in "Bearer bonds".
_BEARER = regex(r"\s*+(?i:bearer) ++(?=\S+?[\dA-Z])(?P<token>[\w+/=.~-]{6,}+)\s*+")
_AUTHORITY = regex(r"[^/?#\\]*+")
_HOST = regex(r"(?P<name>[\w.~-]++|\[[\w:.%]++\])(?::(?P<port>\d[\d_]*+))?(?=[/?#\\;]|\s*+$)")
_URL_IN_TEXT = regex(rf"""://(?:{PLACEHOLDER.pattern}|[^\s"<>])++""")
# These services take their token in the path. The ids before it stay readable, since they say whose account is called.
_BEFORE_PATH_TOKEN = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w++/){2,3}",
    r"(?:\w++\.)?discord(?:app)?\.com/api/(?:v\d++/)?webhooks/\d++/",
    r"api\.telegram\.org/(?:file/)?bot\d++:",
    r"hooks\.zapier\.com/hooks/\w++/\d++/",
    r"hook\.\w++\.make\.com/",
)
_PATH_TOKEN = regex(rf"(?:{'|'.join(_BEFORE_PATH_TOKEN)})(?P<token>[\w-]++)", re.IGNORECASE)
_KEY = r"[\w.%+$\[\]-]++"
_PARAMETER = regex(rf"(?:^|[?&;#])\s*+(?P<name>{_KEY})=")
_LABEL_PARAMETER = regex(rf"(?:^|[?&;#])(?:{'|'.join(LABELS)})=({_KEY})", re.IGNORECASE)
_NEXT_PARAMETER = regex(rf"&(?=(?:amp;)?{_KEY}=|$)|\Z")
_STRUCTURED = regex(r"[{\[<]|[A-Za-z]{1,30}://")
_PERCENT_ESCAPE = regex(r"%[0-9A-Fa-f]{2}")

_JSON_START = regex(r"""\s*+(?:\{|\[\s*+[\[\]{"'\d]|"(?:[^"\\]|\\.)*+"\s*+$)""")
_JSON_TOKEN = regex(
    rf"""(?P<string>"(?:[^"\\]|\\.)*+"?)|(?P<bare>(?:{_HOLE.pattern}|[^\s"{{}}\[\]:,])++)|\S""", re.DOTALL
)
BACKSLASH_ESCAPE = regex(r"\\(?:u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|.)", re.DOTALL)

_XML_START = regex(r"\s*+<[\w?!]")
_XML_PROLOGUE = regex(r"\s*+(?:<\?xml[^<>]*+>)?\s*+(?:<!DOCTYPE\s++\w++>)?", re.IGNORECASE)
_XML_TOKEN = regex(
    r"<!\[CDATA\[(?P<cdata>.*?)\]\]>|<!--(?P<comment>.*?)-->|<\?(?P<instruction>.*?)\?>|(?P<close></[^>]*+>)"
    r"""|<(?P<tag>[^\s/>]++)(?:"[^"]*+"|'[^']*+'|[^>])*+>|(?P<text>[^<]++)""",
    re.DOTALL,
)
_XML_ATTRIBUTE = regex(r"""\s(?P<name>[^\s=]++)\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+')""")
_XML_ESCAPE = regex(r"&#?\w{1,10};")

_DISPOSITION = regex(r"^content-disposition:", re.IGNORECASE | re.MULTILINE)
_BOUNDARY = regex(r"^--\S++", re.MULTILINE)
_LONGEST_PART_HEADERS = 2000

_NAME_AND_SIGN = regex(r"""(?<![\w.%-])(?P<name>[\w.%-]++)(?:\\*+["'])?\]?\s*+(?P<sign>=>|[:=>])(?!//|=)\s*+""")
# A quote that never closes runs to the end, as errors are often cut short.
_VALUE = regex(
    r"""\\++"(?P<escaped>(?:[^"\\]++|\\++(?!"))*+)|"{3}(?P<block>(?:[^"]|"(?!""))*+)"""
    r"""|"(?P<double>(?:[^"\\]|\\.)*+)|'(?P<single>(?:[^'\\]|\\.)*+)"""
    r"""|(?P<bare>(?:(?:bearer|basic|token) +)?(?:\{\{[^{}]*\}\}|[^\s&,;<{}\[\]"'])++)""",
    re.IGNORECASE | re.DOTALL,
)
_ELEMENT_TEXT = regex(r"(?P<text><!\[CDATA\[[^\]]*+|[^<]*+)")
_BRACKET_OR_STRING = regex(r"""[\[\]{}]|(?<!\\)"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_LINE_END = regex(r"""["']|[ \t]*+(?:[\r\n;&]|$)""")


def decoded(text: str, escape: re.Pattern[str], decode: Callable[[str], str]) -> tuple[str, Sequence[int]]:
    """Return the text without its escapes, and where each of its characters, and its end, stood before."""
    pieces: list[str] = []
    offsets: list[int] = []
    done = 0
    for match in escape.finditer(text):
        pieces += [text[done : match.start()], (decode(match[0]) or " ")[0]]
        offsets += range(done, match.start() + 1)
        done = match.end()
    if not done:
        return text, range(len(text) + 1)
    return "".join(pieces) + text[done:], [*offsets, *range(done, len(text) + 1)]


def unescaped(escape: str) -> str:
    return chr(int(escape[2:], 16)) if len(escape) > 2 else {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])


def _filled(text: str, filler: Callable[[int], str] = lambda size: "0".ljust(size, "_")) -> str:
    """Return the text with something of the same length, which its format accepts, in place of each placeholder."""
    return _HOLE.sub(lambda match: filler(len(match[0])), text)


def _literal(text: str, start: int, end: int, kind: type[str] = str) -> Iterator[Span]:
    if is_literal(text[start:end]):
        yield Span(start, end, kind)


@dataclass(eq=False, repr=False)
class _Node:
    """A value in JSON or XML. What it holds is judged last, since a record may give its label after its value."""

    parent: "_Node | None" = None
    name: str = ""
    label: str = ""
    is_object: bool = False
    hidden: type[str] | None = None
    in_headers: bool = False
    texts: list[tuple[int, int, str]] = field(default_factory=list)

    def judge(self) -> None:
        if parent := self.parent:
            is_value = self.name.lower() in VALUES
            name = parent.label if parent.label and is_value else self.name
            self.in_headers = parent.in_headers or holds_headers(name)
            is_header = parent.in_headers and bool(self.texts) and is_sensitive_header(name or parent.name)
            self.hidden = str if is_sensitive_name(name) else parent.hidden or (Suspect if is_header else None)


@frozen()
class Reader:
    """Reads one text, and the texts nested in it."""

    in_code: bool = False
    """The text is a string or a comment in code, where a sentence such as "Bad token: try again" is common."""
    level: int = 0

    def spans(self, text: str, *, is_body: bool = False) -> list[Span]:
        """Locate the credentials in a text of any format. A body that breaks its format's rules is masked whole."""
        return [*self._by_name(text, is_body), *telling_spans(text, in_code=self.in_code)]

    def _by_name(self, text: str, is_body: bool) -> list[Span]:
        if bearer := _BEARER.fullmatch(text):
            return [Span(*bearer.span("token"))]
        if not is_body and not re.search(r"[:=<{\[]", text):
            return []
        if self.level > MOST_LEVELS:
            return [Span(0, len(text), Unparsed)]
        shape = _filled(text).replace("\ufeff", " ")
        try:
            if _JSON_START.match(shape):
                return list(self._json(text.replace("\ufeff", " ")))
            if _XML_START.match(shape):
                return list(self._xml(text.replace("\ufeff", " ")))
            if _DISPOSITION.search(shape):
                return list(self._multipart(text))
        except Unparsable:
            # A short value such as "{name} is here" only happens to start like a format.
            if is_body or mentions_credential(text):
                return [Span(0, len(text), Unparsed)]
        if _SCHEME.match(shape) and len(shape.split()) == 1:
            return list(self.url(text))
        if _PARAMETER.match(shape) and not (self.in_code and "\n" in shape.strip()):
            return list(self._parameters(text, shape, 0))
        return list(self.plain(text, to_the_end=not self.in_code))

    def _nested(self, text: str, start: int, end: int, encoding: str = "") -> Iterator[Span]:
        inner = text[start:end]
        offsets: Sequence[int] = range(len(inner) + 1)
        if encoding:
            inner, offsets = decoded(inner, *_ENCODINGS[encoding])
        for span in Reader(self.in_code, self.level + 1).spans(inner):
            yield Span(start + offsets[span.start], start + offsets[span.end], span.kind)

    def url(self, text: str) -> Iterator[Span]:
        shape = _filled(text)
        scheme = _SCHEME.match(shape) or re.match(r"\s*+(?:\w*+://)?", shape)
        assert scheme
        secrets, host = _user_part(shape, scheme.end())
        for start, end in secrets:
            yield from _literal(text, start, end)
        if (token := _PATH_TOKEN.match(shape, host)) and not _HOLE.match(text, token.start("token")):
            yield Span(*token.span("token"))
        first = _PARAMETER.search(shape, max(host, 1))
        # A proxy takes another URL as its path.
        if inner := re.search(r"https?(?:://|%3A)", shape[host : first.start() if first else None], re.IGNORECASE):
            yield from self._nested(text, host + inner.start(), len(text), "percent")
        yield from self._parameters(text, shape, max(host, 1))

    def _parameters(self, text: str, shape: str, at: int) -> Iterator[Span]:
        ampersand = -1
        is_labelled = any(map(is_sensitive_name, _LABEL_PARAMETER.findall(shape)))
        while parameter := _PARAMETER.search(shape, at):
            start = parameter.end()
            if ampersand < start:
                ampersand = next(_NEXT_PARAMETER.finditer(shape, start)).start()
            # Servers disagree on whether ";" ends a value, so a credential is taken to run past it.
            at = ampersand
            if is_sensitive_name(parameter["name"]) or (is_labelled and parameter["name"].lower() in VALUES):
                following = _PARAMETER.search(shape, start, at)
                if following and not is_literal(text[start : following.start()]):
                    at = following.start()
                yield from _literal(text, start, at)
                continue
            if not _STRUCTURED.match(shape, start) and (following := _PARAMETER.search(shape, start, at)):
                at = following.start()
            if not is_record_id(parameter["name"], text[start:at]):
                yield from self._nested(text, start, at, "percent")

    def _json(self, text: str) -> Iterator[Span]:
        nodes = [holder := _Node()]
        strict: list[str] = []
        name = ""
        tokens = list(_JSON_TOKEN.finditer(text))
        for index, token in enumerate(tokens):
            word, kind = token[0], token.lastgroup
            is_key = index + 1 < len(tokens) and tokens[index + 1][0] == ":"
            if kind == "bare" and _HOLE.search(word):
                # A placeholder may stand for a value, for a key, or for whole members.
                is_member = holder.is_object and not is_key and strict[-1] in ("{", ",")
                strict.append('"":0' if is_member else '""')
            else:
                strict.append(word)
            content = BACKSLASH_ESCAPE.sub(lambda match: unescaped(match[0]), word.strip('"'))
            if kind and is_key:
                name = content
            elif word in ("{", "["):
                nodes.append(holder := _Node(holder, name, is_object=word == "{"))
                name = ""
            elif word in ("}", "]"):
                holder = holder.parent or holder
            elif kind:
                if name.lower() in LABELS and not is_sensitive_name(holder.label):
                    holder.label = content
                if word not in ("true", "false", "null"):
                    quote = kind == "string"
                    nodes.append(_Node(holder, name, texts=[(token.start() + quote, token.end() - quote, "backslash")]))
                name = ""
        try:
            json.loads(" ".join(strict), strict=False, parse_int=str)
        except (ValueError, RecursionError):
            raise Unparsable from None
        return self._judged(text, nodes)

    def _xml(self, text: str) -> Iterator[Span]:
        prologue = next(_XML_PROLOGUE.finditer(text)).end()
        fillers: list[Callable[[int], str]] = ["x".__mul__, " ".__mul__, lambda size: '"'.ljust(size - 1) + '"']
        shape = next((each for fill in fillers if _is_xml((each := _filled(text, fill))[prologue:])), None)
        if shape is None:
            raise Unparsable
        nodes = [holder := _Node()]
        for token in _XML_TOKEN.finditer(shape, prologue):
            kind = str(token.lastgroup)
            if kind == "tag":
                nodes.append(element := _Node(holder, token["tag"].rpartition(":")[2]))
                for attribute in _XML_ATTRIBUTE.finditer(shape, token.end("tag"), token.end()):
                    name, (start, end) = attribute["name"], attribute.span("value")
                    local = name.rpartition(":")[2]
                    if local.lower() in ("name", "key", "id") and is_sensitive_name(attribute["value"]):
                        element.name = attribute["value"]
                    describes = name.startswith("xmlns") or local.lower() in ("type", "name", "encodingtype")
                    owner, local = (nodes[0], "") if describes else (element, local)
                    nodes.append(_Node(owner, local, texts=[(start + 1, end - 1, "xml")]))
                holder = holder if token[0].endswith("/>") else element
            elif kind == "close":
                holder = holder.parent or holder
            else:
                holder.texts.append((*token.span(kind), "xml" if kind == "text" else ""))
                if holder.parent and holder.name.lower() in LABELS and is_sensitive_name(token[kind]):
                    holder.parent.label = token[kind]
        return self._judged(text, nodes)

    def _judged(self, text: str, nodes: Iterable[_Node]) -> Iterator[Span]:
        for node in nodes:
            node.judge()
            for start, end, encoding in node.texts:
                if node.hidden:
                    yield from _literal(text, start, end, node.hidden)
                elif not is_record_id(node.name, text[start:end]):
                    yield from self._nested(text, start, end, encoding)

    def _multipart(self, text: str) -> Iterator[Span]:
        from email.parser import HeaderParser

        first = _BOUNDARY.search(text)
        if not first or _DISPOSITION.search(text, 0, first.start()):
            raise Unparsable
        marks = [mark for mark in _BOUNDARY.finditer(text) if mark[0] in (first[0], f"{first[0]}--")]
        if marks[-1][0] == first[0]:
            raise Unparsable
        yield from self._nested(text, 0, first.start())
        yield from self._nested(text, marks[-1].end(), len(text))
        for mark, following in pairwise(marks):
            part = text[mark.end() : following.start()]
            gap = re.search(r"\n\r?\n", part[:_LONGEST_PART_HEADERS])
            if not gap:
                raise Unparsable
            headers = HeaderParser().parsestr(part[: gap.start()].lstrip())
            name = headers.get_param("name", header="content-disposition")
            if name is None or headers.get_payload():
                raise Unparsable
            for span in self.plain(part[: gap.start()], to_the_end=True):
                yield Span(mark.end() + span.start, mark.end() + span.end)
            start = mark.end() + gap.end()
            end = max(start, mark.end() + len(part.rstrip("\r\n")))
            yield from _literal(text, start, end) if is_sensitive_name(str(name)) else self._nested(text, start, end)

    def plain(self, text: str, *, to_the_end: bool = False) -> Iterator[Span]:
        """Search a text of no format. Nothing says where an unquoted value ends, so it may be taken to the end."""
        for url in _URL_IN_TEXT.finditer(text):
            for span in self.url(url[0].rstrip("'),.\\")):
                yield Span(url.start() + span.start, url.start() + span.end, span.kind)
        variables = set(re.findall(r"(\$\w++):", text))  # As GraphQL declares them.
        done = 0
        for label in _NAME_AND_SIGN.finditer(text):
            if (
                label.start() < done
                or not is_sensitive_name(label["name"])
                or f"${label['name']}" == (text[label.start() - 1 : label.end("name")] if label["sign"] == ":" else "")
            ):
                continue
            start, done = _value_span(text, label)
            value = text[start:done]
            if not is_literal(value) or value.rstrip(")") in variables:
                continue
            if start == label.end() and label["sign"] != ">":
                is_word = label[0].endswith(("=", ":", ": ")) and not re.search(r"[(\[]|^\w+\.\w+$", value)
                if self.in_code and not (is_word and _LINE_END.match(text, done)):
                    continue
                done = len(text) if to_the_end else done
            yield Span(start, done)


_ENCODINGS: dict[str, tuple[re.Pattern[str], Callable[[str], str]]] = {
    "percent": (_PERCENT_ESCAPE, unquote),
    "backslash": (BACKSLASH_ESCAPE, unescaped),
    "xml": (_XML_ESCAPE, html.unescape),
}


def _user_part(url: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """Return the spans of a URL's password, and where its host starts.

    People paste passwords that hold "/", "#", "?" or "@" unescaped, and a standard parser would cut them short there.
    """
    authority = next(_AUTHORITY.finditer(url, start))
    user, colon, _ = authority[0].partition(":")
    last = url.rfind("@", start, authority.end())
    if not colon or (0 <= last < start + len(user) and _HOST.match(url, last + 1)):
        return ([(start, last)], last + 1) if last >= 0 else ([], start)
    if _is_surely_a_host(_HOST.match(url, start)):
        return [], start
    secret = start + len(user) + 1
    hosts = [host for at in re.finditer("@", url) if at.start() >= secret and (host := _HOST.match(url, at.end()))]
    if not hosts:
        last = url.rfind("@", secret)
        return ([(secret, last)], last + 1) if last >= 0 else ([], start)
    first = hosts[0]
    if _HOST.match(url, start) and _PARAMETER.search(url, secret, first.start()):
        return [], start  # A host with a port, and an email address in the query.
    query = _PARAMETER.search(url, first.end())
    final = [host for host in hosts if not query or host.start() <= query.start()][-1]
    if final is not first and _is_surely_a_host(first):
        # Either could be the host, so both stay visible.
        return [(secret, first.start() - 1), (first.end() + 1, final.start() - 1)], final.start()
    return [(secret, final.start() - 1)], final.start()


def _is_surely_a_host(host: re.Match[str] | None) -> bool:
    return bool(host and re.search(r"\.|^\[|^0_|^localhost$", host["name"]))


def _is_xml(text: str) -> bool:
    from xml.parsers import expat

    try:
        # Inside an element no entity can be declared, so none is ever expanded.
        expat.ParserCreate().Parse(f"<root>{text}</root>".encode(errors="replace"), True)
    except expat.ExpatError:
        return False
    return True


def _value_span(text: str, label: re.Match[str]) -> tuple[int, int]:
    start = label.end()
    in_element = label["sign"] == ">" and text[label.start() - 1 : label.start()] in ("<", ":", "/")
    value = (_ELEMENT_TEXT if in_element else _VALUE).match(text, start)
    if value and value.lastgroup:
        return value.span(value.lastgroup)
    if not text.startswith(("[", "{"), start):
        return start, start
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return start, token.end()
    return start, len(text)
