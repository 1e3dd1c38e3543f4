"""toolsync against ElevenLabs' own CLI, with the same files and the same stand-in."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench.commands import APPLY, measure
from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.support.world import Project

# This version has no telemetry or update check. Read a newer one's source before moving to it.
VERSION = "1.3.0"
TOOLS = 200
PAGES = [("GET", "/v1/convai/tools")] * 2


def vendor_cli():
    """Return the path of the vendor's CLI, which is installed into the virtual environment on first use."""
    prefix = Path(sys.prefix, f"elevenlabs-cli-{VERSION}")
    program = prefix / "node_modules/.bin/elevenlabs"
    if not program.exists():
        if not shutil.which("npm"):
            sys.exit("this benchmark needs npm, to install @elevenlabs/cli")
        flags = ["--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        install = ["npm", "install", "--prefix", prefix, *flags, f"@elevenlabs/cli@{VERSION}"]
        subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
    return str(program)


def tool_config(number):
    return {
        "type": "webhook",
        "name": f"tool_{number:05}",
        "description": f"Find record number {number} by its id, and say what state it is in.",
        "api_schema": {
            "url": f"https://api.example.com/records/{number}/{{record_id}}",
            "method": "GET",
            "request_headers": {"Accept": "application/json"},
            "path_params_schema": {"record_id": {"type": "string", "description": "The record's id."}},
        },
        "assignments": [{"dynamic_variable": "state", "value_path": "data.state"}],
    }


class Workspace(Project):
    """A project that both programs can push: a file for each tool, and the index that the vendor's CLI needs."""

    def __init__(self, root, sandbox, origin, tools):
        super().__init__(root)
        self.sandbox = sandbox
        # Nothing else is inherited, so no proxy, stored login or region can send a request elsewhere.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "ELEVENLABS_BASE_URL": origin,
            "ELEVENLABS_API_KEY": "sk_benchmark",
            "ELEVENLABS_TELEMETRY": "off",
            "DO_NOT_TRACK": "1",
            "FERN_CLI_CREDENTIAL_STORE": "file",
        }
        self.configure(target="elevenlabs", rateLimit=100)
        paths = [f"tools.d/tool_{number:05}.json" for number in range(tools)]
        for number, path in enumerate(paths):
            self.write(path, json.dumps(tool_config(number), indent=4))
        self.write("tools.json", json.dumps({"tools": [{"type": "webhook", "config": path} for path in paths]}))

    def push(self, command):
        run = measure(self, command)
        # The vendor's CLI exits 0 even if a tool fails.
        if any(each.status >= 400 for each in run.requests) or len(self.sandbox.platform.console.tools()) != TOOLS:
            sys.exit(f"{command[0]} did not push the {TOOLS} tools cleanly")
        return run


@contextmanager
def workspace(tools=TOOLS, *, latency=0.05, rate_limit=100):
    sandbox = Sandbox(ElevenLabsPlatform(), latency=latency, rate_limit=rate_limit)
    with tempfile.TemporaryDirectory() as folder, serve(sandbox) as origin:
        yield Workspace(Path(folder), sandbox, origin, tools)


def elevenlabs():
    push = [vendor_cli(), "tools", "push"]
    with workspace() as ours, workspace() as theirs:
        first, baseline = ours.push(APPLY).seconds, theirs.push(push).seconds
        figures = f"{first:.2f} s against the CLI's {baseline:.2f} s: {first / baseline:.2f} of it"
        yield f"ElevenLabs: first apply, {TOOLS} tools", figures, "At most 0.30 of the CLI", first <= 0.3 * baseline
        runs, other = [ours.push(APPLY) for _ in range(5)], theirs.push(push)
    work, idle = f"ElevenLabs: idle apply, {TOOLS} tools", statistics.median(run.seconds for run in runs)
    figures = f"{idle:.2f} s against the CLI's {other.seconds:.2f} s: {idle / other.seconds:.2f} of it"
    yield work, figures, "At most 0.10 of the CLI", idle <= 0.1 * other.seconds
    only_pages = all([(each.method, each.path) for each in run.requests] == PAGES for run in runs)
    figures = f"{max(len(run.requests) for run in runs)} against the CLI's {len(other.requests)}"
    yield f"{work}: requests", figures, "Only the list's two pages", only_pages
