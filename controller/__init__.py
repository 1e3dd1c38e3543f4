"""toolsync keeps the tools of AI agents equal to a directory of manifests. docs/guides/python.md describes this API."""

# Nothing is imported up here, since the command cannot handle Ctrl-C until this module has loaded.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from controller.model.errors import Blocked, InvalidInput, PlatformError, ToolsyncError
    from controller.model.public import PlanChanged, RemoteRun
    from controller.model.public import PublicAction as Action
    from controller.model.public import PublicPlan as Plan
    from controller.project import Project

__all__ = [
    "Action",
    "Blocked",
    "InvalidInput",
    "Plan",
    "PlanChanged",
    "PlatformError",
    "Project",
    "RemoteRun",
    "ToolsyncError",
]

_HOMES = {
    "__version__": ("model.release", "__version__"),
    "Project": ("project", "Project"),
    "Plan": ("model.public", "PublicPlan"),
    "PlanChanged": ("model.public", "PlanChanged"),
    "RemoteRun": ("model.public", "RemoteRun"),
    "Action": ("model.public", "PublicAction"),
}


def __getattr__(name: str) -> "Any":
    # Imported on first use, so that each command loads only what it needs.
    from importlib import import_module

    if name not in (*__all__, "__version__"):
        raise AttributeError(f"module 'controller' has no attribute '{name}'")
    module, attribute = _HOMES.get(name, ("model.errors", name))
    return getattr(import_module(f"controller.{module}"), attribute)
