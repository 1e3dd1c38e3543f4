import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support.world import client_tool

REPOSITORY = Path(__file__).parents[2]


def test_the_wheel_holds_the_whole_package_and_does_the_job(project, tmp_path):
    (wheel,) = WheelBuilder(str(REPOSITORY)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = set(archive.namelist())
    files = [path for path in (REPOSITORY / "controller").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert {path.relative_to(REPOSITORY).as_posix() for path in files} <= packed
    assert "controller/py.typed" in packed
    (entry_points,) = (tmp_path / "site").glob("*.dist-info/entry_points.txt")
    assert "toolsync = controller.__main__:main" in entry_points.read_text()

    project.configure(sandbox=True)
    project.declare(client_tool("a"))
    command = [sys.executable, "-m", "controller", "apply", "--yes", "-C", project.root]
    done = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == "Applied to production: 1 created."
