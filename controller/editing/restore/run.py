"""Works out a whole restore in an editor."""

from pathlib import Path

from controller.documents.writing import file_stem
from controller.editing.editor import Editor
from controller.editing.restore.agents import AgentRestore, LiveSettings
from controller.editing.restore.backups import AgentBackup, BackupFinder, ItemBackup
from controller.editing.restore.items import restore_item
from controller.editing.restore.tools import LookUp, ToolRestore
from controller.model.errors import SetupError


def restored(
    editor: Editor,
    name: str,
    runs: list[Path],
    path: Path | None,
    look_up: LookUp,
    live_settings: LiveSettings,
    *,
    secrets_as_vars: bool,
) -> tuple[Editor, Path, str | None]:
    """Restore a name from the backup at `path`, or else from the newest of these runs that saved it.

    Return the editor, the backup's path, and the restored name if only a real plan can tell whether it is blocked.
    """
    finder = BackupFinder(runs, editor.declared, name)
    backup = finder.at(path) if path else finder.newest()
    to_plan: str | None
    if isinstance(backup, AgentBackup):
        editor = AgentRestore(editor, backup, finder, live_settings, secrets_as_vars=secrets_as_vars).run()
        to_plan = backup.manifest.name
    elif isinstance(backup, ItemBackup):
        restore_item(editor, backup, live_settings, secrets_as_vars=secrets_as_vars)
        to_plan = backup.manifest.name
    else:
        if reason := editor.declared.foreign_reason(name):
            raise SetupError(f"'{name}' is another team's tool: {reason}")
        pinned = [each for each in finder.tools if each.item.id and file_stem(each.item.id) == backup.tool.id]
        if len(finder.tools) > 1 and not pinned:
            raise SetupError(f"several manifests have the name '{name}', and none pins the backup's tool")
        restore = ToolRestore(editor, backup, secrets_as_vars=secrets_as_vars)
        editor = restore.edit((pinned or finder.tools)[0], look_up) if finder.tools else restore.create()
        to_plan = restore.to_plan
    editor.check({})
    return editor, backup.path, to_plan
