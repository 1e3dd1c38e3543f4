"""Import files into the project: all of them, or none."""

import re
from collections.abc import Callable

from controller.sandbox.kore.agent_files import agent_name
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.bodies import checked_body, invalid
from controller.sandbox.kore.operations import Outcome
from controller.sandbox.kore.project import Project
from controller.sandbox.kore.tool_files import ToolFileError, check_tool_file, keeping_properties
from controller.sandbox.wire import Request

_CHOICES: dict[str, tuple[object, ...]] = {
    "layers": (["core"],),
    "conflictStrategy": ("merge", "replace"),
    "deleteUnmatched": (False, True),
}


def prepare_import(project: Project, request: Request) -> Callable[[], Outcome]:
    if project.most_request_bytes is not None and len(request.body) > project.most_request_bytes:
        raise _too_large(f"The request is larger than {project.most_request_bytes} bytes")
    body = checked_body(request, _CHOICES, "files")
    files = body.get("files")
    if not isinstance(files, dict) or not files or not all(isinstance(text, str) for text in files.values()):
        raise invalid("files must map at least one path to its text")
    if len(files) > project.most_files:
        raise _too_large(f"An import holds at most {project.most_files} files")
    for path, text in files.items():
        if re.search(r"[\ud800-\udfff]", path + text):
            raise invalid("files must be valid Unicode")
        if len(text.encode()) > project.most_file_bytes:
            raise _too_large(f"{path} is larger than {project.most_file_bytes} bytes")
    # The harsher guess at the default, so that a client cannot lean on it.
    deletes = body.get("deleteUnmatched", False) or body.get("conflictStrategy") != "merge"
    failure = project.import_failure
    return lambda: _failed("IMPORT_FAILED", failure) if failure is not None else _run(project, files, deletes)


def _run(project: Project, files: dict[str, str], deletes: bool) -> Outcome:
    if project.readings.tools_alone == "refused" and all(path.startswith("tools/") for path in files):
        return _failed("INVALID_PROJECT", "The import holds neither project.json nor an agent")
    tools: dict[str, str] = {}
    agents: dict[str, str] = {}
    problems = []
    for path, text in files.items():
        if match := re.fullmatch(r"tools/([^/]+)\.tools\.abl", path):
            try:
                name = check_tool_file(text)
                if name.lower() != match[1].lower() or name in tools:
                    raise ToolFileError(2, f"{name} belongs in one file, named after it")
                tools[name] = text
            except ToolFileError as error:
                problems.append(f"{path}: {error}")
        elif re.fullmatch(r"agents/[^/]+\.agent\.abl", path) and (agent := agent_name(text)):
            agents[agent] = text
        elif path not in ("project.json", "abl.lock"):
            problems.append(f"{path}: neither a tool nor an agent")
    return _failed("PARSE_ERROR", *problems) if problems else _apply(project, tools, agents, deletes)


def _apply(project: Project, tools: dict[str, str], agents: dict[str, str], deletes: bool) -> Outcome:
    updated = len(tools.keys() & project.tools.keys()) + len(agents.keys() & project.agents.keys())
    unmatched_tools = project.tools.keys() - tools.keys() if deletes else set()
    unmatched_agents = project.agents.keys() - agents.keys() if deletes else set()
    for name in unmatched_tools:
        project.delete_tool(name)
    for name in unmatched_agents:
        project.delete_agent(name)
    for name, text in tools.items():
        keeps = project.readings.merge == "keeps_properties" and name in project.tools
        project.put_tool(name, keeping_properties(project.tools[name].text, text) if keeps else text.rstrip("\n"))
    for name, text in agents.items():
        project.put_agent(name, text)
    return Outcome(
        warnings=[f"The name {name} is not lower-case snake_case" for name in tools if name != name.lower()],
        applied={
            "created": len(tools) + len(agents) - updated,
            "updated": updated,
            "deleted": len(unmatched_tools) + len(unmatched_agents),
        },
    )


def _failed(code: str, *messages: str) -> Outcome:
    return Outcome(errors=[{"code": code, "message": message} for message in messages])


def _too_large(message: str) -> RefusedError:
    return RefusedError(413, message, "PAYLOAD_TOO_LARGE")
