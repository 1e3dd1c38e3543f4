"""The tool type `code_tool`: a function body in Python or JavaScript, found and checked without being run."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from controller.documents.files import Document, path_beside, refuse_file_name, stays_in_project
from controller.documents.parsing import Block, conflict_at
from controller.documents.slips import conflict_line
from controller.documents.text import decode
from controller.model.desired import SourceTree, Tool
from controller.model.errors import InvalidInput, Location, Problem
from controller.model.shapes import Replace
from controller.model.tool_shape import Nested
from controller.model.values import ABSENT, Definition, FieldPath, dig, records
from controller.redaction.credentials import in_code, in_data
from controller.redaction.looks import issued_keys
from controller.redaction.names import mentions_credential
from controller.redaction.prose import in_prose
from controller.tool_types.base import ToolType
from controller.tool_types.code_schema import CodeToolManifest

MAX_CODE_BYTES = 1_000_000
_PARAMETER_FIELDS = ("name", "description", "type", "values", "required", "default", "schema")
# If such a tool is ever created from its manifest, it must fail loudly.
_NO_CODE = {
    "python": 'raise NotImplementedError("The code is set on the platform.")',
    "javascript": 'throw new Error("The code is set on the platform.");',
}
SUFFIXES = {"python": (".py",), "javascript": (".js", ".cjs", ".mjs")}


def _in_parameters(path: FieldPath, value: Any, replace: Replace) -> Any:
    """Of a parameter, only the default and the fields that toolsync does not know are judged by its name."""
    if len(path) == 1 and isinstance(value, list):
        return [_in_parameters((*path, str(dig(each, "name"))), each, replace) for each in value]
    if len(path) == 2 and isinstance(value, dict):
        return {key: _in_parameters((*path, key), item, replace) for key, item in value.items()}
    is_prose = len(path) > 2 and path[2] != "default" and path[2] in _PARAMETER_FIELDS
    return value if path[2:] == ("name",) else (in_prose if is_prose else in_data)(path[1:], value, replace)


class CodeTool(ToolType):
    schema = CodeToolManifest
    defaults: ClassVar = {
        **ToolType.defaults,
        "language": "",
        "timeout": 5000,
        "memoryMb": 128,
        "parameters": [],
        "code": "",
    }
    # These shape a local run and the v1 form, but no platform has a place for them.
    uncompared = frozenset({"outputs", "includeInArtifacts"})
    nested: ClassVar = {"parameters": Nested(_PARAMETER_FIELDS, key="name")}
    credential_rules: ClassVar = {
        **dict.fromkeys(("description", "language", "timeout", "memoryMb", *uncompared), in_prose),
        "parameters": _in_parameters,
        "code": in_code,
    }
    parameters_field = "parameters"

    def complete(self, tool: Tool, manifest: CodeToolManifest, written: Document, tree: SourceTree) -> Tool:
        code, start = read_code(manifest.language, manifest.code, manifest.code_file, written, tree)
        return replace(tool, definition={**tool.definition, "code": code}, code_location=start)

    def lint(self, tool: Tool, written: Document) -> Iterator[Problem]:
        if tool.name != tool.name.lower():
            cause = "Kore.ai's current platform names tools in lower case"
            yield Problem(written.at("name"), cause, "use snake_case", "capitals-in-name")
        code = tool.definition["code"]
        # Lint runs on every apply, so code that cannot hold a credential is not parsed.
        suspect = "://" in code or mentions_credential(code) or any(issued_keys(code))
        if suspect and (credentials := self.evident_credentials(("code",), code)):
            location = _within(tool.code_location, code.count("\n", 0, code.find(credentials[0])) + 1)
            cause = "the code seems to hold a credential"
            yield Problem(location, cause, "pass it in as a parameter", "literal-credential")

    def has_value(self, definition: Definition, name: str, part: str) -> bool:
        is_stub = name == "code" and str(definition.get(name)).strip() in _NO_CODE.values()
        return not is_stub and super().has_value(definition, name, part)

    def described(self, definition: Definition) -> Definition:
        return definition

    def unusable_fields(self, form: Definition) -> list[str]:
        return [] if "code" in form and _compiles(form.get("language"), form["code"]) else ["code"]

    def drafted(self, manifest: Definition, values: Definition) -> Definition:
        return {**manifest, "code": f"{values.get('code') or _NO_CODE.get(str(manifest['language']), '(none)')}\n"}

    def edit(self, name: str, before: Any, after: Any, drafted: Any, written: Definition) -> dict[str, tuple[Any, Any]]:
        if name == "code":
            return {name: (before, f"{after}\n")}
        if name == "parameters":
            return {name: _parameter_edit(before or [], after or [], written)}
        return super().edit(name, before, after, drafted, written)


CODE_TOOL = CodeTool("code_tool")


def read_code(
    language: str, code: str | None, code_file: str | None, written: Document, tree: SourceTree
) -> tuple[str, Location]:
    """Return a manifest's code and where it starts, or raise InvalidInput. Python is parsed as well."""
    if code_file:
        path = _code_path(code_file, language, written)
        content = tree.read(path)
        if content is None:
            remedy = "give its path relative to this manifest"
            raise InvalidInput([Problem(written.at("codeFile"), f"there is no file {path}", remedy)])
        code, start = decode(path, content), Location(path)
    else:
        refuse_file_name(written, code or "", tree, "code")
        key = written.at("code")
        code, start = code or "", replace(key, line=key.line + isinstance(written.node["code"], Block))
    if not code.strip():
        raise InvalidInput([Problem(start, "there is no code", "write the tool's body")])
    if len(code.encode()) > MAX_CODE_BYTES:
        raise InvalidInput([Problem(start, "the code is larger than 1 MB, the platform's limit", "shorten it")])
    _check(language, code, start)
    return code, start


def _parameter_edit(before: list[Definition], after: list[Definition], filled: Definition) -> tuple[Any, Any]:
    """Return both lists with `required` under the name that the manifest uses for it."""
    spelt = {str(each.get("name")) for each in records(filled.get("parameters")) if "isMandatory" in each}

    def as_spelt(parameter: Definition) -> Definition:
        if parameter["name"] not in spelt:
            return parameter
        rest = {key: value for key, value in parameter.items() if key != "required"}
        return {**rest, "isMandatory": bool(parameter.get("required"))}

    return list(map(as_spelt, before)) or ABSENT, list(map(as_spelt, after)) or ABSENT


def _code_path(given: str, language: str, written: Document) -> str:
    """Return the path of a `codeFile` in the project, or raise InvalidInput."""
    path = path_beside(written, given, "codeFile")
    if not stays_in_project(path):
        cause, remedy = "'codeFile' leaves the project, or is hidden", "put the file beside the manifest"
    elif not path.lower().endswith(SUFFIXES[language]):
        cause, remedy = f"a {language} file ends in {SUFFIXES[language][0]}", "rename the file, or change 'language'"
    else:
        return path
    raise InvalidInput([Problem(written.at("codeFile"), cause, remedy)])


def _compiles(language: object, code: str) -> bool:
    try:
        _check(language, code, Location(""))
    except InvalidInput:
        return False
    return True


def _check(language: object, code: str, start: Location) -> None:
    if (index := conflict_line(code)) is not None:
        raise InvalidInput([conflict_at(_within(start, index + 1))])
    if language == "python":
        _check_python(code, start)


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
