"""The types of tool that belong to no one platform. Each is imported when a manifest first needs it."""

from functools import cache
from pkgutil import resolve_name

from controller.tool_types.base import ToolType

_TYPES = {"api_call": "api_call:API_CALL", "client_tool": "api_call:CLIENT_TOOL", "code_tool": "code_tool:CODE_TOOL"}


def portable_type(name: str) -> ToolType | None:
    return _imported(name) if name in _TYPES else None


def portable_types() -> dict[str, ToolType]:
    return {name: _imported(name) for name in _TYPES}


@cache
def _imported(name: str) -> ToolType:
    return ToolType.of(resolve_name(f"controller.tool_types.{_TYPES[name]}"))
