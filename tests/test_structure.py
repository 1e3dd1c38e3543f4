"""The shape of the code, where import-linter cannot see it."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from controller.manifests.schemas import every_tool_type
from controller.platforms import platform_named, platform_names
from tests.support.world import api_tool, code_tool

SOURCE = Path(__file__).parents[1] / "controller"
MOST_LINES = 520
RUN_AND_LIST_MODULES = """
import sys
from controller.__main__ import main
sys.argv[1:] = ["apply", "--yes"]
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def vendor_words():
    """Return a pattern for each platform's name, title, variables and settings, and for each tool type."""
    # These two types are also ordinary words of the core, so they count only as string literals.
    ordinary = {"client", "webhook"}
    words = {f'"{name}"' if name in ordinary else name for name in every_tool_type()}
    for platform in map(platform_named, platform_names()):
        words |= {platform.name, platform.title.split()[0], platform.variable_prefix.lower(), *platform.settings.keys()}
    spellings = (re.escape(word).replace("_", "_" if word.endswith("_") else "_?") for word in words)
    return re.compile("|".join(spellings), re.IGNORECASE)


@pytest.mark.parametrize("package", ["model", "planning", "reconcile", "daemon", "http", "documents", "sources"])
def test_the_core_names_no_vendor_and_no_tool_type(package):
    words = vendor_words()
    files = [path for path in (SOURCE / package).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert files
    lines = ((path, line) for path in files for line in path.read_text().splitlines())
    assert [f"{path.name}: {line.strip()}" for path, line in lines if words.search(line)] == []


def lines_matching(pattern, *packages):
    files = [path for package in packages for path in (SOURCE / package).rglob("*.py")]
    assert files
    lines = ((path.relative_to(SOURCE), line) for path in files for line in path.read_text().splitlines())
    return [f"{path}: {line.strip()}" for path, line in lines if re.search(pattern, line)]


def test_only_a_platform_knows_the_keys_of_its_vendors_files():
    keys = set()
    for platform in map(platform_named, platform_names()):
        keys |= {key for each in platform.wrappers for key in (each.key, *each.dropped, *each.marks)}
        keys |= {each.file_key for each in platform.indexes} | platform.export_keys
    assert "tool_config" in keys
    # A manifest has an `id` of its own.
    quoted = "|".join(f'"{key}"' for key in keys - {"id"})
    assert lines_matching(quoted, "documents", "manifests") == []


def test_one_module_knows_of_encodings_and_one_runs_the_parser():
    for pattern, module in (("detect_encoding|BOM_|utf-8-sig|utf-16", "text"), (r"yaml\.\w*Loader", "composing")):
        assert {line.partition(":")[0] for line in lines_matching(pattern, ".")} == {f"documents/{module}.py"}


@pytest.mark.parametrize(("fixture", "name"), [("world", "atoms"), ("kore", "kore")])
def test_a_run_imports_nothing_that_it_does_not_use(request, fixture, name):
    world = request.getfixturevalue(fixture)
    world.declare(code_tool("a") if name == "kore" else api_tool("a"))
    done = subprocess.run([sys.executable, "-c", RUN_AND_LIST_MODULES], cwd=world.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modules = set(done.stderr.split())
    assert [each for each in platform_names() if f"controller.platforms.{each}" in modules] == [name]
    ours = {f"controller.{name}" for name in ("sandbox", "importing", "editing", "daemon", "runner.api")}
    slow = {"asyncio", "jinja2", "jsonpath", "prometheus_client", "pygments", "rich", "starlette", "watchfiles"}
    assert not modules & (ours | slow | {"importlib.metadata"})


def test_no_import_makes_a_cycle_even_inside_a_function_or_for_typing():
    graph = grimp.build_graph("controller", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_no_module_is_much_past_500_lines():
    lengths = {str(path.relative_to(SOURCE)): len(path.read_text().splitlines()) for path in SOURCE.rglob("*.py")}
    assert {path: length for path, length in lengths.items() if length > MOST_LINES} == {}
