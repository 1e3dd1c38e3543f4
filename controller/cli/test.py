"""`toolsync test`, which runs tools locally or agents' tests on the platform, and prints the results."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from controller.cli import options
from controller.cli.options import assigned
from controller.cli.output import ExitStatus, ProgressBar, report_for, say, show, stopping_gently, tell
from controller.model.desired import Tool
from controller.model.errors import Blocked, SetupError, count, did_you_mean
from controller.model.public import Request
from controller.project import Checkout, Project
from controller.reconcile.account import secret_value
from controller.reconcile.testing import PATIENCE
from controller.reports.json_plan import to_json
from controller.reports.remote_runs import runs_document, runs_junit, runs_text
from controller.reports.trials import TrialReport, suite_json, trial_json
from controller.runner.api import Sender
from controller.runner.cases import run_case, select
from controller.runner.processes import MOST_ANSWER_BYTES
from controller.runner.syntax import code_tools, syntax_failures
from controller.runner.values import parse_json


def test(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", hidden=True)] = None,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    input_text: Annotated[
        str | None, typer.Option("--input", metavar="JSON", help="Run one tool once, with these arguments.")
    ] = None,
    case_name: Annotated[
        str | None,
        typer.Option("--case", metavar="NAME", help="Run only this case. With --input, borrow all else from it."),
    ] = None,
    form: options.Report = options.ReportFormat.TEXT,
    send: Annotated[bool, typer.Option("--send", help="Really make each api_call's request.")] = False,
    remote: Annotated[
        bool, typer.Option("--remote", help="Run agents' testRefs on the platform. It is billed.")
    ] = False,
    repeat: Annotated[int | None, typer.Option(metavar="N", help="With --remote, run each test N times.")] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help=f"With --remote, the deadline; {PATIENCE:.0f} unless given.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="With --remote, also save a JUnit report.")] = None,
) -> None:
    """Run tools locally, without a key. This runs the manifests' code, with your permissions.

    Each NAME is a tool. Without one, it runs every case, and parses each code tool that has none.
    With --remote, each NAME is an agent, and nothing runs locally.
    """
    names = names or []
    if remote and (send or input_text is not None or case_name is not None):
        raise SetupError("--send, --input and --case are for local runs; leave them out with --remote")
    if remote:
        project = Project(Checkout.open(directory, assigned(var)), env, ProgressBar())
        _test_remotely(
            project, names, 1 if repeat is None else repeat, PATIENCE if timeout is None else timeout, form, junit
        )
    if (repeat, timeout, junit) != (None, None, None):
        raise SetupError("--repeat, --timeout and --junit need --remote")
    is_narrowed = input_text is not None or case_name is not None
    if is_narrowed and len(names) != 1:
        raise SetupError(f"{'--case' if input_text is None else '--input'} needs the name of exactly one tool")
    given = None if input_text is None else _parsed_input(input_text)
    checkout = Checkout.open(directory, assigned(var))
    subjects = select(checkout.tree, checkout.config, checkout.variables, env, names)
    sender = Sender(_exchange, partial(secret_value, os.environ)) if send else None
    environments = [checkout.environment(env)] if env else checkout.config.environments.values()
    with_cases = [subject.tool for subject in subjects if subject.tool.tests]
    untested = [] if names else code_tools(checkout.tree, environments, checkout.variables, with_cases)
    unparsed = syntax_failures(untested)
    cases = (
        run_case(subject.tool, case, secret_names=subject.secret_names, sender=sender)
        for subject in subjects
        for case in (_cases(subject.tool, given, case_name) if names else subject.tool.tests)
    )
    runs = chain(unparsed, cases)
    report = TrialReport(report_for(sys.stdout))
    as_json = form is options.ReportFormat.JSON
    if is_narrowed or (len(names) == 1 and not subjects[0].tool.tests):
        trials = list(runs)
        show(trial_json(trials[0]) if as_json else report.run(trials[0]))
    elif as_json:
        trials = list(runs)
        show(suite_json(trials))
    else:
        trials = []
        for trial in runs:
            trials.append(trial)
            show(report.case(trial, in_full=bool(names)))
        if trials:
            show(f"\n{report.summary(trials)}")
        else:
            say("No manifest has cases. Add some under 'tests', or try one tool: toolsync test NAME --input '{…}'")
        if untested and not unparsed:
            say(f"Parsed, and not run for want of cases: {count(len(untested), 'code tool')}.", "dim")
    if not all(trial.passed for trial in trials):
        raise typer.Exit(ExitStatus.ERROR)


def _test_remotely(
    project: Project, names: Sequence[str], repeat: int, timeout: float, form: options.ReportFormat, junit: Path | None
) -> NoReturn:
    # Emptied first, so that a bad path costs no run, and an earlier report never passes for this one.
    _save(junit, b"")
    try:
        with stopping_gently(project.clock):
            runs = project.test(names, repeat=repeat, timeout=timeout)
    except Blocked as refusal:
        tell(f"{refusal}. Nothing was run.", "blocked")
        raise typer.Exit(ExitStatus.BLOCKED) from None
    if form is options.ReportFormat.JSON:
        show(to_json({"environment": project.environment, **runs_document(runs)}))
    else:
        show(runs_text(runs, report_for(sys.stdout).paint))
    _save(junit, runs_junit(runs))
    raise typer.Exit(ExitStatus.DONE if all(run.passed for run in runs) else ExitStatus.ERROR)


def _save(path: Path | None, report: bytes) -> None:
    try:
        if path:
            path.write_bytes(report)
    except OSError as error:
        raise SetupError(f"cannot write the report to {path} ({error.strerror})") from None


def _parsed_input(text: str) -> dict[str, Any]:
    try:
        given = parse_json(text)
    except ValueError as error:
        raise SetupError(f"--input is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise SetupError("""--input takes a JSON object, such as '{"city": "Pune"}'""")
    return given


def _cases(tool: Tool, given: Mapping[str, Any] | None, case_name: str | None) -> Sequence[Mapping[str, Any]]:
    if case_name is None:
        return [{"input": given}] if given is not None else tool.tests or [{}]
    cases = {case["name"]: case for case in tool.tests}
    if case_name not in cases:
        remedy = did_you_mean(case_name, cases, "see its 'tests'")
        raise SetupError(f"the tool '{tool.name}' has no case '{case_name}'; {remedy}")
    if given is None:
        return [cases[case_name]]
    return [{**{key: value for key, value in cases[case_name].items() if not key.startswith("expect")}, "input": given}]


def _exchange(request: Request, seconds: float) -> tuple[int, bytes]:
    import httpx

    from controller.http.wire import Wire, checked_address

    url = checked_address(request.url, "the tool's url")
    headers = httpx.Headers([(_encoded(name), _encoded(value)) for name, value in request.headers.items()])
    # A length pasted from a captured request would not fit the body once its placeholders are filled in.
    for framing in ("content-length", "transfer-encoding"):
        headers.pop(framing, None)
    content = None if request.body is None else _encoded(request.body)
    with closing(Wire(url, deadline=seconds)) as wire:
        answer = wire.exchange(request.method, url, headers, content, most_bytes=MOST_ANSWER_BYTES)
    return answer.status, answer.content


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
