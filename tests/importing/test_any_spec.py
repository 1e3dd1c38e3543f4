"""Any spec, however untidy, gives each operation a valid manifest or a reason, and never a traceback."""

import json
import random

import pytest

from tests.support.seeds import seeds

NAMES = ["id", "id", "a.b", "a_b", "page[size]", "body", "call_id", "1st", "é", "a b", "X-Key", "${x}", "{{y}}", "$ref"]
WORDS = ["Plain.", "", " ", "${x}", "{{y}}", 'a "b"\\', "line\nbreak", "é😀", "long " * 300]
JUNK = [None, True, 0, 1.5, "", "text", [], [None], [[]], ["a", 1], {}, {"a": None}, {"$ref": 1}, {"$ref": "#"}]
REFS = [f"#/components/schemas/{name}" for name in "AABBC"] + [
    "#/absent",
    "absent.yaml#/A",
    "../out.yaml",
    "#/info/title",
]
MEDIA = ["application/json"] * 4 + ["application/a+json", "application/x-www-form-urlencoded", "text/xml", "*/*"]
SCHEMES = {
    "bearer": {"type": "http", "scheme": "Bearer"},
    "basic": {"type": "basic"},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
}


class Generator(random.Random):
    def some(self, values, most=3):
        return self.sample(values, self.randint(0, most))

    def schema(self, depth=0):
        shape = self.choice(["scalar"] * 4 + ["ref"] + (["object"] * 3 + ["array", "union"] if depth < 3 else []))
        if shape == "ref":
            return {"$ref": self.choice(REFS)}
        if shape == "array":
            return {"type": "array", "items": self.schema(depth + 1)}
        if shape == "union":
            return {self.choice(["allOf", "oneOf", "anyOf"]): [self.schema(depth + 1), self.schema(depth + 1)]}
        if shape == "object":
            properties = {name: self.schema(depth + 1) for name in self.some(NAMES)}
            return {"properties": properties, "required": [name for name in properties if self.random() < 0.7]}
        extras = [
            ("enum", self.some([*WORDS, 1, True, None])),
            ("const", self.choice(WORDS + JUNK)),
            ("default", self.choice(WORDS + JUNK)),
            ("description", self.choice(WORDS)),
            ("format", self.choice(["date", "binary"])),
            ("readOnly", True),
        ]
        kind = self.choice(["string", "string", "integer", "number", "boolean", "null", ["string", "null"]])
        return {"type": kind, **dict(self.some(extras, 2))}

    def parameter(self, swagger):
        place = self.choice(["query"] * 4 + ["header", "header", "path", "formData" if swagger else "cookie"])
        schema = self.schema(self.choice([2, 3, 3]))
        shape = schema if swagger else {"schema": schema}
        return {**shape, "name": self.choice(NAMES), "in": place, "required": self.random() < 0.6}

    def operation(self, swagger):
        parameters = [self.parameter(swagger) for _ in range(self.randint(0, 2))]
        operation = {"operationId": self.choice(NAMES + WORDS), "summary": self.choice(WORDS), "parameters": parameters}
        if self.random() < 0.6:
            if swagger:
                parameters.append({"name": "body", "in": "body", "schema": self.schema()})
            else:
                operation["requestBody"] = {"content": {self.choice(MEDIA): {"schema": self.schema()}}}
        if self.random() < 0.3:
            operation["security"] = [{name: [] for name in self.some([*SCHEMES, "absent"], 2)}]
        return operation

    def spoil(self, value):
        """The value, with a few of its parts replaced by something of another shape."""
        if self.random() < 0.02:
            return self.choice(JUNK)
        if isinstance(value, dict):
            return {key: self.spoil(each) for key, each in value.items()}
        return [self.spoil(each) for each in value] if isinstance(value, list) else value

    def spec(self):
        swagger = self.random() < 0.3
        paths = {}
        for number in range(15):
            method = self.choice(["get", "post", "post", "put", "patch", "delete", "head"])
            ending = self.choice(["", "", "/{id}", "/{a.b}.json", "/a b", "#part", "?a=1"])
            shared = [{"name": "id", "in": "path", "required": True}] if "{id}" in ending else []
            paths[f"/p{number}{ending}"] = self.spoil({"parameters": shared, method: self.operation(swagger)})
        schemas = self.spoil({name: self.schema() for name in "ABC"})
        schemes = self.spoil(SCHEMES)
        if swagger:
            head = {"swagger": "2.0", "host": "shop.example", "schemes": ["https"], "securityDefinitions": schemes}
        else:
            head = {"openapi": self.choice(["3.0.3", "3.1.0"]), "servers": [{"url": "https://shop.example"}]}
        components = {"schemas": schemas, "securitySchemes": schemes}
        return {**head, "info": {"title": "Shop"}, "paths": paths, "components": components}


@pytest.mark.parametrize("seed", seeds(16))
def test_each_operation_gives_a_valid_manifest_or_a_reason(project, seed):
    file = project.write("spec.json", json.dumps(Generator(seed).spec()))
    listed = project.run("import", file, "--list", "--format", "json").json["operations"]
    importable = {each["name"] for each in listed if each["importable"]}
    assert importable
    assert all(each["reason"] for each in listed if not each["importable"])

    imported = project.run("import", file, "--format", "json", *(["--copy"] if seed % 2 else []))
    assert imported.status == 0, imported.text
    assert {each.stem for each in (project.root / "tools.d").iterdir()} == importable
    # A constant that looks like a credential is copied as a variable.
    variables = [f"--var={name}=a" for each in imported.json["operations"] for name in each["variables"]]
    validated = project.run("validate", *variables)
    assert validated.status == 0, validated.text


def test_an_empty_constant_whose_name_has_a_space_is_refused(project):
    parameter = {"name": "a b", "in": "query", "required": True, "schema": {"const": ""}}
    paths = {"/a": {"get": {"parameters": [parameter]}}}
    spec = {"openapi": "3.1.0", "servers": [{"url": "https://shop.example"}], "paths": paths}
    result = project.run("import", project.write("spec.json", json.dumps(spec)))
    assert result.status == 1
    assert "'a b' is always empty" in result.text
