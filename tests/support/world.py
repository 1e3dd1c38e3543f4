"""A project, a stand-in platform on loopback, and the real command between them."""

import io
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import yaml

from controller.cli.main import run

KEY = "sk_test_0123456789abcdef"
TOKEN = "user_token_0123456789"
COMMAND = [sys.executable, "-m", "controller"]


class SkippingTime:
    """Real time, plus every sleep, which passes at once."""

    def __init__(self):
        self._skipped = 0.0
        self._lock = threading.Lock()

    def now(self):
        return time.time() + self._skipped

    def skip(self, seconds):
        until = self.now() + seconds
        with self._lock:
            self._skipped += max(0.0, until - self.now())


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def actions(self):
        """Of a JSON plan: (action, name, status) in order."""
        return [(each["action"], each["name"], each["status"]) for each in self.json["actions"]]

    def action(self, name):
        (found,) = [each for each in self.json["actions"] if each["name"] == name]
        return found

    @property
    def warning_codes(self):
        return [warning["code"] for warning in self.json["warnings"]]


def api_tool(name, **fields):
    url = f"https://api.example.com/{name}"
    return {"type": "api_call", "name": name, "description": f"Does {name}.", "method": "GET", "url": url, **fields}


def client_tool(name, **fields):
    return {"type": "client_tool", "name": name, "description": f"Does {name}.", **fields}


def code_tool(name, **fields):
    body = {} if "codeFile" in fields else {"code": "return 1\n"}
    return {"type": "code_tool", "name": name, "description": f"Does {name}.", "language": "python", **body, **fields}


def webhook_config(name, api_schema=(), **fields):
    """A webhook tool in ElevenLabs' own form."""
    api_schema = {"url": f"https://api.example.com/{name}", **dict(api_schema)}
    return {"type": "webhook", "name": name, "description": f"Does {name}.", "api_schema": api_schema, **fields}


def client_config(name, **fields):
    """A client tool in ElevenLabs' own form."""
    return {"type": "client", "name": name, "description": f"Does {name}.", **fields}


def agent(name, *tools, **fields):
    return {"kind": "Agent", "name": name, "toolRefs": list(tools), **fields}


def secret(name, **fields):
    return {"kind": "Secret", "name": name, **fields}


class Project:
    def __init__(self, root):
        self.root = root
        (root / "tools.d").mkdir(parents=True, exist_ok=True)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def declare(self, *manifests, path="tools.d/all.yaml"):
        self.write(path, yaml.dump(list(manifests), Dumper=yaml.CSafeDumper, sort_keys=False))

    def configure(self, **settings):
        """One environment, named production."""
        config = {"version": 1, "environments": {"production": {"rateLimit": 1000, **settings}}}
        self.write("toolsync.yaml", yaml.dump(config, Dumper=yaml.CSafeDumper))

    def add_sandbox(self, target):
        """A second environment, for the tools that production cannot hold."""
        config = yaml.safe_load((self.root / "toolsync.yaml").read_text())
        config["environments"][target] = {"target": target, "sandbox": True}
        self.write("toolsync.yaml", yaml.safe_dump({**config, "defaultEnvironment": "production"}))

    def run(self, command, *arguments):
        """The command in this process."""
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = run([command, "-C", str(self.root), *map(str, arguments)])
        return Result(status, out.getvalue(), err.getvalue())

    def plan(self, *arguments):
        return self.run("plan", "--format", "json", *arguments)

    def apply(self, *arguments):
        return self.run("apply", "--yes", "--format", "json", *arguments)

    def spawn(self, *arguments, env=None, **options):
        """The command in a process of its own, where sleeps are real."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**os.environ, **(env or {})}
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.root, env=environment, text=True, **pipes)

    def run_process(self, *arguments, **options):
        return finish(self.spawn(*arguments, **options))

    def git(self, *arguments, **env):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
        # Otherwise each commit starts a second process, to look for housekeeping.
        command = ["git", *identity, "-c", "maintenance.auto=false", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, env={**os.environ, **env}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def finish(process):
    with process:
        try:
            out, err = process.communicate(timeout=90)
        finally:
            process.kill()
    return Result(process.returncode, out or "", err or "")


class World(Project):
    def __init__(self, root, sandbox, clock):
        super().__init__(root)
        self.sandbox = sandbox
        self.platform = sandbox.platform
        self.console = sandbox.platform.console
        self.clock = clock
        self.configure()

    def requests(self):
        """The requests since the last look, as "METHOD /path"."""
        with self.platform.lock:
            seen = [f"{each.method} {each.path}" for each in self.sandbox.log]
            self.sandbox.log.clear()
        return seen

    def writes(self):
        return [request for request in self.requests() if not request.startswith("GET")]

    def tool_names(self):
        return sorted(tool["definition"]["name"] for tool in self.console.tools())

    def definition(self, name):
        return self.console.tool(name)["definition"]

    def tool_id(self, name):
        return self.console.tool(name)["toolId"]

    def attached(self, agent_id):
        names = {tool["toolId"]: tool["definition"]["name"] for tool in self.console.tools()}
        return sorted(names.get(each, each) for each in self.console.live(agent_id).tool_refs)

    def read_as(self, **readings):
        self.platform.readings = type(self.platform.readings)(**readings)

    def stage_every_kind_of_write(self, monkeypatch):
        """An apply now needs one secret, create, update, draft, publish and delete. Gives the agent's id."""
        monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
        self.configure(prune=True)
        self.console.add_tool(api_tool("changed"))
        new = api_tool("new", auth={"type": "bearer", "token": "KEY"})
        self.declare(secret("KEY"), new, api_tool("changed", timeout=2000), agent("Support", "new"))
        return self.console.add_agent("Support", tool_refs=[self.console.add_tool(client_tool("old"))])

    def on_request(self, method, ending, act):
        """Run `act` once, just before the first such request is answered."""

        def hook(request):
            if request.method == method and request.path.endswith(ending):
                self.sandbox.before = None
                act()

        self.sandbox.before = hook

    def commit(self, message="Change"):
        """Dated by the platform's clock, a little after whatever happened last."""
        if not (self.root / ".git").exists():
            self.git("init")
        self.clock.skip(10)
        date = f"{int(self.clock.now())} +0000"
        self.git("add", "-A")
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        summary = self.git("-c", "core.abbrev=40", "commit", "--allow-empty", "-m", message, **dates)
        self.clock.skip(10)
        return re.search(r"([0-9a-f]{40})]", summary)[1]


class KoreWorld(World):
    def configure(self, **settings):
        super().configure(target="kore", projectId="project-1", **settings)

    def tool_names(self):
        return self.console.tool_names()

    def writes(self):
        """An export is a POST, but changes nothing."""
        return [request for request in super().writes() if not request.endswith("/export")]


class ElevenLabsWorld(World):
    def configure(self, **settings):
        super().configure(target="elevenlabs", **settings)

    def tool_names(self):
        return sorted(tool.config["name"] for tool in self.console.tools())

    def definition(self, name):
        return self.console.tool(name).config

    def tool_id(self, name):
        return self.console.tool(name).id

    def attached(self, agent_id):
        names = {tool.id: tool.config["name"] for tool in self.console.tools()}
        return sorted(names.get(each, each) for each in self.console.live(agent_id).tool_ids)

    def stage_every_kind_of_write(self, monkeypatch):
        """An apply now needs one secret, create, update, agent write and delete. Gives the agent's id."""
        monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
        self.configure(prune=True)
        self.console.add_tool(webhook_config("changed"))
        new = api_tool("new", auth={"type": "bearer", "token": "KEY"})
        self.declare(secret("KEY"), new, api_tool("changed", timeout=9000), agent("Support", "new"))
        return self.console.add_agent("Support", tool_ids=[self.console.add_tool(client_config("old"))])
