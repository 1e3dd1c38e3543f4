import fcntl
import gc
import itertools
import os
import shutil
import signal
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.main import get_command

from controller.cli.main import build_app
from controller.http.pacing import Clock
from controller.http.wire import Wire
from controller.manifests.schemas import manifest_schema
from controller.model.errors import Interrupted
from controller.platforms import every_platform
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.server import serve
from tests.support.direct import DirectWire
from tests.support.seeds import TIMES
from tests.support.world import KEY, TOKEN, ElevenLabsWorld, KoreWorld, Project, SkippingTime, World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40 * TIMES,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_folder_numbers = itertools.count()
_ON_THE_WIRE = ("tests/cli/", "tests/daemon/", "tests/http/", "tests/sandbox/", "tests/test_")


def pytest_configure():
    # Garbage is collected as rarely as the command does it in a process of its own.
    gc.set_threshold(100_000, 10, 100)
    # A shell script's background job ignores SIGINT. Children inherit that, but not a handler that does nothing.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def pytest_collection_finish():
    """Modules and tests live to the end, so no collection, such as the daemon's after a pass, need walk them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def built_once():
    """A command's parser and the editor's schema are the same for every run, and cost more than most runs do."""
    parser = cache(lambda commands: get_command(build_app(commands)))
    schema_for = cache(lambda platforms: manifest_schema())

    def schema():
        return schema_for(tuple(each.name for each in every_platform()))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "controller.cli.main.build_app", lambda commands=None: parser(tuple(commands)) if commands else build_app()
        )
        patch.setattr("controller.cli.init.manifest_schema", schema)
        patch.setattr("controller.cli.offline.manifest_schema", schema)
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No test may reach a vendor, whatever the developer has exported."""
    for name in list(os.environ):
        if name.startswith(("SMALLEST_", "KORE_", "ELEVENLABS_", "TOOLSYNC_", "GIT_", "GITHUB_")) or name.endswith(
            "_COLOR"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SMALLEST_BASE_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("KORE_BASE_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("ELEVENLABS_BASE_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture
def tmp_path(tmp_path_factory):
    """pytest's own lists all earlier tests' folders to number the next."""
    return tmp_path_factory.mktemp(f"test{next(_folder_numbers)}", numbered=False)


@pytest.fixture
def clock(monkeypatch):
    skipping = SkippingTime()

    def sleep(self, seconds):
        if self.stop.is_set():
            raise Interrupted("interrupted")
        skipping.skip(seconds)

    monkeypatch.setattr(Clock, "now", lambda self: skipping.now())
    monkeypatch.setattr(Clock, "wall", lambda self: skipping.now())
    monkeypatch.setattr(Clock, "sleep", sleep)
    return skipping


@pytest.fixture(scope="session")
def program():
    """Finds a program that some machines lack. In CI, its absence is a failure."""
    # `make test` installs the programs while the other tests run.
    with (Path(__file__).parents[1] / "scripts/install-test-programs").open() as installer:
        fcntl.flock(installer, fcntl.LOCK_SH)

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def project(tmp_path):
    """Files alone, with no platform."""
    return Project(tmp_path / "project")


@pytest.fixture
def listening(request, monkeypatch):
    """The test's sandboxes, by origin.

    Unless the test is marked `wire`, a run in this process hands its requests straight to them, at half the cost.
    """
    sandboxes = {}

    def wire(url, **options):
        sandbox = sandboxes.get(f"{url.scheme}://{url.netloc.decode()}")
        return DirectWire(sandbox) if sandbox and not options["transport"] else Wire(url, **options)

    if not request.node.get_closest_marker("wire"):
        monkeypatch.setattr("controller.http.api.Wire", wire)
        monkeypatch.setattr("controller.platforms.kore.operations.Wire", wire)
    return sandboxes


@pytest.fixture
def kore(tmp_path, monkeypatch, clock, listening):
    platform = KorePlatform(clock=clock.now)
    platform.api_key, platform.api_token, platform.project_id = KEY, TOKEN, "project-1"
    sandbox = Sandbox(platform)
    with serve(sandbox) as origin:
        listening[origin] = sandbox
        monkeypatch.setenv("KORE_BASE_URL", origin + platform.path_prefix)
        monkeypatch.setenv("KORE_API_KEY", KEY)
        monkeypatch.setenv("KORE_API_TOKEN", TOKEN)
        yield KoreWorld(tmp_path / "project", sandbox, clock)


@pytest.fixture
def elevenlabs(tmp_path, monkeypatch, clock, listening):
    platform = ElevenLabsPlatform(clock=clock.now)
    platform.api_key = KEY
    sandbox = Sandbox(platform)
    with serve(sandbox) as origin:
        listening[origin] = sandbox
        monkeypatch.setenv("ELEVENLABS_BASE_URL", origin)
        monkeypatch.setenv("ELEVENLABS_API_KEY", KEY)
        yield ElevenLabsWorld(tmp_path / "project", sandbox, clock)


@pytest.fixture
def world(tmp_path, monkeypatch, clock, listening):
    platform = AtomsPlatform(clock=clock.now)
    platform.api_key = KEY
    sandbox = Sandbox(platform)
    with serve(sandbox) as origin:
        listening[origin] = sandbox
        monkeypatch.setenv("SMALLEST_BASE_URL", f"{origin}/atoms/v1")
        monkeypatch.setenv("SMALLEST_API_KEY", KEY)
        yield World(tmp_path / "project", sandbox, clock)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(_ON_THE_WIRE):
            item.add_marker("wire")
    # Last come the tests that may have to wait for a program to be installed.
    items.sort(key=lambda item: "program" in item.fixturenames)
