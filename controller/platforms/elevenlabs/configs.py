"""Where an agent's configuration keeps its routes, references and variables. No I/O."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from controller.http.api import need, off_contract
from controller.model.desired import MAIN_LIST, prompt_path
from controller.model.observed import Head, Reference, Scope, Variables
from controller.model.values import Definition, as_mapping, dig, leaves, records
from controller.platforms.elevenlabs.variables import variables_of

PROMPT = prompt_path(MAIN_LIST)
_ID_KEYS = ("tool_id", "tool_ids", "additional_tool_ids", "referenced_tool_ids", "follow_up_tool_id")
_TEXT_KEYS = ("prompt", "additional_prompt", "content")


def head_of(config: Definition, listed_procedures: Sequence[Definition] = ()) -> Head:
    conversation = need(dict, config, "conversation_config", of="an agent")
    settings = dig(conversation, "agent", "prompt") or {}
    tool_ids, text = dig(settings, "tool_ids") or [], dig(settings, "prompt") or ""
    if not (isinstance(settings, dict) and isinstance(text, str) and isinstance(tool_ids, list)):
        raise off_contract("conversation_config.agent.prompt of an agent has an unknown form")
    # `tools` only repeats the referenced and the built-in tools.
    system_tools = [tool for tool in records(settings.get("tools")) if tool.get("type") == "system"]
    follow_ups = _texts_at([settings.get("built_in_tools"), system_tools], _ID_KEYS)
    procedures = {key: [each] for key, each in _entries(config.get("procedures")).items()}
    for each in listed_procedures:
        procedures.setdefault(str(each.get("procedure_id")), []).append(each)
    places = {
        "its workflow": config.get("workflow"),
        "a procedure": procedures,
        "its voicemail detection": {"tool_ids": follow_ups},
        "a language preset": conversation.get("language_presets"),
    }
    fixed = (Reference(target, place) for place, held in places.items() for target in _texts_at(held, _ID_KEYS))
    scopes = [
        Scope(prompts=(PROMPT,)),
        Scope("the voicemail detection", lists=(), read_only_refs=tuple(follow_ups)),
        *(_scope(f"workflow node '{key}'", each) for key, each in _entries(dig(config, "workflow", "nodes")).items()),
        *(_scope(f"procedure '{key}'", each) for key, each in procedures.items()),
        *(
            _scope(f"language preset '{key}'", each)
            for key, each in _entries(conversation.get("language_presets")).items()
        ),
    ]
    return Head(
        revision_id=str(config.get("version_id") or ""),
        tool_refs={MAIN_LIST: tuple(map(str, tool_ids))},
        read_only_refs=tuple(dict.fromkeys(fixed)),
        prompts={PROMPT: text},
        scopes=tuple(scopes),
        variables=_variables(config),
    )


def _entries(value: Any) -> Definition:
    return {str(index): each for index, each in enumerate(value)} if isinstance(value, list) else as_mapping(value)


def _scope(place: str, part: Any) -> Scope:
    """A node, a procedure or a preset has the agent's prompt and tools, unless it overrides them."""
    own = dig(part, "conversation_config", "agent", "prompt") or dig(part, "overrides", "agent", "prompt")
    # Other nodes call a tool, transfer or hang up, and have no model.
    speaks = dig(part, "type") in (None, "override_agent")
    return Scope(
        place,
        text="\n".join(_texts_at(part, _TEXT_KEYS)),
        inherited=(PROMPT,) if speaks and not dig(own, "prompt") else (),
        lists=(MAIN_LIST,) if speaks and dig(own, "tool_ids") is None else (),
        read_only_refs=tuple(_texts_at(part, _ID_KEYS)),
    )


def _variables(config: Definition) -> Variables:
    conversation = config["conversation_config"]
    agent = as_mapping(conversation.get("agent"))
    settings = {**as_mapping(agent.get("prompt")), "prompt": None, "tools": None}
    return variables_of({**conversation, "agent": {**agent, "prompt": settings}}, config.get("workflow"))


def _texts_at(value: Any, keys: Collection[str]) -> list[str]:
    """Return each text that one of these keys holds, alone or in a list, at any depth."""

    def found() -> Iterator[str]:
        for path, leaf in leaves(value):
            key = next((step for step in reversed(path) if isinstance(step, str)), None)
            if key in keys and leaf and isinstance(leaf, str):
                yield leaf

    return list(found())
