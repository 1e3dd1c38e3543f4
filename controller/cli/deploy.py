"""toolsync plan and toolsync apply, and the saved plan that passes between them."""

import json
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple, NoReturn

import typer

from controller.cli import options
from controller.cli.options import PlanFormat, assigned
from controller.cli.output import (
    ExitStatus,
    ProgressBar,
    exit_status,
    from_here,
    handling_signals,
    report_for,
    say,
    show,
    show_plan,
    stopping_gently,
    tell,
    warn_of_idle_flags,
)
from controller.model.errors import SetupError, Superseded
from controller.model.frozen import frozen
from controller.model.public import PlanChanged, PublicPlan
from controller.model.values import records
from controller.planning.selection import normalized
from controller.project import Checkout, for_one_run
from controller.reconcile.source import confirm_tip
from controller.reports.json_plan import FORMAT_VERSION, plan_document, superseded_document, to_json
from controller.reports.phrases import only_flags
from controller.sources.commit import lineage_of


def plan(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    plan_format: options.Format = options.PlanFormat.TEXT,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the JSON plan, for `apply --plan`.")
    ] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 2 when changes are pending.")
    ] = False,
    allow_deletes: options.AllowDeletes = None,
    overwrite: options.Overwrite = None,
    accept: options.Accept = None,
    only: options.Only = None,
) -> None:
    """Show what an apply would change. Only reads."""
    with for_one_run(Checkout.open(directory, assigned(var)), env, ProgressBar(), writes=False) as project:
        warn_of_idle_flags(var, project.variables_used)
        with stopping_gently(project.clock):
            public = project.plan(
                allow_deletes=allow_deletes, overwrite=overwrite or (), accept=accept or (), only=only or ()
            )
    if out:
        save_plan(out, public)
    show_plan(public, plan_format)
    raise typer.Exit(exit_status(public, detailed=detailed_exitcode))


def apply(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    plan_file: Annotated[
        Path | None, typer.Option("--plan", metavar="FILE", help="Apply only if the plan is still this saved one.")
    ] = None,
    allow_deletes: options.AllowDeletes = None,
    overwrite: options.Overwrite = None,
    accept: options.Accept = None,
    only: options.Only = None,
    if_tip: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="Write nothing unless HEAD is this branch's tip on origin.")
    ] = None,
    plan_format: options.Format = PlanFormat.TEXT,
) -> None:
    """Show the plan, ask, and make the platform match the manifests."""
    saved = read_saved_plan(plan_file) if plan_file else None
    checkout = Checkout.open(directory, assigned(var))
    chosen = env or (saved.environment if saved else None)
    try:
        # An outdated commit is superseded even if its manifests are broken, so this comes before they are read.
        if if_tip:
            lineage = lineage_of(checkout.tree.root)
            confirm_tip(checkout.tree.root, if_tip, lineage.tip if lineage else None)
    except Superseded as newer:
        _end_unwritten(str(newer), checkout.environment(chosen).name, plan_format)
    try:
        with for_one_run(checkout, chosen, ProgressBar(), writes=True) as project:
            environment = project.environment
            warn_of_idle_flags(var, project.variables_used)
            review = _Review(plan_format, asks=not (yes or saved))
            with stopping_gently(project.clock):
                result = project.apply(
                    saved,
                    allow_deletes=allow_deletes,
                    overwrite=overwrite or (),
                    accept=accept or (),
                    only=only or (),
                    if_tip=if_tip,
                    review=review,
                )
    except PlanChanged as change:
        if saved is None:
            _stop(str(change))
        show_plan(change.plan, plan_format)
        if change.plan.only != saved.only:
            made = f"with {only_flags(saved.only)}" if saved.only else "without --only"
            _stop(f"{plan_file} was planned {made}, and this run has {only_flags(change.plan.only)}")
        elsewhere = f"{plan_file} is a plan for {saved.environment}, not {environment}"
        _stop(f"{change} in {plan_file}" if saved.environment == environment else elsewhere)
    if result.superseded and not result.statuses().keys() & {"done", "failed"}:
        # An agent's draft is written before the last look at the branch.
        drafted = review.passed and any(each.kind == "agent" and each.status == "pending" for each in result.actions)
        _end_unwritten(result.superseded, environment, plan_format, drafted=drafted)
    if plan_format is PlanFormat.TEXT and review.shown:
        show(report_for(sys.stdout).outcome(result, review.shown))
    else:
        show_plan(result, plan_format)
    if result.superseded:
        _say_superseded(f"{result.superseded}. Nothing more was written.", plan_format)
    if project.backup_folder:
        tell(f"The earlier definitions are saved in {from_here(project.backup_folder)}")
    raise typer.Exit(exit_status(result))


class _Review:
    """Shows the plan before it is carried out, and asks unless the command was told not to."""

    def __init__(self, plan_format: PlanFormat, *, asks: bool) -> None:
        if asks and not (sys.stdin and sys.stdin.isatty()):
            raise SetupError("there is no terminal to ask on; pass --yes, or --plan with a saved plan")
        self.shown: PublicPlan | None = None
        self.passed = False
        self._format = plan_format
        self._asks = asks

    def __call__(self, plan: PublicPlan) -> bool:
        if self._format is PlanFormat.TEXT or self._asks:
            stream = sys.stdout if self._format is PlanFormat.TEXT else sys.stderr
            show(f"{report_for(stream).plan(plan)}\n", stream)
            self.shown = plan
        if self._asks:
            with handling_signals(signal.default_int_handler, signal.SIG_DFL):
                _ask(plan)
        self.passed = True
        return self._asks


def _say_superseded(detail: str, plan_format: PlanFormat) -> None:
    (tell if plan_format is PlanFormat.JSON else say)(f"This run is superseded: {detail}")


def _end_unwritten(cause: str, environment: str, plan_format: PlanFormat, *, drafted: bool = False) -> NoReturn:
    outcome = "Nothing went live, though an agent's draft may have been written" if drafted else "Nothing was written"
    _say_superseded(f"{cause}. {outcome}.", plan_format)
    if plan_format is PlanFormat.JSON:
        show(to_json(superseded_document(environment)))
    raise typer.Exit(ExitStatus.DONE)


def _stop(cause: str) -> NoReturn:
    tell(f"{cause}, so nothing was written; plan and review again", "blocked")
    raise typer.Exit(ExitStatus.BLOCKED)


def _ask(plan: PublicPlan) -> None:
    sys.stderr.write(f"Apply this to {plan.environment}? [y/N] ")
    sys.stderr.flush()
    answer = ""
    with suppress(KeyboardInterrupt):
        answer = sys.stdin.readline()
    if not answer.endswith("\n"):
        tell("")
    if answer.strip().lower() not in ("y", "yes"):
        raise SetupError("cancelled; nothing was written")


class SavedAction(NamedTuple):
    kind: str
    name: str
    blocked_by: tuple[str, ...]


@frozen()
class SavedPlan:
    """The fields that are read from a saved JSON plan. `apply` always plans afresh, and compares the digest."""

    environment: str
    digest: str
    only: tuple[str, ...] = ()
    actions: tuple[SavedAction, ...] = ()


def save_plan(path: Path, plan: PublicPlan) -> None:
    if str(path) == "-":
        raise SetupError("--out takes a file; for stdout, use --format json")
    try:
        path.write_text(f"{to_json(plan_document(plan))}\n", encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write the plan to {path} ({error.strerror})") from None


def read_saved_plan(path: Path) -> SavedPlan:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise SetupError(f"cannot read the plan {path} ({error.strerror})") from None
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise SetupError(f"a newer toolsync saved {path}; upgrade, or plan again")
        case {"version": 1, "environment": str(environment), "digest": str(digest)}:
            only = document.get("only", [])
            if isinstance(only, list) and all(isinstance(each, str) for each in only):
                actions = (
                    SavedAction(str(each.get("kind")), str(each.get("name")), tuple(map(str, each["blockedBy"])))
                    for each in records(document.get("actions"))
                    if isinstance(each.get("blockedBy"), list)
                )
                return SavedPlan(environment, digest, normalized(only), tuple(actions))
    raise SetupError(f"{path} is not a saved plan; make one with `toolsync plan --out plan.json`")
