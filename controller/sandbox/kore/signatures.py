"""Check a tool's one-line signature."""

import re

QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_SIGNATURE = re.compile(rf"({_NAME})\((.*)\) -> (\S.*)")
_PARAMETER = re.compile(rf"({_NAME})\??: *([^=\s][^=]*?)(?: = (.+))?")
_TYPE = re.compile(r"(?:string|number|integer|boolean|date|object|array|[A-Z]\w*|\{.*\})(?:\[\])*")
_DEFAULT = re.compile(rf"{QUOTED}|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|\{{.*\}}|\[.*\]")
_CLOSERS = {"{": "}", "[": "]"}


def check_signature(line: str) -> tuple[str, list[str]]:
    """The names of the tool and of its parameters. Raises ValueError."""
    signature = _SIGNATURE.fullmatch(line)
    if not signature:
        raise ValueError("expected a signature: name(parameters) -> type")
    if not _TYPE.fullmatch(signature[3]):
        raise ValueError("the result type is not valid")
    names: list[str] = []
    for text in _split(signature[2]) if signature[2] else ():
        parameter = _PARAMETER.fullmatch(text.strip())
        if not parameter or not _TYPE.fullmatch(parameter[2]):
            raise ValueError(f"parameter {len(names) + 1} is not valid")
        if parameter[3] and not _DEFAULT.fullmatch(parameter[3]):
            raise ValueError(f"the default of {parameter[1]} is not valid")
        if parameter[1] in names:
            raise ValueError(f"the parameter {parameter[1]} is repeated")
        names.append(parameter[1])
    return signature[1], names


def _split(parameters: str) -> list[str]:
    parts = [""]
    awaited: list[str] = []
    for token in re.findall(rf"{QUOTED}|.", parameters):
        if token in _CLOSERS:
            awaited.append(_CLOSERS[token])
        elif token == '"' or (token in _CLOSERS.values() and (not awaited or awaited.pop() != token)):
            raise ValueError("the signature's quotes or brackets do not match")
        if token == "," and not awaited:
            parts.append("")
        else:
            parts[-1] += token
    if awaited:
        raise ValueError("the signature leaves a bracket open")
    return parts
