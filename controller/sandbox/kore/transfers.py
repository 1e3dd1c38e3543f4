"""Import files into the project (all of them, or none), and export it as a zip file."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable

from controller.sandbox.kore.abl import ToolFileError, agent_name, check_tool_file, keeping_properties, without_comments
from controller.sandbox.kore.project import Outcome, Project, RefusedError, invalid
from controller.sandbox.protocol import JsonObject, Request

_IMPORT_CHOICES: dict[str, tuple[object, ...]] = {
    "layers": (["core"],),
    "conflictStrategy": ("merge", "replace"),
    "deleteUnmatched": (False, True),
}
_NEEDS_MORE_LAYERS = re.compile(r'^    type: "?(?:workflow|searchai|table)\b', re.MULTILINE)
PROJECT_NAME = "sandbox-project"
_EXPORT_CHOICES: dict[str, tuple[object, ...]] = {"format": ("zip",), "layers": (["core"],), "dslFormat": ("source",)}


def prepare_import(project: Project, request: Request) -> Callable[[], Outcome]:
    """Check the request, and return the function that carries out the import."""
    if project.most_request_bytes is not None and len(request.body) > project.most_request_bytes:
        raise _too_large(f"The request is larger than {project.most_request_bytes} bytes")
    body = _checked_body(request, _IMPORT_CHOICES, "files")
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
    # The default is not published. Assume that it deletes, so that no client relies on it.
    deletes = body.get("deleteUnmatched", False) or body.get("conflictStrategy") != "merge"
    failure = project.import_failure
    return lambda: _failed("IMPORT_FAILED", failure) if failure is not None else _run_import(project, files, deletes)


def _run_import(project: Project, files: dict[str, str], deletes: bool) -> Outcome:
    if project.readings.tools_alone == "refused" and all(path.startswith("tools/") for path in files):
        return _failed("INVALID_PROJECT", "The import holds neither project.json nor an agent")
    tools: dict[str, str] = {}
    agents: dict[str, str] = {}
    problems = []
    for path, text in files.items():
        if match := re.fullmatch(r"tools/([^/]+)\.tools\.abl", path):
            try:
                name, line = check_tool_file(text)
                if name.lower() != match[1].lower() or name in tools:
                    raise ToolFileError(line, f"{name} belongs in one file, named after it")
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
        warnings=[
            {"code": "TOOL_NAME", "message": f"The name {name} is not lower-case snake_case"}
            for name in tools
            if name != name.lower()
        ],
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


def prepare_export(project: Project, request: Request) -> Callable[[], Outcome]:
    """Check the request, and return the function that builds the archive."""
    body = _checked_body(request, _EXPORT_CHOICES)
    if "layers" in body and any(_NEEDS_MORE_LAYERS.search(tool.text) for tool in project.tools.values()):
        raise invalid("The layers do not include those that the project's tools depend on")
    if project.export_conflict is not None:
        raise RefusedError(409, project.export_conflict)
    return lambda: Outcome(archive=_archive(project))


def _archive(project: Project) -> bytes:
    folder = f"{PROJECT_NAME}/" if project.readings.archive == "wrapped" else ""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in _exported_files(project).items():
            archive.writestr(folder + path, text)
    return content.getvalue()


def _exported_files(project: Project) -> dict[str, str]:
    files: dict[str, str] = {}
    tools = {}
    agents = {}
    for name, tool in sorted(project.tools.items()):
        path = f"tools/{name}.tools.abl"
        text = without_comments(tool.text) if project.readings.comments == "dropped" else tool.text
        files[path], tools[name] = text.rstrip("\n"), {"path": path}
    for name, text in sorted(project.agents.items()):
        stem = re.sub(r"\W", "_", name.lower())
        while (path := f"agents/{stem}.agent.abl") in files:
            stem += "_"
        files[path], agents[name] = text, {"path": path}
    manifest = {"format_version": "2.0", "name": PROJECT_NAME, "tools": tools, "agents": agents}
    hashes = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()}
    return {"project.json": json.dumps(manifest, indent=2), "abl.lock": json.dumps(hashes, indent=2), **files}


def _checked_body(request: Request, choices: dict[str, tuple[object, ...]], *other_keys: str) -> JsonObject:
    body = request.json
    if not isinstance(body, dict):
        raise invalid("The body must be a JSON object")
    for key, value in body.items():
        if key in other_keys:
            continue
        if key not in choices:
            raise invalid(f"Unrecognized key: {key}")
        # Python takes 0 for False, and JSON does not.
        if not any(type(value) is type(choice) and value == choice for choice in choices[key]):
            raise invalid(f"The value of {key} is not supported")
    return body
