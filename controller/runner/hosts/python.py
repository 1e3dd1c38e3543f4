"""Runs one Python tool. The job comes on stdin; messages leave by the descriptor that argv names."""

import ast
import json
import os
import resource
import sys
import time
import traceback
from _thread import LockType, allocate_lock
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import BytesIO
from types import SimpleNamespace
from typing import Any, NoReturn, TextIO

# The parent enforces the limit. This ceiling only bounds what can be taken between two of its looks, and is wide
# because it also counts memory that is reserved and never used, such as the stacks of threads.
_CEILING_MARGIN = 2**30


class Variables(dict[str, str]):
    def __getattr__(self, name: str) -> str:
        if name not in self:
            raise AttributeError(f"env.{name} is not set; give it under the case's 'env'")
        return self[name]


class Memory:
    def __init__(self, stores: dict[str, dict[str, Any]]) -> None:
        self._stores = stores

    def get_content(self, store: str) -> Any:
        return _copy(self._stores.get(store, {}))

    def set_content(self, store: str, fields: dict[str, Any]) -> None:
        self._stores[str(store)] = {**self._stores.get(store, {}), **_copy(fields)}

    def delete_content(self, store: str) -> None:
        self._stores.pop(store, None)


def _copy(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


class CannedHttp:
    """Answers urllib and requests from the case's `http`. Any other call ends the run, so no `except` can hide it."""

    def __init__(self, job: dict[str, Any], finish: Callable[[dict[str, Any]], NoReturn]) -> None:
        self._job = job
        self._finish = finish

    def install(self) -> None:
        sys.addaudithook(self._refuse_connections)
        # Importing a client takes of the tool's time and memory, so only one that the code names is prepared.
        if "urllib" in self._job["code"]:
            self._answer_urllib()
        if "requests" in self._job["code"]:
            with suppress(ImportError):
                self._answer_requests()

    def _answer_urllib(self) -> None:
        def do_open(handler: Any, connection_class: Any, request: Any, **options: Any) -> Any:
            response = self._response(request.get_method(), request.full_url)
            response.url, response.msg = request.full_url, response.reason
            return response

        import_module("urllib.request").AbstractHTTPHandler.do_open = do_open

    def _answer_requests(self) -> None:
        def send(adapter: Any, request: Any, *given: Any, **options: Any) -> Any:
            canned = self._response(request.method, request.url)
            raw = import_module("urllib3").HTTPResponse(
                canned,
                canned.getheaders(),
                canned.status,
                reason=canned.reason,
                preload_content=False,
                original_response=canned,
            )
            return adapter.build_response(request, raw)

        import_module("requests.adapters").HTTPAdapter.send = send

    def _response(self, method: str, url: str) -> Any:
        from http.client import HTTPResponse, responses

        method = method.upper()
        for answer in self._job["http"]:
            if answer["method"] in (None, method) and _comparable(answer["url"]) == _comparable(url):
                break
        else:
            self._stop(unanswered=url, method=method)
        head = [
            f"HTTP/1.1 {answer['status']} {responses.get(answer['status'], '')}",
            *map(": ".join, answer["headers"].items()),
        ]
        wire = BytesIO("\r\n".join([*head, "", answer["body"]]).encode(errors="replace"))
        connection: Any = SimpleNamespace(makefile=lambda mode: wire)
        response = HTTPResponse(connection, method=method)
        response.begin()
        return response

    def _refuse_connections(self, event: str, given: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            self._stop(connection=str(given[0]))
        if event in ("socket.connect", "socket.sendto"):
            self._stop(connection=str(given[1][0] if isinstance(given[1], tuple) else given[1]))

    def _stop(self, **outcome: str) -> NoReturn:
        frames = traceback.walk_stack(sys._getframe())
        self._finish(
            {**outcome, "lines": [line for frame, line in frames if frame.f_code.co_filename == self._job["path"]]}
        )


def _comparable(url: str) -> object:
    """Return a value that is the same for two spellings of one URL."""
    from urllib.parse import parse_qs, unquote, urlsplit

    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    steps = [unquote(step) for step in (parts.path or "/").split("/")]
    return parts.scheme, host, steps, parse_qs(parts.query, keep_blank_values=True)


def _call(job: dict[str, Any]) -> Any:
    # Grafting the parsed body, where indenting its text would change its multi-line strings.
    body = ast.increment_lineno(ast.parse(job["code"], job["path"]), job["line"] - 1).body
    module = ast.parse(f"def tool({', '.join(job['names'])}): pass")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body = body or module.body[0].body
    scope: dict[str, Any] = {"__name__": "__main__", "env": Variables(job["env"]), "memory": Memory(job["memory"])}
    exec(compile(module, job["path"], "exec", dont_inherit=True), scope)
    return scope.pop("tool")(*map(job["arguments"].get, job["names"]))


def _outcome(job: dict[str, Any]) -> dict[str, Any]:
    try:
        output = _call(job)
    except MemoryError:
        return {"outOfMemory": True}
    except BaseException as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == job["path"]]
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        if isinstance(error, SystemExit):
            cause = f"the code called exit({'' if error.code is None else repr(error.code)}); use return instead"
        return {"error": cause, "lines": lines[::-1]}
    try:
        return {"output": _copy(output), "memory": job["memory"]}
    except MemoryError:
        return {"outOfMemory": True}
    except (TypeError, ValueError, RecursionError) as error:
        return {"error": f"the result is not JSON: {error}"}


def _finish(host: int, channel: TextIO, first: LockType, outcome: dict[str, Any]) -> NoReturn:
    if os.getpid() != host:
        os._exit(0)
    first.acquire()  # Several of the code's threads may end the run at once.
    with suppress(Exception):
        sys.stdout.flush()
    channel.write(json.dumps(outcome) + "\n")
    channel.flush()
    # The parent reads this process's peak memory, and then ends it.
    while True:
        time.sleep(60)


def main() -> None:
    host = os.getpid()
    channel = os.fdopen(int(sys.argv.pop()), "w")
    os.set_inheritable(channel.fileno(), False)
    channel.write("ready\n")
    channel.flush()
    job = json.load(sys.stdin)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (job["memoryBytes"] + _CEILING_MARGIN,) * 2)
    finish = partial(_finish, host, channel, allocate_lock())
    if job["http"] is not None:
        CannedHttp(job, finish).install()
    finish(_outcome(job))


if __name__ == "__main__":
    main()
