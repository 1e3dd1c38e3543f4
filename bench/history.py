"""What a long Git history adds to finding the origin of a console edit."""

import json
import subprocess

from bench.commands import PLAN, measure
from bench.stage import stage, tool

FILES = 2000


def _commit(number, files):
    yield f"commit refs/heads/main\ncommitter Bench <bench@example.com> {1_700_000_000 + number} +0000\ndata 0\n"
    for path, text in files.items():
        yield f"M 100644 inline {path}\ndata {len(text.encode())}\n{text}\n"


def _plan(commits):
    """Each commit changes another tool. None explains the console's edit, so all of them are read."""
    with stage(latency=0, rate_limit=None) as place:
        files = {"toolsync.yaml": (place.root / "toolsync.yaml").read_text()}
        for number in range(FILES):
            first = {"timeout": 2000} if 0 < number < commits else {}
            files[f"tools.d/tool_{number:05}.yaml"] = json.dumps([{**tool(number), **first}])
            place.console.add_tool(tool(number) if number else {**tool(0), "timeout": 9000})
        stream = [*_commit(0, files)]
        for number in range(1, commits):
            stream += _commit(number, {f"tools.d/tool_{number:05}.yaml": json.dumps([tool(number)])})
        place.git("init", "--initial-branch=main")
        subprocess.run(["git", "fast-import", "--quiet"], input="".join(stream).encode(), cwd=place.root, check=True)
        place.git("reset", "--hard")
        run = measure(place, PLAN)
        return run, '"origin": "console"' in (place.root / "plan.json").read_text()


def long_history():
    (short, _), (long, found) = _plan(10), _plan(1000)
    ratio = long.cpu_seconds / short.cpu_seconds
    figures = f"{long.cpu_seconds:.1f} s of CPU against {short.cpu_seconds:.1f} s for 10 commits: {ratio:.2f} times"
    yield "Plan, one console edit, 2,000 files, 1,000 commits", figures, "At most 2 times", found and ratio <= 2
    yield "The same plan: memory", f"{long.megabytes:.0f} MB", "At most 200 MB", long.megabytes <= 200
