"""Where an agent's resolved configuration keeps its references, prompts and inline tools. No I/O."""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from controller.http.api import off_contract
from controller.model.desired import MAIN_LIST, playbook_list, prompt_path
from controller.model.observed import (
    Head,
    PromptTexts,
    Reference,
    ReferenceLists,
    RemoteTool,
    Scope,
    inline_names,
)
from controller.model.regex import regex
from controller.model.values import (
    ABSENT,
    as_mapping,
    differing_paths,
    dig,
    equal,
    is_blank,
    leaves,
    records,
    same,
    without_nulls,
)
from controller.platforms.atoms import Atoms
from controller.platforms.atoms.settings import BUILT_IN_TYPES, SETTINGS, variables_of

Config = dict[str, Any]
_PROMPT, TOOLS, _PLAYBOOKS = "workflow_prompt", "workflow_tools", "playbooks"
WRITTEN_SECTIONS = (_PROMPT, TOOLS, _PLAYBOOKS)
PROMPT_SECTIONS = (_PROMPT, _PLAYBOOKS)
_LANGUAGE = {"defaultLanguage": "default", "supportedLanguages": "supported", "languageSwitching": "switching"}
_ENTITY_TOOLS = ("entityListTool", "entityDetailTool")
# A variable's name is one step, even if it holds a dot.
_PATH_STEP = regex(r"(?<=\bdefaultVariables\.).+|[^.\[\]]+")


def head_of(revision_id: str, config: Config, *, multi: bool) -> Head:
    shared = _tools(dig(config, TOOLS, "tools"))
    return Head(
        revision_id=revision_id,
        tool_refs=lists_of(config, multi=multi),
        read_only_refs=tuple(fixed_references(config, multi=multi)),
        prompts=prompts_of(config, multi=multi),
        unshown=frozenset(path for path, holder in _prompt_places(config, multi=multi) if "prompt" not in holder),
        replaceable=replaceable_of(config, multi=multi),
        built_in=tuple(tool for tool in shared if multi or not _is_replaceable(tool.definition)),
        scopes=tuple(_playbook_scopes(config)) if multi else (_main_scope(config),),
        variables=variables_of({**config, _PROMPT: None, _PLAYBOOKS: None, TOOLS: _built_in(config)}),
    )


def _main_scope(config: Config) -> Scope:
    section = config.get(_PROMPT)
    if isinstance(section, dict) and "prompt" in section:
        beside = list(_prompts({**section, "prompt": None}))
    else:
        # The prompt's key is not documented, so any text in its section may be it.
        beside = [leaf for _, leaf in leaves(section) if isinstance(leaf, str)]
    return Scope(prompts=(prompt_path(MAIN_LIST),), text="\n".join([*beside, *_prompts(config.get("global_prompt"))]))


def _playbook_scopes(config: Config) -> Iterator[Scope]:
    settings = as_mapping(dig(config, _PLAYBOOKS, _PLAYBOOKS))
    verifications = {str(each.get("id")): each for each in records(settings.get("verifications"))}
    everywhere = [tool for key in _ENTITY_TOOLS if isinstance(tool := settings.get(key), str)]
    playbooks = [each for each in records(settings.get(_PLAYBOOKS)) if each.get("enabled") is not False]
    names = [playbook_list(str(playbook.get("id"))) for playbook in playbooks]
    for name, playbook in zip(names, playbooks, strict=True):
        own = (verifications.get(each, {}) for each in _strings(playbook.get("verificationIds")))
        tool_refs = (*everywhere, *(tool for each in own for tool in _verification_tools(each)))
        inline = tuple(tool for tool in _tools(playbook.get("tools")) if not _is_replaceable(tool.definition))
        place, lists = f"playbook '{playbook.get('id')}'", (MAIN_LIST, name)
        yield Scope(place, (prompt_path(name),), lists=lists, read_only_refs=tool_refs, inline_tools=inline)
    checks = (tool for key in ("weakTools", "strongTools") for tool in _tools(dig(settings, "auth", key)))
    yield Scope("the authentication", lists=(), inline_tools=tuple(checks))
    # These speak of the whole agent, so they may name the tools of any playbook.
    text = "\n".join(_prompts([config.get(_PROMPT), config.get("global_prompt"), {**settings, _PLAYBOOKS: None}]))
    tool_refs = (*everywhere, *(tool for each in verifications.values() for tool in _verification_tools(each)))
    yield Scope(
        "the shared instructions", text=text, lists=(MAIN_LIST, *names), read_only_refs=tool_refs, is_overview=True
    )


def _verification_tools(verification: dict[str, Any]) -> list[str]:
    return [tool for key in ("toolRefs", "triggerToolRefs") for tool in _strings(verification.get(key))]


def settings_of(flat: Config, config: Config) -> Config:
    """Return the fields of a draft write, from the flat configuration and else from any section that has them."""
    found: Config = {}
    for section, value in config.items():
        if section not in WRITTEN_SECTIONS:
            found |= as_mapping(dig(value, "to") if dig(value, "changed") is True else value)
    # A diff gives null for what a draft has lost.
    found = without_nulls(found) | flat
    language = {key: found.pop(name) for name, key in _LANGUAGE.items() if name in found}
    if language:
        found["language"] = language
    if "modelName" in found:
        found["slmModel"] = found.pop("modelName")
    found["tools"] = without_nulls(_built_in(config))
    return SETTINGS.writable({key: value for key, value in found.items() if not key.startswith("_")})


def _built_in(config: Config) -> list[Config]:
    return [tool for tool in records(dig(config, TOOLS, "tools")) if tool.get("type") in BUILT_IN_TYPES]


def with_built_in(config: Config, tools: Sequence[Config]) -> Config:
    """Return a configuration with these built-in tools in place of its own."""
    others = [tool for tool in records(dig(config, TOOLS, "tools")) if tool.get("type") not in BUILT_IN_TYPES]
    return config | {TOOLS: as_mapping(config.get(TOOLS)) | {"tools": [*tools, *others]}}


def unexplained_sections(old: Config, new: Config, before: Config, after: Config, *, multi: bool) -> list[str]:
    """Return the sections that differ by more than the settings do. No source says which field is in which section."""
    fields = {path[0] for path in differing_paths(before, after)}
    values = [leaf for side in (before, after) for key in fields for _, leaf in leaves(side.get(str(key)))]

    def is_known(value: Any) -> bool:
        held = [leaf for _, leaf in leaves(value) if not is_blank(leaf)]
        return not held or any(leaf in values for leaf in held)

    def is_explained(section: str) -> bool:
        sides = old.get(section), dig(new, section, "to") if dig(new, section, "changed") is True else new.get(section)
        changed = (dig(side, *map(str, path)) for path in differing_paths(*sides) for side in sides)
        return section not in WRITTEN_SECTIONS and all(map(is_known, changed))

    sections = differences(with_built_in(old, []), with_built_in(new, []), multi=multi)
    return [section for section in sections if not is_explained(section)]


def settings_body(live: Config, intent: Config, blank: object) -> Config:
    """Return each field that changes, whole. `blank` is sent for what is cleared, unless it is ABSENT.

    Then a field is given its empty value, and a part of one is left out.
    """

    def field(old: Any, new: Any) -> Any:
        if not isinstance(new, dict):
            return without_nulls(new)
        kept = {key: field(dig(old, key), value) for key, value in new.items() if value is not None}
        gone = (key for key, value in as_mapping(old).items() if key not in kept and value is not None)
        return kept if blank is ABSENT else kept | dict.fromkeys(gone, blank)

    body = {}
    for key, value in intent.items():
        if key != "tools" and not equal(value, live.get(key)):
            empty = type(live[key])() if blank is ABSENT and isinstance(live.get(key), str | list | dict) else blank
            is_cleared = value in (None, "")
            body[key] = field(live.get(key), value) if not is_cleared else value if empty is ABSENT else empty
    return body


def prompts_of(config: Config, *, multi: bool) -> dict[str, str]:
    return {path: str(holder.get("prompt") or "") for path, holder in _prompt_places(config, multi=multi)}


def replaceable_of(config: Config, *, multi: bool) -> dict[str, tuple[RemoteTool, ...]]:
    return {
        name: tuple(tool for tool in _tools(holder.get("tools")) if _is_replaceable(tool.definition))
        for name, holder in _inline_places(config, multi=multi)
    }


def lists_of(config: Config, *, multi: bool) -> ReferenceLists:
    lists = {name: _strings(holder.get(key)) for name, holder, key in _list_places(config, multi=multi)}
    return {MAIN_LIST: (), **lists}


def shows_references(config: Config, *, multi: bool) -> bool:
    return any(key in holder for _, holder, key in _list_places(config, multi=multi))


def same_tools(old: Config, new: Config) -> bool:
    return same(_without_empties(old.get(TOOLS)), _without_empties(new.get(TOOLS)))


def fixed_references(config: Config, *, multi: bool) -> Iterator[Reference]:
    playbooks = dig(config, _PLAYBOOKS, _PLAYBOOKS)
    for verification in records(dig(playbooks, "verifications")):
        yield from (Reference(each, "a verification") for each in _verification_tools(verification))
    for key in _ENTITY_TOOLS:
        if isinstance(tool := dig(playbooks, key), str) and tool:
            yield Reference(tool, f"its {key}")
    # What is left from when the agent was of the other kind still counts as a use.
    for references in lists_of(config, multi=not multi).values():
        yield from (Reference(each, "the settings of its other workflow type") for each in references)


def draft_body(config: Config, intent: Head, *, multi: bool) -> dict[str, Any]:
    """Return the body of a draft write. Arrays are replaced whole, so all else is sent back as the head has it."""
    changed = _without_inline(config, removed_tools(head_of("", config, multi=multi), intent), multi=multi)
    if not multi:
        tools = dig(changed, TOOLS, "tools") or []
        written = {"tools": without_nulls(tools)}
        # An empty list would detach whatever the head holds and does not show.
        if intent.tool_refs[MAIN_LIST] or shows_references(config, multi=False):
            written["toolRefs"] = list(intent.tool_refs[MAIN_LIST])
        if intent.prompts != prompts_of(config, multi=False):
            written["prompt"] = intent.prompts[prompt_path(MAIN_LIST)]
        # The vendor's clients leave the type out, but the platform is reported to need it.
        return {"type": "single_prompt", "singlePromptConfig": written}
    body = {_PLAYBOOKS: without_nulls(dig(changed, _PLAYBOOKS, _PLAYBOOKS) or {})}
    changed = {_PLAYBOOKS: body}
    for name, holder, key in _list_places(changed, multi=True):
        if intent.tool_refs[name] != _strings(holder.get(key)):
            holder[key] = list(intent.tool_refs[name])
    for path, holder in _prompt_places(changed, multi=True):
        if intent.prompts[path] != (holder.get("prompt") or ""):
            holder["prompt"] = intent.prompts[path]
    return body


def removed_tools(old: Head, new: Head) -> frozenset[tuple[str, str]]:
    return inline_names(old.replaceable) - inline_names(new.replaceable)


def edited_prompts(old: Config, new: Config, *, multi: bool) -> PromptTexts:
    """Return the prompts of `new` that are not those of `old`, which the platform may have trimmed when sent back."""
    before = prompts_of(old, multi=multi)
    texts = ((path, text, before.get(path, "")) for path, text in prompts_of(new, multi=multi).items())
    return frozenset((path, text) for path, text, was in texts if text not in (was, was.strip(), was.rstrip()))


def _without_inline(config: Config, removed: Collection[tuple[str, str]], *, multi: bool) -> Config:
    result = copy.deepcopy(config)
    for name, holder in _inline_places(result, multi=multi):
        if gone := [tool.definition for tool in _tools(holder.get("tools")) if (name, tool.name) in removed]:
            holder["tools"] = [each for each in holder["tools"] if each not in gone or not _is_replaceable(each)]
    return result


def _is_replaceable(definition: dict[str, Any]) -> bool:
    return str(definition.get("type")) in Atoms.tool_types


def differences(old: Config, new: Config, *, multi: bool) -> list[str]:
    """Return the sections that differ in anything but references, prompts and the removal of replaceable tools."""
    removed = removed_tools(head_of("", old, multi=multi), head_of("", new, multi=multi))
    sides = [_without_inline(old, removed, multi=multi), copy.deepcopy(new)]
    for side in sides:
        for _, holder in _prompt_places(side, multi=multi):
            holder.pop("prompt", None)
        for _, holder, key in _list_places(side, multi=multi):
            holder.pop(key, None)
    left, right = (_without_empties(side) for side in sides)
    return sorted(section for section in {*left, *right} if not same(left.get(section), right.get(section)))


def with_diff(config: Config, diffs: list[Any]) -> Config:
    """Rebuild the draft's configuration from the head's, whether a list comes as one change or one per index."""
    result = copy.deepcopy(config)
    for entry in diffs:
        section, changes = dig(entry, "section"), dig(entry, "changes")
        if not isinstance(section, str) or not isinstance(changes, list):
            raise off_contract("an entry of a diff lacks its section or its changes")
        for change in changes:
            steps = _PATH_STEP.findall(str(dig(change, "path") or ""))
            # A path may start with its section's name, which may also be that of a field in it.
            fields = as_mapping(config.get(section))
            is_field = section == _PLAYBOOKS or (section in fields and fields.keys().isdisjoint(steps[1:2]))
            if steps[:1] == [section] and not is_field:
                steps.pop(0)
            _put(result, [section, *steps], dig(change, "newValue"))
        if not (changes and (section in (TOOLS, _PLAYBOOKS) or _is_prompt_edit(section, changes, config, result))):
            # However its changes are spelt, a section that the diff names must never pass for unchanged.
            result[section] = {"changed": True, "to": result.get(section)}
    return result


def _is_prompt_edit(section: str, changes: list[Any], old: Config, new: Config) -> bool:
    """Tell whether a diff shows the prompt where the head does. The vendor documents neither place."""
    before, after = (dig(side, _PROMPT, "prompt") or "" for side in (old, new))
    return section == _PROMPT and before != after and [dig(each, "oldValue") or "" for each in changes] == [before]


def _put(holder: Any, steps: list[str], value: Any) -> None:
    key: Any = steps[0]
    if isinstance(holder, list):
        if not steps[0].isdecimal() or int(steps[0]) > len(holder) + 10_000:
            raise off_contract("a diff names a place that the head does not have")
        key = int(steps[0])
        holder.extend([None] * (key + 1 - len(holder)))
    if len(steps) == 1:
        holder[key] = value
        return
    inner = holder[key] if isinstance(holder, list) else holder.get(key)
    if not isinstance(inner, dict | list):
        inner = holder[key] = [] if steps[1].isdecimal() else {}
    _put(inner, steps[1:], value)


def _list_places(config: Config, *, multi: bool) -> Iterator[tuple[str, dict[str, Any], str]]:
    holder = dig(config, _PLAYBOOKS, _PLAYBOOKS) if multi else config.get(TOOLS)
    if not isinstance(holder, dict):
        return
    yield MAIN_LIST, holder, "globalToolRefs" if multi else "toolRefs"
    if not multi:
        return
    for playbook in records(holder.get(_PLAYBOOKS)):
        yield playbook_list(str(playbook.get("id"))), playbook, "toolRefs"


def _prompt_places(config: Config, *, multi: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    if not multi:
        section = config.get(_PROMPT)
        yield prompt_path(MAIN_LIST), section if isinstance(section, dict) else {}
    for name, holder, _ in _list_places(config, multi=multi):
        if name != MAIN_LIST:
            yield prompt_path(name), holder


def _inline_places(config: Config, *, multi: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield what holds the inline tools beside each list. A multi-agent's global list has none that can be written."""
    places = _list_places(config, multi=multi)
    return ((name, holder) for name, holder, _ in places if not (multi and name == MAIN_LIST))


def _tools(value: Any) -> list[RemoteTool]:
    return [RemoteTool(Atoms.type_of(tool), "", tool) for tool in records(value)]


def _strings(value: Any) -> tuple[str, ...]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, str | None) for item in value)):
        raise off_contract("an agent's references are not a list of ids")
    return tuple(item for item in value or () if item)


def _without_empties(value: Any) -> Any:
    if isinstance(value, dict):
        items = ((key, _without_empties(item)) for key, item in value.items())
        return {key: item for key, item in items if item not in (None, [], {})}
    return [_without_empties(item) for item in value if item is not None] if isinstance(value, list) else value


def _prompts(value: Any, key: str = "prompt") -> Iterator[str]:
    if isinstance(value, str) and ("prompt" in key.lower() or key in ("conversationGuide", "instructions")):
        yield value
    elif isinstance(value, dict):
        for inner_key, item in value.items():
            yield from _prompts(item, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from _prompts(item, key)
