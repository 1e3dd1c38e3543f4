"""The tool types `webhook` and `client`, whose definition is the vendor's `tool_config`."""

from controller.tool_types.base import ToolType

WEBHOOK = ToolType("webhook")
CLIENT = ToolType("client")
