import copy
import json
import random
from contextlib import closing, suppress

import pytest

from controller.importing.spec import Refused, Spec
from controller.model.errors import InvalidInput
from controller.sources.commit import Commit, Objects
from controller.sources.directory import Directory
from tests.support.world import Project

HEAD = "openapi: 3.0.3\n"
ID = {"name": "id", "in": "query"}


def spec_of(paths=None, files=(), reads=None, **top):
    tree = {"specs/a.json": {"openapi": "3.1.0", "paths": paths, **top}, **dict(files)}

    def read(path):
        if reads is not None:
            reads.append(path)
        return json.dumps(tree[path]).encode() if path in tree else None

    return Spec("specs/a.json", read)


def from_text(text, path="a.yaml", encoding="utf-8"):
    return Spec(path, lambda _: text.encode(encoding))


def test_yaml_is_typed_by_the_rules_of_1_2():
    root = from_text(HEAD + "x: {200: [2024-01-01, on, no, 12:30, '1', 1, 1.5, true, ~, .inf, =], true: 1}").root
    assert root["x"] == {"200": ["2024-01-01", "on", "no", "12:30", "1", 1, 1.5, True, None, ".inf", "="], "true": 1}


def test_aliases_and_merges_are_followed():
    assert from_text(HEAD + "a: &a {b: 1, c: 2}\nx: {c: 3, <<: *a}").root["x"] == {"b": 1, "c": 3}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", ["swagger: 2.0\r\nx: é\r\n", '{"swagger": "2.0", "x": "é"}'])
def test_any_unicode_encoding_is_read(text, encoding):
    assert from_text(text, encoding=encoding).root["x"] == "é"


def test_broken_characters_do_not_cost_the_whole_spec():
    assert from_text(HEAD + "x: a\x80b").root["x"] == "a\ufffdb"
    assert from_text(HEAD + "x: |-\n  a\u2028b").root["x"] == "a b"
    assert from_text(HEAD + r'x: "\uD83D\uDE00 \uD83D"').root["x"] == "😀 \ufffd"
    assert from_text(r'{"openapi": "3.0.0", "x": "\ud83d \ud83d\ude00 \\ud83d"}').root["x"] == "\ufffd 😀 \\ud83d"


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300))
UNREADABLE = {
    "aliases expand": ("a.yaml", HEAD + BOMB),
    "a.yaml:201: nested deeper": ("a.yaml", HEAD + TOWER),
    "nested deeper": ("a.yaml", HEAD + "x: " + "[" * 100_000),
    "a.json:1: nested deeper": ("a.json", "[" * 200_000),
    "no finished anchor": ("a.yaml", HEAD + "x: &x [*x]"),
    "a.json:2: not valid JSON": ("a.json", '{"openapi":\n}'),
    "a.yaml:2: not valid YAML": ("a.yaml", HEAD + "x: y: z"),
    "several YAML documents": ("a.yaml", f"{HEAD}---\n{HEAD}"),
    "not an OpenAPI or Swagger spec": ("a.yaml", ""),
    "a version": ("a.yaml", "openapi: 4.0.0"),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(cause):
    path, text = UNREADABLE[cause]
    with pytest.raises(Refused, match=cause):
        from_text(text, path)


def test_an_operation_is_found_by_its_id_or_its_route():
    spec = spec_of({"/a": {"parameters": [], "summary": "", "get": {"operationId": "getA"}}, "x-b": {"get": {}}})
    assert spec.operations() == [spec.find("getA")] == [spec.find("get  /a")]


def test_an_unknown_id_gets_a_suggestion():
    with pytest.raises(Refused, match="did you mean 'cancelOrder'"):
        spec_of({"/a": {"post": {"operationId": "cancelOrder"}}}).find("cancel_order")


def test_a_repeated_id_lists_the_routes():
    spec = spec_of({"/a": {"get": {"operationId": "a"}, "put": {"operationId": "a"}}})
    with pytest.raises(Refused, match="'GET /a', 'PUT /a'"):
        spec.find("a")
    assert [each.selector for each in spec.operations()] == ["GET /a", "PUT /a"]


def test_an_operations_parameter_replaces_its_paths():
    shared = [ID, {"name": "X-A", "in": "header"}, {"name": "id", "in": "path"}]
    own = [{"$ref": "#/p/0", "required": True}, {"name": "x-a", "in": "header"}]
    spec = spec_of({"/a": {"parameters": shared, "get": {"parameters": own}}}, p=[{**ID, "required": False}])
    assert spec.find("GET /a").parameters == [{**ID, "required": True}, own[1], shared[2]]


def test_a_reference_is_relative_to_its_own_file_which_is_read_once():
    files = {
        "paths/a b.json": {"post": {"requestBody": {"$ref": "#/body"}}, "body": {"$ref": "c.json#/~1x~0/%7By%7D"}},
        "paths/c.json": {"/x~": {"{y}": {"required": True}}},
    }
    spec = spec_of({"/a": {"$ref": "../paths/a%20b.json"}}, files, reads := [])
    assert spec.find("POST /a").request_body == {"required": True}
    assert reads == ["specs/a.json", *files]


def test_a_pointer_passes_through_a_section_in_another_file():
    spec = spec_of(files={"specs/s.json": {"A": {"type": "string"}}}, schemas={"$ref": "s.json"})
    assert spec.resolve({"$ref": "#/schemas/A"}) == {"type": "string"}


def test_a_recursive_schema_resolves_to_itself():
    spec = spec_of(a={"items": {"$ref": "#/a"}})
    assert spec.resolve(spec.root["a"]["items"]) is spec.root["a"]


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("https://me:secret@example.com/a?key=secret", "'https://example.com/a' is remote"),
        ("../../a.json", "outside the project"),
        ("%2e%2e/%2e%2e/a.json", "outside the project"),
        ("/a.json", "outside the project"),
        ("../.env", "hidden"),
        ("#/nothing", "there is no 'nothing'"),
        ("#/loop", "cycle"),
        ("#/spiral/x", "cycle"),
    ],
)
def test_a_bad_reference_costs_only_what_needs_it(reference, cause):
    bad = {"$ref": reference}
    paths = {"/a": {"get": {}, "put": {"parameters": [bad]}}, "/b": bad}
    spec = spec_of(paths, reads=(reads := []), loop={"$ref": "#/loop"}, spiral={"$ref": "#/spiral/x"})
    assert spec.find("GET /a").parameters == []
    for route in ("PUT /a", "GET /b"):
        with pytest.raises(Refused, match=cause):
            _ = spec.find(route).parameters
    assert reads == ["specs/a.json"]


def test_any_shape_is_read_or_refused():
    operation = {"operationId": "a", "parameters": [ID], "requestBody": {"$ref": "#/paths"}, "servers": [{}]}
    paths = {"/a": {"parameters": [dict(ID)], "post": operation}}
    junk = [None, True, 1, "", "a", [], [None], {}, {"$ref": 1}, {"$ref": "#"}, {"$ref": ""}, {"$ref": "b.json"}]
    chance, read = random.Random(1), 0
    for _ in range(500):
        holder = top = copy.deepcopy({"paths": paths, "components": {"securitySchemes": {"a": {}}}})
        while True:
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list) and chance.random() < 0.8):
                break
            holder = holder[key]
        holder[key] = chance.choice(junk)
        with suppress(Refused):
            found = spec_of(**top).find("a")
            _ = found.parameters, found.request_body, found.servers, found.security_scheme("a"), found.selector
            read += 1
    assert 0 < read < 500


def test_a_spec_may_be_larger_than_a_manifest(tmp_path):
    project = Project(tmp_path)
    project.write("specs/large.json", " " * (8 * 2**20 + 1))
    project.write("specs/huge.json", " " * (32 * 2**20 + 1))
    for command in (["init"], ["add", "."], ["commit", "-m", "Add specs"]):
        project.git(*command)
    with closing(Objects(tmp_path / ".git")) as objects:
        for source in (Directory(tmp_path), Commit(objects, "HEAD")):
            assert len(source.read("specs/large.json")) == 8 * 2**20 + 1
            with pytest.raises(InvalidInput, match="larger than 32 MiB"):
                source.read("specs/huge.json")
