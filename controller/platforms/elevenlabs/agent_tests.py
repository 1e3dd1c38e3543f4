"""Where an ElevenLabs test keeps its ids, collections and credentials."""

from typing import ClassVar

from controller.model.settings import Places
from controller.model.values import Definition, as_mapping
from controller.platforms.settings import PassedThrough, Settings


class _Body(Settings):
    collections = Places(["dynamic_variables", "tool_mock_overrides"])
    ids = Places({"**.referenced_tool.id": "tool", "**.mocked_tool_ids": "tool", "**.agent_id": "agent"})
    keyed_by_id = Places({"tool_mock_overrides": "tool"})
    read_only = Places(
        {
            "parent_folder_id": "a test stays in the folder that it is in, so move it in the console",
            **dict.fromkeys(("id", "access_info"), ""),
        }
    )
    requests = Places(["dynamic_variables", "**.headers", "**.params_as_json", "**.body"])


class AgentTestType(PassedThrough):
    body = _Body("elevenlabs")
    defaults: ClassVar = {"type": "llm", "name": ""}


AGENT_TEST = AgentTestType("test")


def is_folder(attachment: Definition) -> bool:
    return str(attachment.get("test_id")).startswith("tfld_")


def calls_real_tools(test: Definition) -> bool:
    mocks = as_mapping(test.get("tool_mock_config"))
    strategy = mocks.get("mocking_strategy")
    mocks_any = strategy == "all" or (strategy == "selected" and bool(mocks.get("mocked_tool_ids")))
    is_mocked = mocks_any and mocks.get("fallback_strategy") in (None, "raise_error")
    # The other two types only judge the agent's next turn.
    return test.get("type") not in ("llm", "tool") and not is_mocked
