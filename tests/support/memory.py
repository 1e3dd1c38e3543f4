"""The real reconciler on manifests that are already in memory, for tests that run it many times."""

from contextlib import nullcontext
from types import SimpleNamespace

from controller.model.environment import Policy
from controller.reconcile.account import connect
from controller.reconcile.reconciler import Reconciler
from controller.reconcile.source import Snapshot
from controller.reconcile.workers import Workers


class Unchanging:
    """A source that is always current, and has no history."""

    commit = None

    def confirm(self, snapshot):
        pass


class _EmptyFolder:
    """It holds nothing, and drops what is written to it."""

    def __truediv__(self, name):
        return self

    def with_name(self, name):
        return self

    name = ""
    is_symlink = exists = unlink = write_text = replace = lambda *_, **__: False


def _drop(*backup):
    pass


class InMemory(Reconciler):
    """As on a machine of its own: no other run holds its lock. Of its backups, it hands over those of settings."""

    def __init__(self, environment, clock, transport, *, parallel=False, commit=None, save_settings=_drop):
        account = connect(environment, {}, clock, transport=transport)
        workspace = SimpleNamespace(
            lock=nullcontext,
            folder=lambda _: _EmptyFolder(),
            backups=lambda _: SimpleNamespace(
                **dict.fromkeys(("save", "save_prompt", "save_inline", "save_references"), _drop),
                save_settings=save_settings,
                folder=None,
            ),
        )
        source = Unchanging()
        source.commit = commit
        super().__init__(source, lambda *_: nullcontext(account), workspace, clock, Workers(parallel=parallel))
        self._environment = environment

    def _recorded(self, snapshot, run, execute):
        return execute()

    def _run(self, method, desired, lineage=None, **flags):
        return method(Snapshot(self._environment, desired, {}, "", lambda: lineage), Policy(self._environment, **flags))

    def planned(self, desired):
        return self._run(self.plan, desired)

    def applied(self, desired, lineage=None, **flags):
        return self._run(self.apply, desired, lineage, **flags)
