"""Reads the files that ElevenLabs' CLI keeps, for `toolsync import`."""

import math
import re
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from controller.model.settings import without_path
from controller.model.values import MAX_DEPTH, Definition, as_mapping, dig, dotted, records
from controller.platforms.elevenlabs.agent_tests import AGENT_TEST, is_folder
from controller.platforms.elevenlabs.console import from_console
from controller.platforms.elevenlabs.settings import SETTINGS, SHARE_TOKEN, WRITTEN_KEYS
from controller.platforms.files import Exported, Index

INDEXES = (
    Index("tools", "config", "tool", "tool_configs"),
    Index("tests", "config", "test", "test_configs"),
    Index("agents", "config", "agent", "agent_configs", per_environment="environments"),
)
_PROMPT = ("conversation_config", "agent", "prompt")
_OWN_KEYS = {"prompt": str, "tool_ids": list, "tools": list, "built_in_tools": dict}
_ATTACHED = ("platform_settings", "testing", "attached_tests")
_MOVED = [("name",), _ATTACHED, *((*_PROMPT, key) for key in _OWN_KEYS)]
# By kind, the keys of which its file has at least one.
_MARKS = {
    "agent": {"conversation_config", "conversationConfig"},
    "test": {"chat_history", "chatHistory", "success_condition", "tool_call_parameters"}
    | {"simulation_scenario", "success_conditions", "tool_mock_config", "tool_mock_overrides"},
}
_CAMEL_CASE = "its keys are in camel case, as an older CLI wrote them; adopt it with `toolsync pull --settings`"


def exported(kind: str, data: Any) -> Exported | None:
    if not isinstance(data, dict) or (kind in _MARKS and _MARKS[kind].isdisjoint(data)):
        return None
    body = as_mapping(data.get("tool_config", data))
    name = body["name"] if isinstance(body.get("name"), str) else ""
    if not _is_plain(body):
        return Exported(kind, name, reason="it is nested too deeply, or holds NaN or Infinity; correct it")
    # Further down, users choose some of the keys.
    keys = [key for path in SETTINGS.owned_paths(body) for key in path[: 4 if kind == "agent" else 1]]
    if any(re.fullmatch(r"[a-z]+[A-Z]\w*", str(key)) for key in keys):
        return Exported(kind, name, reason=_CAMEL_CASE)
    if kind == "tool":
        return Exported(kind, name, from_console(body))
    if kind == "test":
        return _test(name, deepcopy(body))
    if reason := _obstacle(body):
        return Exported(kind, name, reason=reason)
    return _agent(name, deepcopy(body))


def _is_plain(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < MAX_DEPTH and all(_is_plain(each, depth + 1) for each in items)
    return not isinstance(value, float) or math.isfinite(value)


def _obstacle(agent: Definition) -> str | None:
    forms: dict[tuple[str, ...], type] = {_PROMPT[:end]: dict for end in (1, 2, 3)} | {_ATTACHED: list}
    for path, form in (forms | {(*_PROMPT, key): form for key, form in _OWN_KEYS.items()}).items():
        if not isinstance(dig(agent, *path), form | None):
            return f"'{dotted(path)}' is not in the form that the platform takes; correct it"
    prompt = as_mapping(dig(agent, *_PROMPT))
    if not all(each and isinstance(each, str) for each in prompt.get("tool_ids") or ()):
        return "an entry of 'tool_ids' is no id; correct it"
    if not all(isinstance(dig(each, "name"), str) for each in prompt.get("tools") or ()):
        return "an entry of 'tools' is no tool with a name; correct it"
    if not all(dig(each, "test_id") and isinstance(each["test_id"], str) for each in dig(agent, *_ATTACHED) or ()):
        return "an entry of 'attached_tests' has no 'test_id'; correct it"
    return "it is archived" if dig(agent, "platform_settings", "archived") else None


def _unwritable(paths: Iterable[str]) -> list[str]:
    return [f"{path}, which a block cannot hold" for path in paths]


def _test(name: str, test: Definition) -> Exported:
    lost = _unwritable(key for (key,) in AGENT_TEST.body.read_only.paths if test.get(key))
    # These name the agent whose call the test was made from, which in another workspace is made after its tests.
    origins = [test.pop("from_conversation_metadata", None)]
    origins += [turn.pop("agent_metadata", None) for turn in records(test.get("chat_history"))]
    if any(origins):
        lost.append("which conversation it was made from; that stays on the platform")
    test.pop("name", None)
    return Exported("test", name, AGENT_TEST.body.writable(test), lost=lost)


def _agent(name: str, agent: Definition) -> Exported:
    prompt = as_mapping(dig(agent, *_PROMPT))
    tools = records(prompt.get("tools"))
    for tool in (each for each in tools if each.get("type") == "system"):
        key = str(dig(tool, "params", "system_tool_type") or tool["name"])
        built_in = prompt["built_in_tools"] = prompt.get("built_in_tools") or {}
        built_in[key] = built_in.get(key) or tool | {"params": tool.get("params") or {"system_tool_type": key}}
    paths = [*SETTINGS.read_only.paths, SHARE_TOKEN, *((key,) for key in agent if key not in WRITTEN_KEYS)]
    lost = _unwritable(dotted(path) for path in dict.fromkeys(paths) if path not in _MOVED and dig(agent, *path))
    attached = dig(agent, *_ATTACHED)
    for each in attached or ():
        if is_folder(each):
            lost.append(f"the folder of tests {each['test_id']}; it stays attached where it is, but is not run")
        elif node := each.get("workflow_node_id"):
            lost.append(f"that a test starts at the workflow node {node}; it stays so where it is attached already")
    written = {key: value for key, value in agent.items() if key in WRITTEN_KEYS}
    return Exported(
        "agent",
        name,
        SETTINGS.writable(without_path(written, SHARE_TOKEN)),
        prompt=prompt.get("prompt") or "",
        tool_ids=prompt.get("tool_ids") or () if prompt.keys() & {"tool_ids", "tools"} else None,
        tools=[from_console(each) for each in tools if each.get("type") != "system"],
        test_ids=None if attached is None else [each["test_id"] for each in attached if not is_folder(each)],
        lost=lost,
    )
