"""Cuts a failing history down by replaying it, which is far quicker than drawing it again."""

import json

from tests.simulation.simulation import replay
from tests.simulation.verdicts import Violation


def broken_promise(history):
    try:
        replay(history)
    except Violation as violation:
        return violation.promise
    return None


def shrink(history):
    history = json.loads(json.dumps(history))
    promise = broken_promise(history)
    # A history with worker threads may not fail again. It is then given whole.
    while promise and (smaller := next((each for each in _smaller(history) if broken_promise(each) == promise), None)):
        history = smaller
    return history


def _smaller(history):
    for index, step in enumerate(history):
        for replacement in _simpler(*step):
            yield [*history[:index], *replacement, *history[index + 1 :]]


def _simpler(name, *arguments):
    if name == "begin":
        platform, readings, *rest = arguments
        for dropped in readings:
            yield [[name, platform, {key: value for key, value in readings.items() if key != dropped}, *rest]]
        return
    yield []
    if name == "race":
        yield [["apply", arguments[2]]]
    if name == "apply" and arguments[1:]:
        yield [["apply", arguments[0]]]
    for place in {"commit": [0], "apply": [0], "apply_in_threads": [0], "race": [2, 3]}.get(name, ()):
        items = arguments[place]
        for index in range(len(items)):
            yield [[name, *arguments[:place], items[:index] + items[index + 1 :], *arguments[place + 1 :]]]
