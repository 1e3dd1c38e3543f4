"""The long form: python -m tests.simulation.soak"""

import argparse
import json
import logging
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.simulation.histories import explore
from tests.simulation.sabotage import SABOTAGES
from tests.simulation.shrinking import shrink
from tests.simulation.simulation import ADAPTERS
from tests.simulation.verdicts import Violation

RECORDED = Path(__file__).with_name("caught.json")
_BATCH = 50
_LONGEST_SEARCH = 10_000


def _say(text):
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def _explore(platform, seed, numbers):
    try:
        return explore(platform, seed, numbers), None
    except Violation as violation:
        return Counter(), f"{violation}\n{json.dumps(shrink(violation.history))}"
    except Exception:
        return Counter(), traceback.format_exc()


def _search(name, seed):
    """The shortest form of the first history in which the sabotage breaks its promise."""
    sabotage = SABOTAGES[name]
    with sabotage.applied():
        try:
            explore(sabotage.platform, seed, range(_LONGEST_SEARCH), only=sabotage.promise)
        except Violation as violation:
            return shrink(violation.history)
    return None


def _soak(pool, platform, histories, seed):
    counts, failures = Counter(), 0
    batches = [range(histories)[first : first + _BATCH] for first in range(0, histories, _BATCH)]
    for batch_counts, failure in pool.map(partial(_explore, platform, seed), batches):
        counts += batch_counts
        if failure:
            failures += 1
            _say(f"VIOLATION {failure}")
    for name, count in sorted(counts.items()):
        _say(f"{count:>10,}  {name}")
    _say(f"{platform}: {histories:,} histories, {failures} violations")
    return not failures


def _sabotage(pool, platforms, seed, record):
    names = [name for name, sabotage in SABOTAGES.items() if sabotage.platform in platforms]
    caught = {}
    for name, history in zip(names, pool.map(partial(_search, seed=seed), names), strict=True):
        caught[name] = history
        _say(f"{'caught' if history else 'MISSED'}: {name} ({SABOTAGES[name].promise})")
    if record:
        known = json.loads(RECORDED.read_text()) | caught
        lines = (f"  {json.dumps(name)}: {json.dumps(known.get(name))}" for name in SABOTAGES)
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return all(caught.values())


def main():
    parser = argparse.ArgumentParser(description="Play seeded histories.")
    parser.add_argument("--histories", type=int, default=1200, help="for each platform")
    parser.add_argument("--platform", choices=ADAPTERS, help="only this one")
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--processes", type=int, help="one for each core, by default")
    parser.add_argument("--sabotage", action="store_true", help="search for what catches each sabotage instead")
    parser.add_argument("--record", action="store_true", help=f"save what catches each sabotage in {RECORDED.name}")
    options = parser.parse_args()
    platforms = [options.platform] if options.platform else list(ADAPTERS)
    # Each wait of each history would be announced.
    logging.getLogger("toolsync").disabled = True
    began = time.monotonic()
    with ProcessPoolExecutor(options.processes) as pool:
        if options.sabotage or options.record:
            sound = [_sabotage(pool, platforms, options.seed, options.record)]
        else:
            sound = [_soak(pool, platform, options.histories, options.seed) for platform in platforms]
    _say(f"{time.monotonic() - began:.0f} s")
    return 0 if all(sound) else 1


if __name__ == "__main__":
    sys.exit(main())
