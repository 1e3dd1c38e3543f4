"""The error that ends one run, and leaves the others to go on."""

from controller.model.errors import ToolsyncError


class RunFailed(ToolsyncError):
    """The message becomes the trial's error."""
