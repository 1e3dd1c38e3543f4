"""Builds an agent from its manifest, and reads and checks its prompts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from controller.documents.files import Document, path_beside, refuse_file_name, stays_in_project
from controller.documents.parsing import Block, LiteralBlock, MappingNode, conflict_at
from controller.documents.schema import invisible_characters
from controller.documents.slips import conflict_line
from controller.documents.text import decode
from controller.manifests.schemas import AgentManifest, Instructed
from controller.model.desired import MAIN_LIST, Agent, Prompt, SourceTree, playbook_list, prompt_path
from controller.model.errors import InvalidInput, Location, Problem, refuse
from controller.model.regex import regex
from controller.model.values import dig
from controller.platforms.base import Platform

_CONTROL = regex("[\x00-\x08\x0e-\x1f\ud800-\udfff]")
# Many agents often share one prompt.
_find_control = lru_cache(maxsize=16)(lambda text: _CONTROL.search(text))
_VISIBLE = regex(r"[^\s\ufeff\u200b-\u200f\u2060]")


def agent_of(
    manifest: AgentManifest,
    document: Document,
    tree: SourceTree | None,
    platform: Platform,
    fill: Callable[[str, Location], str] | None,
) -> Agent:
    """Return the agent, or raise InvalidInput. Without a `tree`, a prompt that is in a file is left out.

    `fill` puts variables into a line of a prompt.
    """
    parts: dict[str, tuple[Instructed, tuple[str, ...]]] = {MAIN_LIST: (manifest, ())}
    parts |= {playbook_list(name): (part, ("playbooks", name)) for name, part in manifest.playbooks.items()}
    prompts: dict[str, Prompt] = {}
    problems: list[Problem] = []
    remedy = "remove it, or limit the manifest to other 'environments'"
    if manifest.playbooks and platform.lacks_playbooks:
        problems.append(Problem(document.at("playbooks"), f"agents on {platform.title} have no playbooks", remedy))
    for name, (part, place) in parts.items():
        try:
            if pieces := _pieces(part, document, place, tree):
                prompt = _composed(pieces, fill)
                key = document.at(*place, "promptFile" if prompt.file else "prompt")
                faults = (
                    _faults(each, key, platform, in_playbook=bool(place)) for each in dict.fromkeys([*pieces, prompt])
                )
                problems += islice(chain.from_iterable(faults), 1)
                prompts[prompt_path(name)] = prompt
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(problems)
    lists = {name: part.tool_refs for name, (part, _) in parts.items()}
    return Agent(
        manifest.name,
        {name: tuple(dict.fromkeys(tools)) for name, tools in lists.items() if tools is not None},
        id=manifest.id,
        keep=tuple(manifest.keep),
        location=document.at(),
        prompts=prompts,
        replace_inline=manifest.replace_inline,
        accept=frozenset(manifest.accept),
    )


def list_place(document: Document, list_name: str) -> tuple[str, ...]:
    """Return where one of an agent's lists is in its manifest. A playbook is that list, or a mapping that holds it."""
    place = tuple(list_name.split(".", 1))
    return (*place, "toolRefs") if isinstance(dig(document.node, *place), dict) else place


def invisible_in_playbooks(document: Document) -> Iterator[Problem]:
    """Yield an error for each tool name in a playbook that holds an invisible character. A prompt may hold any."""
    playbooks = document.node.get("playbooks")
    if not isinstance(playbooks, MappingNode):
        return
    for name, playbook in playbooks.items():
        if isinstance(playbook, MappingNode):
            yield from invisible_characters(playbook, document.path, ("toolRefs",))
        else:
            yield from invisible_characters(playbooks, document.path, (name,))


def _pieces(part: Instructed, document: Document, place: tuple[str, ...], tree: SourceTree | None) -> list[Prompt]:
    if part.prompt:
        if tree:
            refuse_file_name(document, part.prompt, tree, *place, "prompt")
        key = document.at(*place, "prompt")
        scalar = dig(document.node, *place, "prompt")
        start = replace(key, line=key.line + isinstance(scalar, Block))
        text = re.sub(r"\r\n?", "\n", part.prompt).rstrip("\n")
        return [Prompt(text, start, keeps_lines=isinstance(scalar, LiteralBlock))]
    pieces = []
    for index, given in enumerate(part.prompt_file or ()):
        path, key = path_beside(document, given, *place, "promptFile"), document.at(*place, "promptFile", index)
        if not stays_in_project(path):
            refuse(key, "'promptFile' leaves the project, or is hidden", "put the file beside the manifest")
        if tree:
            if (content := tree.read(path)) is None:
                refuse(key, f"there is no file {path}", "give its path relative to this manifest")
            pieces.append(_from_file(path, content))
    return pieces


def _composed(pieces: Sequence[Prompt], fill: Callable[[str, Location], str] | None) -> Prompt:
    def filled(piece: Prompt) -> str:
        if not (fill and "${" in piece.text):
            return piece.text
        return "\n".join(fill(line, piece.location_of(at)) for at, line in enumerate(piece.text.split("\n")))

    first = pieces[0]
    if len(pieces) == 1 and not (fill and "${" in first.text):
        return first
    return replace(first, text="\n\n".join(map(filled, pieces)), is_composed=True, keeps_lines=False)


@lru_cache(maxsize=16)  # so that agents which share a file also share its text in memory
def _from_file(path: str, content: bytes) -> Prompt:
    return Prompt(decode(path, content).lstrip("\ufeff").rstrip("\n"), Location(path), path)


def _faults(prompt: Prompt, key: Location, platform: Platform, *, in_playbook: bool) -> Iterator[Problem]:
    text = prompt.text
    limit = platform.most_playbook_characters if in_playbook else platform.most_prompt_characters
    subject = f"the prompt in {prompt.file}" if prompt.file else "the prompt"
    if platform.writes_agents and not platform.writes_prompts:
        remedy = "remove it, or limit the manifest to other 'environments'"
        yield Problem(key, f"toolsync cannot write prompts on {platform.title}", remedy)
    elif not _VISIBLE.search(text):
        yield Problem(key, f"{subject} is empty", "write it, or remove the key to leave the prompt to the console")
    elif control := _find_control(text):
        cause = f"the prompt is not text: it holds the control character U+{ord(control[0]):04X}"
        location = prompt.location_of(text.count("\n", 0, control.start()))
        yield Problem(location, cause, "save it as plain text, in UTF-8")
    elif (index := conflict_line(text)) is not None:
        yield conflict_at(prompt.location_of(index))
    elif limit and len(text) > limit:
        yield Problem(
            key, f"{subject} has {len(text):,} characters, and {platform.title} takes {limit:,}", "shorten it"
        )
