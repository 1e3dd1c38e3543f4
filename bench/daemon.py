"""How soon a signed push is live, and whether the daemon grows. Reads /proc, so it needs Linux."""

import hashlib
import hmac
import json
import re
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from bench.stage import TOOLSYNC, stage, tool
from tests.support.world import agent


@contextmanager
def daemon(place, interval):
    place.git("init")
    commit(place)
    log = place.root / ".git/daemon.log"
    flags = ["--git", ".", "--interval", str(interval), "--listen", "127.0.0.1:0", "--log-format", "json"]
    env = {**place.env, "TOOLSYNC_WEBHOOK_SECRET": "shh"}
    with (
        log.open("w") as sink,
        subprocess.Popen([TOOLSYNC, "run", *flags], cwd=place.root, env=env, stderr=sink) as process,
    ):
        try:
            until(lambda: "\n" in log.read_text())
            with httpx.Client(base_url=json.loads(log.read_text().split("\n")[0])["url"], trust_env=False) as client:
                until(lambda: client.get("/readyz").is_success)
                yield process, client
        finally:
            process.terminate()


def commit(place):
    place.git("add", "-A")
    place.git("commit", "-m", "Change")


def until(holds, patience=120):
    deadline = time.monotonic() + patience
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit("the daemon did not get there")
        time.sleep(0.02)


def push_to_live():
    with stage() as place:
        place.populate(200, agents=5)
        support = place.console.agent_id("Agent 0")
        signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(b"shh", b"{}", hashlib.sha256).hexdigest()}
        seconds = []
        with daemon(place, interval=3600) as (_, client):
            for number in range(200, 205):
                before = place.console.live(support).tool_refs
                place.declare(tool(number), path=f"tools.d/new_{number}.yaml")
                # The live prompt names the first five tools, so they stay.
                names = [tool(each)["name"] for each in (*range(5), number)]
                place.declare(agent("Agent 0", *names), path="tools.d/agent_000.yaml")
                commit(place)
                started = time.monotonic()
                client.post("/webhook", content=b"{}", headers=signature).raise_for_status()
                until(lambda before=before: place.console.live(support).tool_refs != before)
                seconds.append(time.monotonic() - started)
                time.sleep(2)
    figures = f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
    yield "The daemon, from a signed push to live", figures, "At most 2 s, plus the 1 s scan", max(seconds) <= 3


def growth():
    samples = []
    with stage(latency=0, rate_limit=None, scan_seconds=0) as place:
        place.sandbox.keep_log = False
        place.configure(rateLimit=1000)
        place.populate(200, agents=5)
        with daemon(place, interval=0.01) as (process, client):
            proc = Path(f"/proc/{process.pid}")
            for passes in range(20, 601, 20):
                until(lambda passes=passes: client.get("/status").json()["passes"] >= passes)
                client.get("/")
                if passes % 40:
                    place.console.edit_tool(place.console.tool("tool_00001")["toolId"], timeout=9000)
                else:
                    place.declare({**tool(0), "timeout": 1000 + passes}, path="tools.d/tool_00000.yaml")
                    commit(place)
                if passes in (100, 600):
                    memory = int(re.search(r"VmRSS:\s+(\d+)", (proc / "status").read_text())[1]) / 1024
                    # Between passes, which is the least of many looks.
                    files = min(time.sleep(0.005) or len(list((proc / "fd").iterdir())) for _ in range(100))
                    samples.append((memory, files))
    figures = "; ".join(f"{memory:.1f} MB, {files} files" for memory, files in samples)
    flat = samples[-1][0] <= 1.05 * samples[0][0] and samples[-1][1] <= samples[0][1]
    yield "The daemon after 100 and 600 passes", figures, "Memory within 5%, and no more open files", flat


def slow_uploads():
    seconds = []
    start = f"POST /webhook HTTP/1.1\r\nHost: localhost\r\nX-Hub-Signature-256: sha256={'0' * 64}\r\n"
    with stage(latency=0, scan_seconds=0) as place:
        place.populate(1)
        with daemon(place, interval=3600) as (_, client), ExitStack() as stack:
            address = (client.base_url.host, client.base_url.port)
            uploads = [stack.enter_context(socket.create_connection(address, timeout=5)) for _ in range(150)]
            for upload in uploads:
                upload.sendall(f"{start}Content-Length: 1000\r\n\r\n".encode())
            for _ in range(20):
                for upload in uploads:
                    upload.sendall(b" ")
                started = time.monotonic()
                # Like a Kubernetes probe, it opens a connection of its own and waits for a second.
                with suppress(httpx.HTTPError):
                    client.get("/healthz", headers={"Connection": "close"}, timeout=1).raise_for_status()
                    seconds.append(time.monotonic() - started)
                time.sleep(0.1)
    figures = f"{len(seconds)} of 20 probes answered, the slowest in {max(seconds, default=0) * 1000:.0f} ms"
    yield "`/healthz`, while 150 clients upload a webhook slowly", figures, "Each within 1 s", len(seconds) == 20
