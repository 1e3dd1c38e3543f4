"""The stored state: tools and agents. Operations end with the process."""

from controller.sandbox.kore.operations import Operations
from controller.sandbox.kore.project import Project, Tool
from controller.sandbox.wire import JsonObject


def dump(project: Project) -> JsonObject:
    tools = {name: {"id": tool.id, "text": tool.text} for name, tool in project.tools.items()}
    return {"tools": tools, "agents": dict(project.agents), "tools_created": project.tools_created}


def load(project: Project, stored: JsonObject) -> None:
    tools = {name: Tool(_text(tool["id"]), _text(tool["text"])) for name, tool in dict(stored["tools"]).items()}
    agents = {name: _text(text) for name, text in dict(stored["agents"]).items()}
    tools_created = stored["tools_created"]
    if not isinstance(tools_created, int):
        raise TypeError("tools_created must be a whole number")
    project.tools, project.agents, project.tools_created = tools, agents, tools_created
    project.operations = Operations()
    project.change_count += 1


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected text")
    return value
