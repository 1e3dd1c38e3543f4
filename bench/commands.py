"""Whole runs of toolsync, each beside the goal that it must reach."""

import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.stage import TOOLSYNC, stage, tool

APPLY = [TOOLSYNC, "apply", "--yes"]
PLAN = [TOOLSYNC, "plan", "--out", "plan.json"]
BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
# A process's peak memory starts from its parent's, so a small parent starts it and reports.
_MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    requests: list

    @property
    def refused(self):
        return sum(each.status == 429 for each in self.requests)


def measure(place, command):
    place.sandbox.log.clear()
    report = subprocess.check_output([sys.executable, "-c", _MEASURED, *command], cwd=place.root, env=place.env)
    return Run(*map(float, report.split()), list(place.sandbox.log))


def medians(pairs, figure):
    """Return the median of one figure of the runs, for each side of the pairs."""
    return [statistics.median(getattr(run, figure) for run in runs) for runs in zip(*pairs, strict=True)]


def first_and_idle():
    with stage() as ours, stage() as theirs:
        for place in (ours, theirs):
            place.populate(200)
        first, baseline = measure(ours, APPLY).seconds, measure(theirs, BASELINE).seconds
        figures = f"{first:.2f} s against the script's {baseline:.2f} s: {first / baseline:.2f} of it"
        yield "First apply, 200 tools", figures, "At most 0.29 of the script", first <= 0.29 * baseline
        pairs = [(measure(ours, APPLY), measure(theirs, BASELINE)) for _ in range(41)]
        idle, baseline = medians(pairs, "seconds")
        figures = f"{idle:.2f} s against the script's {baseline:.2f} s: {idle / baseline:.2f} times"
        yield "Idle apply, 200 tools", figures, "At most 1.2 times the script", idle <= 1.2 * baseline
        requests = max(len(run.requests) for run, _ in pairs)
        yield "Idle apply, 200 tools: requests", requests, "One", requests == 1


def large_account():
    with stage() as place:
        place.populate(2000, agents=100)
        run = measure(place, APPLY)
    ratio = run.seconds / (len(run.requests) / 100)
    # All that is not a create counts against the agents: the listings too.
    each = (len(run.requests) - 2000) / 100
    work, figures = "First apply, 2,000 tools and 100 agents", f"{run.seconds:.1f} s: {ratio:.2f} times"
    yield work, figures, "At most 1.25 times requests ÷ rate limit", ratio <= 1.25
    yield f"{work}: requests", f"{each:.1f} an agent", "At most 12 an agent", each <= 12
    yield f"{work}: answers of 429", run.refused, "None", not run.refused
    yield f"{work}: memory", f"{run.megabytes:.0f} MB", "At most 200 MB", run.megabytes <= 200


def scaling():
    runs = {"`validate`": [], "`plan`, all new": [], "`plan`, all changed": []}
    for size in (200, 2000, 20_000):
        with stage() as place:
            place.populate(size)
            runs["`validate`"].append(measure(place, [TOOLSYNC, "validate"]))
            runs["`plan`, all new"].append(measure(place, [TOOLSYNC, "plan"]))
            for number in range(size):
                place.console.add_tool({**tool(number), "timeout": 9000})
            runs["`plan`, all changed"].append(measure(place, [TOOLSYNC, "plan"]))
    for name, (small, medium, large) in runs.items():
        figures = "; ".join(f"{run.seconds:.1f} s, {run.megabytes:.0f} MB" for run in (small, medium, large))
        steps = ((small, medium), (medium, large))
        linear = all(
            more.seconds <= 10 * less.seconds and more.megabytes <= 10 * less.megabytes for less, more in steps
        )
        yield f"{name}: 200, 2,000 and 20,000 tools", figures, "At most linear, in time and memory", linear


def throttled():
    with stage(rate_limit=10) as place:
        place.populate(100)
        run = measure(place, APPLY)
        done = len(place.console.tools()) == 100
    work, figures = "First apply, 100 tools, a server that allows 10 requests a second", f"{run.seconds:.1f} s"
    yield work, f"{figures}; {run.refused} answers of 429", "Fewer 429s than tools", done and run.refused < 100
