"""Runs one Python tool. The job comes on stdin; messages leave by the descriptor that argv names."""

import ast
import json
import os
import resource
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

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


def main() -> None:
    host = os.getpid()
    channel = os.fdopen(int(sys.argv.pop()), "w")
    os.set_inheritable(channel.fileno(), False)
    channel.write("ready\n")
    channel.flush()
    job = json.load(sys.stdin)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (job["memoryBytes"] + _CEILING_MARGIN,) * 2)
    outcome = _outcome(job)
    if os.getpid() != host:
        os._exit(0)
    with suppress(Exception):
        sys.stdout.flush()
    channel.write(json.dumps(outcome) + "\n")
    channel.flush()
    # The parent reads this process's peak memory, and then ends it.
    while True:
        time.sleep(60)


if __name__ == "__main__":
    main()
