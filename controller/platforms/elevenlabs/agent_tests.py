"""Where an ElevenLabs test keeps its ids, collections and credentials."""

from typing import Any, ClassVar

from controller.model.settings import Places, without_path
from controller.model.shapes import Replace
from controller.model.values import Definition, FieldPath, as_mapping, dig
from controller.platforms.settings import PassedThrough, Settings
from controller.redaction.credentials import in_data
from controller.redaction.names import is_sensitive_name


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
    outline: ClassVar = {
        **{key: [] for key in ("chat_history", "success_examples", "failure_examples", "success_conditions")},
        "dynamic_variables": {},
        "tool_call_parameters": {"parameters": [], "referenced_tool": {}},
        "tool_mock_config": {"mocked_tool_ids": []},
        "tool_mock_overrides": {"*": []},
    }

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        return _checks_credential(value) or super().stays_whole(path, value)

    def _replaced(self, path: FieldPath, value: Any, replace: Replace) -> Any:
        if not _checks_credential(value):
            return super()._replaced(path, value, replace)
        rest = without_path(value, ["eval", "expected_value"])
        shown = super()._replaced(path, rest, replace)
        shown["eval"]["expected_value"] = in_data((value["path"],), value["eval"]["expected_value"], replace)
        return shown

    def adoptable(self, live: Definition) -> Definition:
        # The call that a test was made from is in this workspace alone.
        return dict(self._without_defaults(without_path(live, ["from_conversation_metadata"]), ()))

    def _without_defaults(self, value: Any, path: FieldPath) -> Any:
        """An empty text stays, since some are required, and so does all of a request's data."""
        if isinstance(value, list):
            return [self._without_defaults(item, path) for item in value]
        if type(value) is not dict or path in self.requests:
            return value
        entries = {key: self._without_defaults(item, (*path, key)) for key, item in value.items()}
        return {key: item for key, item in entries.items() if item not in (None, []) or path in self.collections}


def _checks_credential(value: Any) -> bool:
    """Tell whether this is a check of a call's argument that gives the value of one such as body.password."""
    name = dig(value, "path")
    return isinstance(name, str) and is_sensitive_name(name) and bool(dig(value, "eval", "expected_value"))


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
