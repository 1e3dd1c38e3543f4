"""The stored state: tools and agents. Operations end with the process."""

from controller.sandbox.kore.operations import Operations
from controller.sandbox.kore.project import Project, Tool
from controller.sandbox.wire import JsonObject, typed


def dump(project: Project) -> JsonObject:
    tools = {name: {"id": tool.id, "text": tool.text} for name, tool in project.tools.items()}
    return {"tools": tools, "agents": dict(project.agents), "tools_created": project.tools_created}


def load(project: Project, stored: JsonObject) -> None:
    tools = {
        name: Tool(typed(tool["id"], str), typed(tool["text"], str)) for name, tool in dict(stored["tools"]).items()
    }
    agents = {name: typed(text, str) for name, text in dict(stored["agents"]).items()}
    tools_created = typed(stored["tools_created"], int)
    project.tools, project.agents, project.tools_created = tools, agents, tools_created
    project.operations = Operations()
    project.change_count += 1
