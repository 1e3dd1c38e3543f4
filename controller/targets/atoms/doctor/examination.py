"""The order of the checks."""

from collections.abc import Callable
from contextlib import closing, suppress

from controller.model.diagnosis import Diagnosis
from controller.model.errors import Interrupted
from controller.targets.atoms.doctor import account
from controller.targets.atoms.doctor.agents import AgentSurvey
from controller.targets.atoms.doctor.experiments import Experiments
from controller.targets.atoms.doctor.questions import QUESTIONS
from controller.targets.atoms.doctor.throwaway import Throwaway
from controller.targets.findings import Findings
from controller.targets.http import Api

# A tool must not be made in the wrong account, nor where it could not be found again.
_NEEDED_TO_WRITE = ("key", "organization", "tool list")


def examine(open_api: Callable[[], Api], *, account_id: str | None, write: bool) -> Diagnosis:
    with closing(open_api()) as api:
        findings = Findings(api.clock, QUESTIONS, write=write)
        throwaway = Throwaway(api, open_api)
        try:
            with suppress(Interrupted):
                _read(api, findings, account_id)
                if write:
                    _write(api, throwaway, findings)
        finally:
            throwaway.remove(findings)
    leftover = throwaway.name if throwaway.may_exist else None
    return Diagnosis(findings.checks, findings.readings, leftover, interrupted=api.clock.stop.is_set())


def _read(api: Api, findings: Findings, account_id: str | None) -> None:
    account.check_key(api, findings, account_id)
    account.check_tools(api, findings)
    account.check_secrets(api, findings)
    AgentSurvey(api, findings).run(account.check_agent_lists(api, findings))


def _write(api: Api, throwaway: Throwaway, findings: Findings) -> None:
    if unmet := next((name for name in _NEEDED_TO_WRITE if not findings.passed(name)), None):
        findings.note("create", "skipped", f"nothing was written, because the {unmet} check failed")
    else:
        Experiments(api, throwaway, findings).run()
