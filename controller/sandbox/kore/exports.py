"""Pack the project into a zip file."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable

from controller.sandbox.kore.bodies import checked_body
from controller.sandbox.kore.operations import Outcome
from controller.sandbox.kore.project import Project
from controller.sandbox.wire import Request

PROJECT_NAME = "sandbox-project"
_CHOICES: dict[str, tuple[object, ...]] = {"format": ("zip",), "layers": (["core"],), "dslFormat": ("source",)}


def prepare_export(project: Project, request: Request) -> Callable[[], Outcome]:
    checked_body(request, _CHOICES)
    return lambda: Outcome(archive=_archive(project))


def _archive(project: Project) -> bytes:
    folder = f"{PROJECT_NAME}/" if project.readings.archive == "wrapped" else ""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in _files(project).items():
            archive.writestr(folder + path, text)
    return content.getvalue()


def _files(project: Project) -> dict[str, str]:
    files: dict[str, str] = {}
    tools = {}
    agents = {}
    for name, tool in sorted(project.tools.items()):
        path = f"tools/{name}.tools.abl"
        files[path], tools[name] = tool.text.rstrip("\n"), {"path": path}
    for name, text in sorted(project.agents.items()):
        stem = re.sub(r"\W", "_", name.lower())
        while (path := f"agents/{stem}.agent.abl") in files:
            stem += "_"
        files[path], agents[name] = text, {"path": path}
    manifest = {"format_version": "2.0", "name": PROJECT_NAME, "tools": tools, "agents": agents}
    hashes = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()}
    return {"project.json": json.dumps(manifest, indent=2), "abl.lock": json.dumps(hashes, indent=2), **files}
