"""Warns of code that relies on what Kore.ai's v1 offers, and the current platform's reference does not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from controller.model.desired import Tool
from controller.model.errors import some
from controller.model.public import Advice
from controller.model.regex import regex
from controller.model.values import Definition

_MESSAGES = {
    "dollar": "gives JavaScript a parameter by its bare name, so drop the $ of $name in",
    "network": "gives code no network, so move the request to an HTTP tool, out of",
    "env": "does not offer env to code, so pass the value as a parameter to",
    "memory": "does not offer memory to code, so pass the values as parameters to",
}
# Comments and quoted text. One that never closes runs to its end, so that no text is searched twice.
_STRINGS = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_NOT_CODE = {
    "javascript": re.compile(rf"\\.|//[^\n]*|/\*.*?(?:\*/|\Z)|`(?:[^`\\]++|\\.)*+`?|{_STRINGS}", re.DOTALL),
    "python": re.compile(rf"#[^\n]*|(?:\b[rR]?[fF][rR]?)?(?:(\"{{3}}|'{{3}}).*?(?:\1|\Z)|{_STRINGS})", re.DOTALL),
}
_NODE_MODULE = regex(r"""["'`](?:node:)?(?:node-fetch|axios|undici|got|ws|https?|http2|net|tls|dns|dgram)["'`]""")
_MODULE_MARK = "@network"
_PYTHON_MODULE = r"(?:requests|httpx|aiohttp|urllib3|urllib\.request|http\.client|socket|smtplib|ftplib)\b"
_NETWORK = {
    "javascript": rf"\b(?:require|import)\s*+\(\s*+{_MODULE_MARK}|\b(?:globalThis|global)\.fetch\b",
    "python": rf"\bfrom +{_PYTHON_MODULE}|\bimport +(?:[\w. ]{{1,80}}, *){{0,20}}{_PYTHON_MODULE}"
    r"|\bfrom +(?:urllib|http) +import [\w ,(]{0,200}\b(?:request|client)\b",
}


def relies_on_v1(tools: Sequence[Tool], shipped: Mapping[str, str]) -> Iterator[Advice]:
    """`shipped` has, by its tool's name, the key of each action that writes new code."""
    names = defaultdict(list)
    for tool in tools:
        if tool.type == "code_tool" and "code" not in tool.ignore:
            for way in _ways(tool.definition):
                names[way].append(tool.name)
    for way, message in _MESSAGES.items():
        if way in names:
            yield Advice(
                "relies-on-v1",
                f"unlike v1, Kore.ai's current platform {message} {some(names[way])}",
                tools=tuple(names[way]),
                harmful=frozenset(shipped[name] for name in names[way] if name in shipped),
            )


def _ways(tool: Definition) -> Iterator[str]:
    language = tool["language"]
    code = _NOT_CODE[language].sub(_code_within, tool["code"])
    parameters = [parameter["name"] for parameter in tool["parameters"]]

    def is_given(name: str) -> bool:
        """Tell whether the code uses a name that it neither takes nor defines."""
        word = rf"(?<![\w$])(?<![^.]\.){re.escape(name)}(?![\w$])"
        if name in parameters or name not in code:
            return False
        # A key of an object, or a keyword argument, is no use of the name.
        uses = re.sub(rf"[{{,]\s*+{word}\s*+:|[(,]\s*+{word}=(?!=)", " ", code)
        defined = rf"\b(?:const|let|var|function|def|for|as)\s++{word}"
        defined += rf"|{word}\s*+=(?!=)" if language == "python" else ""
        return bool(re.search(word, uses)) and not re.search(defined, uses)

    is_javascript = language == "javascript"
    if is_javascript and any(is_given(f"${name}") for name in parameters):
        yield "dollar"
    clients = ("fetch", "XMLHttpRequest", "WebSocket") if is_javascript else ()
    if re.search(_NETWORK[language], code) or any(map(is_given, clients)):
        yield "network"
    yield from filter(is_given, ("env", "memory"))


def _code_within(found: re.Match[str]) -> str:
    """Return what stands for a comment or a text: the expressions in a template, or the mark of a network module."""
    text = found[0]
    if _NODE_MODULE.fullmatch(text):
        return _MODULE_MARK
    if text[0] in "`fFrR":
        expression = r"\$\{([^{}]*+)" if text[0] == "`" else r"\{([^{}]*+)"
        return f" {' ; '.join(re.findall(expression, text))} "
    return " "
