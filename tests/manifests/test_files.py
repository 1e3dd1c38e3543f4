import json

import pytest

from controller.model.desired import MAX_FILE_BYTES
from controller.sources.directory import Directory
from tests.support.world import client_tool

A, B = json.dumps(client_tool("a")), json.dumps(client_tool("b"))
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9))


def names(desired):
    return [tool.name for tool in desired.tools]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", f"---\n{A}\n---\n---\n{B}\n"),
        ("Deep/Er/A.YML", f"- {A}\n- {B}"),
        ("a.Json", f"\ufeff[\r\n\t{A},\r\n\t{B}]"),
        ("a.yaml", f"- &a {A}\n- {{<<: *a, name: b, type: CLIENT_TOOL}}"),
    ],
)
def test_layout(load, name, text):
    assert names(load(text, name=name)) == ["a", "b"]


@pytest.mark.parametrize(
    "name",
    [
        ".a.yaml",
        ".old/a.yaml",
        "a.yaml~",
        "README.md",
        "prompt.txt",
        "a.yaml.bak",
        ".a.yaml.swp",
        "#a.yaml#",
        "a.yaml.orig",
    ],
)
def test_skipped(load, name):
    assert load(A, name=name).tools == ()


@pytest.mark.parametrize("key", ["definition", "tool_config"])
def test_keys_may_stand_beside_a_vendors_wrapper(load, key):
    (tool,) = load(f"type: client_tool\nname: a\nrenamedFrom: [b]\n{key}: {{name: a, description: d}}").tools
    assert (tool.name, tool.definition["description"], tool.renamed_from) == ("a", "d", ("b",))


def test_windows_file_reads_the_same(load):
    text = "type: client_tool\nname: a\ndescription: |\n  é\n  b\n"
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text)
    assert load(text.replace("\n", "\r\n").encode("utf-16")) == load(text)


@pytest.mark.parametrize(("content", "line"), [(b"\xef\xbb\xbfa\n\xe9", 2), (b"\xe9", 1)])
def test_other_encodings_are_refused(errors, content, line):
    assert errors(content) == [f"a.yaml:{line}: this line is not UTF-8 text; save the file as UTF-8"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "#" * (MAX_FILE_BYTES + 1), "the file is larger than 8 MiB"),
        ("a.yaml", "- {}\n" * 20_001, "the project has more than 20,000 manifests"),
        ("a.yaml", "[" * 65 + "]" * 65, "nested deeper than 64 levels"),
        ("a.yaml", "[" * 50_000, "nested deeper than 64 levels"),
        ("a.json", "[" * 50_000 + "]" * 50_000, "nested deeper than 64 levels"),
        ("a.yaml", BOMB, "more than 1,000,000 nodes after aliases"),
        ("a.yaml", "name: " + "${v}" * 65, "variables fill in more than 64 MiB of text"),
        (
            "a.json",
            json.dumps(client_tool("a", queryParams=[{}] * 10_001)),
            "'queryParams' has more than 10,000 entries",
        ),
    ],
    ids=["size", "manifests", "yaml-depth", "parser-depth", "json-depth", "aliases", "variables", "records"],
)
def test_limit(errors, name, text, cause):
    (error,) = errors(text, name=name, var=["v=" + "x" * 2**20])
    assert f": {cause}; " in error


def test_missing_folder(project, errors):
    (project.root / "tools.d").rmdir()
    assert [error.partition(";")[0] for error in errors()] == ["tools.d:1: there is no such folder"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("../../outside.yaml", "this link leaves the project; put the file itself here"),
        ("../.env", "this link leaves the project; put the file itself here"),
        ("gone.yaml", "this link leads nowhere; mend it or remove it"),
        ("a.yaml", "this link leads nowhere; mend it or remove it"),
    ],
)
def test_bad_link(project, errors, target, message):
    project.write("../outside.yaml", A)
    project.write(".env", A)
    (project.root / "tools.d/a.yaml").symlink_to(target)
    assert errors() == [f"a.yaml:1: {message}"]


def test_config_map_and_looping_folder_load_once(project, load):
    project.write("tools.d/..2030_01_01/a.yaml", A)
    for link, target in {"..data": "..2030_01_01", "a.yaml": "..data/a.yaml", "loop": "."}.items():
        (project.root / "tools.d" / link).symlink_to(target)
    assert names(load()) == ["a"]


def test_file_removed_after_the_listing_is_absent(project):
    file = project.write("tools.d/a.yaml", A)
    tree = Directory(project.root)
    (path,), _ = tree.manifest_paths()
    file.unlink()
    assert tree.read(path) is None
