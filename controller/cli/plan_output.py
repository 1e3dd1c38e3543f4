"""Prints a plan in the format asked for."""

import sys

from controller.cli.options import PlanFormat
from controller.cli.output import report_for, show
from controller.model.public import PublicPlan
from controller.reports.json_plan import plan_document, to_json
from controller.reports.markdown import plan_markdown


def show_plan(plan: PublicPlan, plan_format: PlanFormat) -> None:
    if plan_format is PlanFormat.JSON:
        show(to_json(plan_document(plan)))
    elif plan_format is PlanFormat.MARKDOWN:
        show(plan_markdown(plan))
    else:
        show(report_for(sys.stdout).plan(plan))
