"""The command that starts each language's host."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from controller.runner.child import START_SECONDS
from controller.runner.errors import RunFailed

_HOSTS = Path(__file__).parent / "hosts"
# Node.js cannot start in a smaller heap.
_LEAST_HEAP_MB = 16


def host_command(language: str, memory_mb: int) -> list[str]:
    if sys.platform == "win32":
        raise RunFailed("running a code tool needs Linux or macOS; on Windows, use WSL")
    if language == "python":
        return [sys.executable, "-I", "-B", "-u", "-X", "utf8", str(_HOSTS / "python.py")]
    node = shutil.which("node")
    if node is None:
        raise RunFailed("a JavaScript tool needs `node` on PATH; install Node.js 18 or later")
    # These make V8 collect its garbage before that counts against the limit. They do not cover Buffers.
    heap = [f"--max-old-space-size={max(memory_mb, _LEAST_HEAP_MB)}", "--max-semi-space-size=2"]
    return [_behind_shim(node), *heap, "--no-warnings", str(_HOSTS / "javascript.cjs")]


@cache
def _behind_shim(node: str) -> str:
    """A version manager's `node` needs the environment that the child does not get."""
    try:
        asked = subprocess.run(
            [node, "-p", "process.execPath"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        raise RunFailed(f"{node} does not run; a JavaScript tool needs Node.js 18 or later") from None
    return asked.stdout.strip().rpartition("\n")[2]
