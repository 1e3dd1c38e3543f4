"""Reads an agent's head out of its configuration, and makes the body that changes it. No I/O."""

from collections.abc import Sequence
from typing import Any

from controller.http.api import need, off_contract
from controller.model.desired import MAIN_LIST, TEST_REFS, same_prompt
from controller.model.observed import Head, Reference, same_lists
from controller.model.values import Definition, as_mapping, dig, records
from controller.platforms.elevenlabs.agent_tests import is_folder
from controller.platforms.elevenlabs.settings import ID_KEYS, PROCEDURE, PROMPT, SETTINGS, scope_of, texts_at

_ATTACHED = "attached_tests"
_ONLY_THROUGH_MAIN = {"tags": "tags change only through the main branch, which is not the live one; set them there"}


def head_of(config: Definition, listed_procedures: Sequence[Definition] = ()) -> Head:
    prompt = dig(need(dict, config, "conversation_config", of="an agent"), "agent", "prompt") or {}
    tool_ids, text = dig(prompt, "tool_ids") or [], dig(prompt, "prompt") or ""
    if not (isinstance(prompt, dict) and isinstance(text, str) and isinstance(tool_ids, list)):
        raise off_contract("conversation_config.agent.prompt of an agent has an unknown form")
    procedures = {key: [each] for key, each in _entries(config.get("procedures")).items()}
    for each in listed_procedures:
        procedures.setdefault(str(each.get("procedure_id")), []).append(each)
    references = [Reference(target, PROCEDURE) for target in texts_at(procedures, ID_KEYS)]
    # `tools` only repeats the referenced and the built-in tools.
    repeated = texts_at([tool for tool in records(prompt.get("tools")) if tool.get("type") == "system"], ID_KEYS)
    known = texts_at(prompt.get("built_in_tools"), ID_KEYS)
    references += [Reference(target, "a system tool") for target in repeated if target not in known]
    is_main = config.get("branch_id") in (None, config.get("main_branch_id"))
    attached = records(dig(config, "platform_settings", "testing", _ATTACHED))
    tests = dict.fromkeys(str(each.get("test_id")) for each in attached if not is_folder(each))
    head = Head(
        revision_id=str(config.get("version_id") or ""),
        tool_refs={MAIN_LIST: tuple(map(str, tool_ids))},
        read_only_refs=tuple(references),
        prompts={PROMPT: text},
        scopes=tuple(scope_of(f"procedure '{key}'", each) for key, each in procedures.items()),
        settings=SETTINGS.writable(config) | {TEST_REFS: list(tests)},
        stored_with={_ATTACHED: attached},
        unwritable={} if is_main else _ONLY_THROUGH_MAIN,
    )
    return SETTINGS.outlined(head)


def _entries(value: Any) -> Definition:
    return {str(index): each for index, each in enumerate(value)} if isinstance(value, list) else as_mapping(value)


def attachments_of(head: Head, test_id: str) -> list[Definition]:
    """Return the entries for a test, which keep the workflow nodes that the console has set for it."""
    return [each for each in head.stored_with[_ATTACHED] if each.get("test_id") == test_id] or [{"test_id": test_id}]


def patch_body(head: Head, intent: Head, *, nulls: bool) -> Definition:
    """Return only what changes, so that a teammate's edit of anything else stays."""
    body: Definition = SETTINGS.sent(head.settings, intent.settings, nulls=nulls)
    if TEST_REFS in body:
        # No manifest can name a folder of tests, so those stay.
        attached = [*filter(is_folder, head.stored_with[_ATTACHED])]
        attached += [each for test in body.pop(TEST_REFS) or () for each in attachments_of(head, test)]
        settings = as_mapping(body.get("platform_settings"))
        body["platform_settings"] = settings | {"testing": as_mapping(settings.get("testing")) | {_ATTACHED: attached}}
    own: Definition = {}
    if not same_lists(head.tool_refs, intent.tool_refs):
        own["tool_ids"] = list(intent.tool_refs[MAIN_LIST])
    if not same_prompt(head.prompts[PROMPT], intent.prompts[PROMPT]):
        own["prompt"] = intent.prompts[PROMPT]
    if not own:
        return body
    conversation = as_mapping(body.get("conversation_config"))
    agent = as_mapping(conversation.get("agent"))
    return body | {
        "conversation_config": conversation | {"agent": agent | {"prompt": as_mapping(agent.get("prompt")) | own}}
    }


def with_generated(workflow: Any, shown: Any, whole: Any) -> Any:
    """Return a workflow with the nodes and edges that procedures generated, which a write may otherwise lose."""
    result = dict(as_mapping(workflow))
    for part in ("nodes", "edges"):
        hidden = {
            key: each for key, each in as_mapping(dig(whole, part)).items() if key not in as_mapping(dig(shown, part))
        }
        if hidden:
            result[part] = hidden | as_mapping(result.get(part))
    return result or workflow
