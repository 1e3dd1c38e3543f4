"""The comment routes of GitHub and GitLab, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "forge-token"
BOT = {"id": 1, "login": "github-actions[bot]"}
PERSON = {"id": 2, "login": "someone"}
_LISTS = ("/repos/acme/tools/issues/7/comments", "/projects/3/merge_requests/7/notes")
_EDITS = (("PATCH", "/repos/acme/tools/issues/comments"), ("PUT", "/projects/3/merge_requests/7/notes"))
# Fewer than a client asks for, so that a short page cannot pass for the last.
_PAGE = 2


class Forge:
    def __init__(self):
        self.url = None
        self.comments = []

    def add(self, author, body):
        self.comments.append({"id": len(self.comments) + 1, "user": author, "author": author, "body": body})
        return self.comments[-1]

    def answer(self, method, url, sent):
        parent, _, number = url.path.rpartition("/")
        if (method, url.path) == ("GET", "/user"):
            return 200, BOT
        if method == "GET" and url.path in _LISTS:
            start = (int(parse_qs(url.query)["page"][0]) - 1) * _PAGE
            return 200, self.comments[start : start + _PAGE]
        if method == "POST" and url.path in _LISTS:
            return 201, self.add(BOT, sent["body"])
        if (method, parent) in _EDITS:
            self.comments[int(number) - 1]["body"] = sent["body"]
            return 200, self.comments[int(number) - 1]
        return 404, {}


@contextmanager
def serving(forge):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            known = self.headers["Authorization"] == f"Bearer {TOKEN}" or self.headers["PRIVATE-TOKEN"] == TOKEN
            status, answer = forge.answer(self.command, urlsplit(self.path), sent) if known else (401, {})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = do_PUT = do_PATCH = respond  # noqa: N815

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        forge.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield forge
        finally:
            server.shutdown()
            thread.join()
