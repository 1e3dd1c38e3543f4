"""Local runs for a program."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from controller.model.trials import Trial


def trial_json(trial: Trial) -> str:
    return _dumped(_record(trial))


def suite_json(trials: Sequence[Trial]) -> str:
    passed = sum(trial.passed for trial in trials)
    return _dumped({"passed": passed, "failed": len(trials) - passed, "cases": list(map(_record, trials))})


def _record(trial: Trial) -> dict[str, Any]:
    return {
        "tool": trial.tool,
        "case": trial.case,
        "passed": trial.passed,
        "output": trial.output,
        "agent": trial.agent,
        "artifacts": trial.artifacts,
        "logs": trial.logs,
        "error": f"{trial.frames[0].location}: {trial.error}" if trial.frames else trial.error,
        "warnings": trial.warnings,
        "differences": list(map(asdict, trial.differences)),
        "memory": trial.memory,
        "request": trial.request and asdict(trial.request),
        "status": trial.status,
    }


def _dumped(value: Any) -> str:
    """The escapes keep the values as they are, and keep a CI runner from reading commands in them."""
    text = json.dumps(value, indent=2)
    return text.replace("##", "#\\u0023").replace("::", ":\\u003a")
