"""How many random examples a property test tries."""

import os

import pytest

# `make soak` sets this.
TIMES = int(os.environ.get("EXAMPLES_TIMES", "1"))


def seeds(count):
    return [pytest.param(seed, marks=pytest.mark.seeded) for seed in range(count * TIMES)]
