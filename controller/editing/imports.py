"""Writes what is imported into tools.d: without a credential, proven by the loader, and never over anything."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from secrets import token_hex
from typing import Any

from controller.documents.files import MemoryTree
from controller.documents.text import decode
from controller.documents.variables import STAND_IN, stand_in
from controller.documents.writing import escaped, file_stem, is_writable, manifest_text, to_inline
from controller.editing.drafts import drafted_document
from controller.editing.files import FileEditor
from controller.editing.secrets import Block, CredentialVariables, ways_to_show
from controller.importing.candidates import Candidate
from controller.importing.formats import foreign_format
from controller.manifests.finding import file_documents
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates, is_template
from controller.model.desired import MANIFEST_FOLDER, MAX_FILE_BYTES, Tool
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput, Problem, some
from controller.model.observed import RemoteTool
from controller.model.regex import regex
from controller.model.tool_shape import ToolShape
from controller.model.values import map_scalars
from controller.platforms import platform_named
from controller.sources.directory import Directory
from controller.tool_types.portable import portable_types

# Stands for a server whose variable has no value yet. The name is reserved, so it leads nowhere.
UNSET_SERVER = "https://api.invalid"
_MARK = token_hex(4)
_MARKED = regex(rf"\{{\{{{_MARK}([\w-]+)\}}\}}")


@dataclass
class Imported:
    """What becomes of one candidate."""

    name: str
    reason: str | None = None  # why it is not importable
    skipped: str | None = None  # why it is not written, though it could be
    path: str | None = None
    text: str = ""
    lost: Sequence[str] = ()
    warnings: list[str] = field(default_factory=list)
    secrets: Sequence[str] = ()
    variables: Sequence[str] = ()
    kind: str = "tool"
    prompt_path: str | None = None


class Importer:
    """The project need not load: it may lack the variables of the last import, or hold the very file to import."""

    def __init__(self, tree: Directory, config: Config, variables: Mapping[str, str]) -> None:
        self._tree, self._config, self._given = tree, config, variables
        self.harmless = next(iter(config.environments.values())).harmless
        self.platforms = list(map(platform_named, next(iter(config.environments.values())).real_platforms()))
        self.editor = FileEditor(tree)
        files = {}
        for path in self.editor.manifest_paths:
            with suppress(InvalidInput):
                files[path] = tree.read(path) or b""
        self._words = {*variables, *(name for each in config.environments.values() for name in each.variables)}
        self._declared: dict[tuple[str, str], str] = {}  # the path, by kind and name
        self._read_names(MemoryTree(files))
        self._values: dict[str, str] = {}
        self._resolvers = cache(self._new_resolvers)

    def _read_names(self, snapshot: MemoryTree) -> None:
        templates = Templates.of(MemoryTree(snapshot.files, self._tree.read))
        resolvers = [Resolver(each, self._given, templates) for each in self._config.environments.values()]
        for path, content in snapshot.files.items():
            problems: list[Problem] = []
            documents = file_documents(snapshot, path, problems)
            errors = [each for each in problems if not each.warning_code]
            if (errors or any("name" in each.node for each in documents)) and foreign_format(path, content):
                continue
            # Any name might be declared in a file that cannot be read.
            if errors:
                raise InvalidInput(errors)
            self._words.update(re.findall(r"\$\{(\w+)\}", decode(path, content)))
            for identity in (each.identify(one) for one in documents if not is_template(one) for each in resolvers):
                self._declared |= {(identity.kind, name): path for name in (identity.name, *identity.old_names)}

    def variables_for(
        self, tools: Iterable[RemoteTool], secrets: Collection[str] = (), blocks: Iterable[Block] = ()
    ) -> CredentialVariables:
        variables = CredentialVariables(tools, secrets, self._given, self._words, blocks)
        self._values |= variables.values
        return variables

    def prepare(self, candidates: Sequence[Candidate], *, is_drafted: bool) -> list[Imported]:
        """Give the editor each file to write. `is_drafted` says that the credentials are variables already."""
        candidates = list(map(self._in_vendors_form, candidates))
        tools = [None if is_drafted else self._as_tool(each) for each in candidates]
        secrets = {name for each in tools if each for name in each.tool_type.secrets(each.definition)}
        secrets.update(name for each in candidates for name in each.secrets)
        variables = self.variables_for(filter(None, tools), secrets)
        pairs = zip(candidates, tools, strict=True)
        results = [replace(self._prepare(each, tool, variables), kind=each.kind) for each, tool in pairs]
        for result, candidate in zip(results, candidates, strict=True):
            if result.reason and re.search("'(?:fixed|inputs|auth|environments|requestBody)[':]", result.reason):
                result.reason += candidate.hint
        return results

    def _in_vendors_form(self, candidate: Candidate) -> Candidate:
        """Return a candidate as the loader translates it, if only one platform's own form can hold it."""
        if not (candidate.derived and candidate.derived.platform):
            return candidate
        document = drafted_document({"name": candidate.name, **candidate.fields})
        if document is None or not is_writable(candidate.derived.schemas):
            return replace(candidate, reason="no manifest can hold its text; write it by hand")
        # A variable may be a URL's start, so it passes through as an address.
        values = {name: f"{UNSET_SERVER}/{stand_in(name)}" for name in STAND_IN.findall(str(candidate.fields))}
        environment = Environment(platform_named(candidate.derived.platform))
        resolver, problems = Resolver(environment, values, Templates.of(MemoryTree({}))), list[Problem]()
        tool = resolver.resolve(replace(document, derived=candidate.derived), None, problems).item
        if not isinstance(tool, Tool):
            error = next(each for each in problems if not each.warning_code)
            return replace(candidate, reason=_refusal(error))
        fields = {key: value for key, value in tool.definition.items() if key != "name"}
        fields = _with_texts(fields, lambda text: re.sub(f"{UNSET_SERVER}/(?={STAND_IN.pattern})", "", text))
        return replace(candidate, fields=fields, lost=[*candidate.lost, *(each.cause for each in problems)])

    def _as_tool(self, candidate: Candidate) -> RemoteTool | None:
        platform = candidate.derived and candidate.derived.platform
        types: Mapping[str, ToolShape] = platform_named(platform).tool_types if platform else portable_types()
        tool_type = types.get(candidate.fields.get("type", ""))
        if tool_type is None or candidate.reason:
            return None
        # A variable's stand-in looks like a credential, and a placeholder does not.
        fields = _with_texts(candidate.fields, lambda text: STAND_IN.sub(rf"{{{{{_MARK}\1}}}}", text))
        return RemoteTool(tool_type.showing(self.harmless), "", {"name": candidate.name, **fields})

    def _prepare(self, candidate: Candidate, tool: RemoteTool | None, variables: CredentialVariables) -> Imported:
        name, fields = candidate.name, dict(candidate.fields)
        if candidate.reason:
            return Imported(name, candidate.reason)
        if tool:
            secrets = [*candidate.secrets, *tool.tool_type.secrets(tool.definition)]
            for key in candidate.fields:
                value = tool.definition[key]
                if not variables.covers(tool.tool_type.credentials(value, (key,), secrets)):
                    return Imported(name, f"'{key}' holds a credential that no variable can replace; take it out first")
                fields[key] = variables.hidden(tool.tool_type, key, value, secrets)
            fields = _with_texts(fields, lambda text: _MARKED.sub(lambda match: stand_in(match[1]), text))
        kind, prompt = candidate.kind, candidate.prompt
        if missing := [each[1] for each in candidate.needs if each not in self._declared]:
            remedy = "declare each, a tool if need be with `external: true`, and import this again"
            return Imported(name, f"it uses tools or tests that were not imported ({some(missing)}); {remedy}")
        if not is_writable([name, fields, prompt]):
            return Imported(name, "its text holds half of a character; correct the \\u escape")
        path = self._path_for(kind, name)
        warnings = [*candidate.warnings, *(ways_to_show(tool) if tool else ())]
        result = Imported(name, path=path, lost=candidate.lost, warnings=warnings, secrets=candidate.secrets, kind=kind)
        manifest: dict[str, Any] = {} if kind == "tool" else {"kind": kind.title()}
        manifest |= {key: fields[key] for key in ["type"] if key in fields} | {"name": name}
        texts = {}
        if prompt:
            result.prompt_path = self.editor.new_path(path.removesuffix(".yaml"), ".md")
            manifest["promptFile"] = posixpath.basename(result.prompt_path)
            # Only in an agent that has `vars` is a variable filled into the prompt.
            if STAND_IN.search(prompt):
                manifest["vars"], prompt = {}, escaped(prompt)
            texts[result.prompt_path] = f"{prompt}\n".encode()
        result.variables = list(dict.fromkeys(STAND_IN.findall(str([fields, candidate.prompt]))))
        self._prove(result, manifest | fields, _comment(candidate), texts)
        if result.reason:
            return Imported(name, result.reason)
        if (kind, name) in self._declared:
            result.skipped = f"it is already declared in {self._declared[kind, name]}"
        elif kind != "tool" or self.editor.claim(path):
            self.editor.files |= {path: result.text.encode(), **texts}
            self._declared[kind, name] = path
        else:
            result.skipped = f"{path} already exists"
        return result

    def _path_for(self, kind: str, name: str) -> str:
        if kind != "tool":
            # Its name is any text, so another may give the same file name.
            return self.editor.new_path(f"{MANIFEST_FOLDER}/{kind}-{file_stem(name)}", ".yaml")
        stem = name if re.fullmatch(r"[\w-]{1,100}", name, re.ASCII) and file_stem(name) != f"{name.lower()}-1" else ""
        return f"{MANIFEST_FOLDER}/{stem or file_stem(name)}.yaml"

    def _new_resolvers(self, unset: frozenset[str]) -> dict[str, Resolver]:
        templates, resolvers = Templates.of(MemoryTree({}, self._tree.read)), {}
        for name, each in self._config.environments.items():
            values = dict.fromkeys(unset - each.variables.keys(), UNSET_SERVER) | {**self._given, **self._values}
            resolvers[name] = Resolver(each, values, templates)
        return resolvers

    def _prove(self, result: Imported, manifest: Mapping[str, Any], comment: str, texts: Mapping[str, bytes]) -> None:
        """Give the result its text, limited to the environments that can load it, or the reason why none can."""
        path, text = str(result.path), manifest_text(manifest) + comment
        problems: list[Problem] = []
        documents = file_documents(MemoryTree({path: text.encode()}), path, problems)
        if not documents or len(text.encode()) > MAX_FILE_BYTES:
            result.reason = "its manifest would be too large or too deep; write it by hand"
            return
        holders, refusals = [], {}
        for name, resolver in self._resolvers(frozenset(result.variables - self._values.keys())).items():
            problems = []
            declaration = resolver.resolve(documents[0], MemoryTree(texts, self._tree.read), problems)
            platform = resolver.environment.platform
            if result.kind != "tool" and platform.name not in manifest:
                refusals[name] = f"environment '{name}' is on {platform.title}; add one on this file's platform"
            elif error := next((each for each in problems if not each.warning_code), None):
                refusals[name] = _refusal(error)
            elif not (result.kind != "tool" or "external" in manifest or resolver.environment.owns(result.name)):
                refusals[name] = f"its name is outside what environment '{name}' owns; widen 'owns', or rename it"
            elif declaration.held:
                holders.append(name)
        if refusals and not holders:
            result.reason = next(iter(refusals.values()))
        elif refusals:
            text += manifest_text({"environments": holders})
            result.warnings += [f"it is kept out of {name}: {cause}" for name, cause in refusals.items()]
        elif not holders:
            result.warnings.append("no environment of this project is on a platform that holds such a tool")
        result.text = text


def _refusal(error: Problem) -> str:
    return f"{error.cause}; {error.remedy}"


def _with_texts(fields: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    return dict(map_scalars(dict(fields), lambda each: change(each) if isinstance(each, str) else each))


def _comment(candidate: Candidate) -> str:
    if not candidate.optional_inputs:
        return ""
    # Inline YAML escapes every line break, so a spec's text cannot end the comment.
    inputs = to_inline(escaped(list(candidate.optional_inputs)))
    if "from" in candidate.fields:
        return f"  # Optional inputs, which are sent only if they are named:\n  # inputs: {inputs}\n"
    return f"# Optional inputs that are not sent: {inputs}\n"
