"""Parses code tools without running them, so that one which has no cases cannot ship a syntax error."""

import json
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from controller.documents.files import Document
from controller.documents.parsing import is_null
from controller.manifests.finding import read_documents
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates
from controller.model.desired import SourceTree, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, Problem, count, some
from controller.model.public import Trial
from controller.runner.code import HOSTS, find_node, frames_at
from controller.runner.processes import START_SECONDS
from controller.runner.values import RunFailed, declared_credentials, scrubbed
from controller.tool_types.code_tool import CODE_TOOL, SUFFIXES, read_code

_CASE = "syntax"


def code_tools(
    tree: SourceTree, environments: Collection[Environment], variables: Mapping[str, str], run: Collection[Tool]
) -> list[Tool]:
    """Return each distinct code of these environments, but for the tools in `run`. Bad Python raises InvalidInput."""
    templates = Templates.of(tree)
    resolvers = [Resolver(each, variables, templates) for each in environments]
    found: dict[object, Tool] = {}
    for document in read_documents(tree, []):
        # The environments that get the manifest as it is written share one reading of it.
        readers: dict[int, tuple[Document, list[Resolver]]] = {}
        for resolver in resolvers:
            merged = resolver.outline(document) if resolver.applies(document) else None
            if merged and str(merged.node.get("type")).strip().lower() == CODE_TOOL.name:
                readers.setdefault(id(merged), (merged, []))[1].append(resolver)
        for merged, chosen in readers.values():
            found |= {_identity(tool): tool for tool in _versions(merged, tree, chosen)}
    covered = {_identity(tool) for tool in run if tool.type == CODE_TOOL.name}
    return [tool for identity, tool in found.items() if identity not in covered]


def _identity(tool: Tool) -> object:
    return tool.location, tool.code_location, tool.definition["language"]


def _versions(document: Document, tree: SourceTree, resolvers: Sequence[Resolver]) -> Iterator[Tool]:
    """Variables are filled in only if they choose the code, since another environment's may not be set here."""
    node = document.node
    language, code, code_file = str(node.get("language")).lower(), node.get("code"), node.get("codeFile")
    code_file = None if is_null(code_file) else code_file
    if language in SUFFIXES and isinstance(code_file or code, str) and "${" not in (code_file or ""):
        code, start = read_code(language, code, code_file, document, tree)
        definition = {"type": CODE_TOOL.name, "name": str(node.get("name")), "language": language, "code": code}
        yield Tool(CODE_TOOL, definition, location=document.at(), code_location=start)
        return
    for resolver in resolvers:
        problems: list[Problem] = []
        tool = resolver.resolve(document, tree, problems).item
        if errors := [problem for problem in problems if not problem.warning_code]:
            raise InvalidInput(errors)
        if isinstance(tool, Tool):
            yield tool


def syntax_failures(tools: Sequence[Tool]) -> list[Trial]:
    """Return a failed trial for each tool whose JavaScript does not parse. One process parses them all."""
    scripts = [tool for tool in tools if tool.definition["language"] == "javascript"]
    if not scripts:
        return []
    try:
        faults = _parse([tool.definition["code"] for tool in scripts])
    except RunFailed as error:
        unparsed = f"{count(len(scripts), 'tool')} could not be parsed ({some([tool.name for tool in scripts])})"
        return [Trial(scripts[0].name, scripts[0].location, _CASE, error=f"{unparsed}: {error}")]
    return [_failure(tool, **fault) for tool, fault in zip(scripts, faults, strict=True) if fault]


def _failure(tool: Tool, error: str, line: int) -> Trial:
    frames = frames_at(tool, [tool.code_location.line + line - 1])
    trial = Trial(tool.name, tool.location, _CASE, error=error, frames=frames)
    return scrubbed(trial, set(declared_credentials(tool, {}, ())))


def _parse(bodies: Sequence[str]) -> Any:
    command = [find_node(), str(HOSTS / "syntax.cjs")]
    try:
        job = json.dumps(bodies).encode()
        done = subprocess.run(command, input=job, capture_output=True, env={}, timeout=START_SECONDS, check=True)
        return json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise RunFailed(f"{command[0]} gave no answer; a JavaScript tool needs Node.js 18 or later") from None
