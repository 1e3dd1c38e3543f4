from contextlib import contextmanager

from controller.sandbox.storage import StoredSandbox


@contextmanager
def open_sandbox(path, platform):
    sandbox = StoredSandbox(path, platform)
    yield sandbox
    sandbox.save()
