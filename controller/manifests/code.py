"""Finds a code tool's code, and checks it without running it."""

import ast
import posixpath
import warnings
from collections.abc import Iterator
from dataclasses import replace

from controller.manifests.code_schema import CodeToolManifest
from controller.manifests.documents import Document
from controller.manifests.nodes import Block
from controller.manifests.parsing import decode
from controller.model.arguments import fractions
from controller.model.credentials import credentials_in
from controller.model.desired import Tool
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_KORE_FILE_BYTES
from controller.model.problems import Location, Problem
from controller.model.source import SourceTree

SUFFIXES = {"python": (".py",), "javascript": (".js", ".cjs", ".mjs")}


def with_code(tool: Tool, manifest: CodeToolManifest, written: Document, tree: SourceTree) -> Tool:
    """Raises InvalidInput."""
    if manifest.code_file:
        path = _code_path(manifest.code_file, manifest.language, written)
        content = tree.read(path)
        if content is None:
            remedy = "give its path relative to this manifest"
            raise InvalidInput([Problem(written.at("codeFile"), f"there is no file {path}", remedy)])
        code, start = decode(path, content), Location(path)
    else:
        key = written.at("code")
        code, start = manifest.code or "", replace(key, line=key.line + isinstance(written.node["code"], Block))
    if not code.strip():
        raise InvalidInput([Problem(start, "there is no code", "write the tool's body")])
    if len(code.encode()) > MAX_KORE_FILE_BYTES:
        raise InvalidInput([Problem(start, "the code is larger than 1 MB, the platform's limit", "shorten it")])
    if manifest.language == "python":
        _check_python(code, start)
    return replace(tool, definition={**tool.definition, "code": code}, code_location=start)


def lint_code(tool: Tool, written: Document) -> Iterator[Problem]:
    if tool.name != tool.name.lower():
        cause = "Kore.ai's current platform names tools in lower case"
        yield Problem(written.at("name"), cause, "use snake_case", "capitals-in-name")
    for index, parameter in enumerate(tool.definition["parameters"]):
        for place in fractions(parameter.get("default"), parameter["name"]):
            cause = f"the default of '{place}' is a fraction, but Kore.ai describes a number as an integer"
            yield Problem(written.at("parameters", index, "default"), cause, "use a whole number", "fraction")
    code = tool.definition["code"]
    for credential in credentials_in(("code",), code)[:1]:
        location = _within(tool.code_location, code.count("\n", 0, code.find(credential)) + 1)
        yield Problem(location, "the code seems to hold a credential", "read it from env.NAME", "literal-credential")


def path_beside(manifest: Document, given: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest.path), given.replace("\\", "/")))


def _code_path(given: str, language: str, written: Document) -> str:
    """A pull request must not be able to have just any file of the runner sent to the platform."""
    path = path_beside(written, given)
    if path.startswith("/") or not path.isprintable() or any(part.startswith(".") for part in path.split("/")):
        cause, remedy = "'codeFile' leaves the project, or is hidden", "put the file beside the manifest"
    elif not path.lower().endswith(SUFFIXES[language]):
        cause, remedy = f"a {language} file ends in {SUFFIXES[language][0]}", "rename the file, or change 'language'"
    else:
        return path
    raise InvalidInput([Problem(written.at("codeFile"), cause, remedy)])


def compiles(language: object, code: str) -> bool:
    try:
        if language == "python":
            _check_python(code, Location(""))
    except InvalidInput:
        return False
    return True


def _check_python(code: str, start: Location) -> None:
    """The code is a function's body, so it is compiled as one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse("def tool(): pass")
            assert isinstance(module.body[0], ast.FunctionDef)
            module.body[0].body = ast.parse(code).body or module.body[0].body
            compile(module, "<tool>", "exec", dont_inherit=True)
    except SyntaxError as error:
        location = _within(start, error.lineno or 1)
        raise InvalidInput([Problem(location, f"not valid Python: {error.msg}", "mend the code")]) from None
    except (ValueError, RecursionError, MemoryError):
        raise InvalidInput([Problem(start, "Python cannot parse this code", "simplify it")]) from None


def _within(start: Location, line: int) -> Location:
    return replace(start, line=start.line + line - 1)
