import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def once(project):
    """Declares a tool and runs it once. Gives the record."""

    def run(tool, *flags, **given):
        project.declare(tool)
        result = project.run("test", tool["name"], "--input", json.dumps(given), "--format", "json", *flags)
        assert result.out, result.err
        assert result.status == (result.json["error"] is not None)
        return result.json

    return run


@pytest.fixture
def code_tool(project, program):
    def build(language, code, **fields):
        if language == "javascript":
            program("node")
        file = "body.py" if language == "python" else "body.js"
        project.write(f"tools.d/{file}", code)
        identity = {"type": "code_tool", "name": "tool", "description": "Does it.", "language": language}
        return {**identity, "codeFile": file, "timeout": 60_000, **fields}

    return build


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.seen.append({"path": self.path, "headers": dict(self.headers), "body": body})
        content = json.dumps({"path": self.path, "heard": list(self.headers.values()), "body": body}).encode()
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
