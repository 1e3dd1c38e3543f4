"""The ways in which other converters of specs have failed, each tried through the real commands."""

import hashlib
import json
import select
import socket

import pytest
import yaml

TEXT = {"type": "string"}
SERVER = "https://api.shop.example"


def spec(paths, server=SERVER, **rest):
    servers = {"servers": [{"url": server}]} if server else {}
    return {"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}, **servers, "paths": paths, **rest}


def operation(*parameters, body=None, media="application/json", name="call", **rest):
    content = {"requestBody": {"content": {media: {"schema": body}}}} if body else {}
    return {"operationId": name, "parameters": list(parameters), **content, **rest}


def parameter(name, place, required=True):
    return {"name": name, "in": place, "required": required, "schema": TEXT}


def record(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def posting(body, **rest):
    return spec({"/a": {"post": operation(body=body)}}, **rest)


def bring(project, document, *arguments, path="shop.yaml"):
    text = document if isinstance(document, str) else json.dumps(document)
    return project.run("import", project.write(path, text), *arguments)


def choose(project, **choices):
    project.declare(
        {"name": "call", "from": {"openapi": "../shop.yaml", "operation": "call", **choices}}, path="tools.d/call.yaml"
    )


def request(project, tool="call", **arguments):
    """Arguments that are unknown or missing are errors, so this also checks what the model is asked."""
    result = project.run("test", tool, "--format", "json", "--input", json.dumps(arguments))
    assert result.status == 0, result.text
    return result.json["request"]


def body(project, **arguments):
    return json.loads(request(project, **arguments)["body"])


def written(project):
    return sorted(file.stem for file in (project.root / "tools.d").iterdir())


def refusal(project, document):
    """The reason why the only operation is not imported."""
    assert bring(project, document).status == 1
    assert written(project) == []
    (listed,) = bring(project, document, "--list", "--format", "json").json["operations"]
    assert listed["importable"] is False
    return listed["reason"]


def test_id_in_path_and_body_are_both_sent(project):
    bring(project, spec({"/a/{id}": {"put": operation(parameter("id", "path"), body=record("id", id=TEXT))}}))
    sent = request(project, id="1", body_id="2")
    assert sent["url"] == f"{SERVER}/a/1"
    assert json.loads(sent["body"]) == {"id": "2"}


def test_an_optional_query_input_is_not_sent_even_empty(project):
    bring(project, spec({"/a": {"get": operation(parameter("q", "query", required=False))}}))
    assert request(project)["url"] == f"{SERVER}/a"


def test_a_patch_of_optional_fields_sends_no_null(project):
    clearable = {**TEXT, "nullable": True}
    bring(project, spec({"/a": {"patch": operation(body=record(city=clearable, phone=clearable))}}))
    assert "null" not in (request(project)["body"] or "")
    assert "empty-body" in project.run("validate").text
    choose(project, inputs=["city"])
    assert body(project, city="Pune") == {"city": "Pune"}
    assert "empty-body" not in project.run("validate").text


def tree(*required):
    node = {"$ref": "#/components/schemas/Node"}
    return posting(node, components={"schemas": {"Node": record(*required, label=TEXT, parent=node)}})


def test_a_recursive_schema_imports(project):
    bring(project, tree("label"))
    assert body(project, label="a") == {"label": "a"}


def test_a_required_cycle_is_refused(project):
    assert "parent" in refusal(project, tree("label", "parent"))


def test_a_string_body_is_sent_as_json(project):
    bring(project, posting(TEXT))
    assert request(project, body='a "b"')["body"] == r'"a \"b\""'


def test_an_array_body_is_refused(project):
    assert "array" in refusal(project, posting({"type": "array", "items": TEXT}))


def test_a_free_form_body_is_refused_until_fixed(project):
    assert "fixed" in refusal(project, posting({"type": "object", "additionalProperties": True}))
    choose(project, fixed={"body": {"a": [1, None]}})
    assert body(project) == {"a": [1, None]}


def test_a_form_body(project):
    form = "application/x-www-form-urlencoded"
    bring(project, spec({"/a": {"post": operation(body=record("To", "From", To=TEXT, From=TEXT), media=form)}}))
    assert "To={{To}}&From={{From}}" in project.run("show", "call").out
    sent = request(project, To="+1", From="a&b")
    assert sent["body"] == "To=%2B1&From=a%26b"
    assert sent["headers"]["Content-Type"] == form


def test_path_level_parameters_and_all_of_are_merged(project):
    merged = {"allOf": [record("a", a=TEXT), record(b={"type": "integer"}), {"required": ["b"]}]}
    bring(project, spec({"/a/{id}": {"parameters": [parameter("id", "path")], "post": operation(body=merged)}}))
    assert written(project) == ["call"]
    assert body(project, id="1", a="x", b=2) == {"a": "x", "b": 2}


def test_a_required_read_only_field_is_not_asked_or_sent(project):
    bring(project, posting(record("id", "a", id={**TEXT, "readOnly": True}, a=TEXT)))
    assert body(project, a="x") == {"a": "x"}


def test_a_name_of_65_characters_ends_in_its_hash(project):
    name = "a" * 65
    bring(project, spec({"/a": {"get": operation(name=name)}}))
    assert written(project) == [f"{name[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"]


def test_without_an_operation_id_the_name_is_the_method_and_path(project):
    bring(project, spec({"/a/{id}": {"get": {"parameters": [parameter("id", "path")]}}}))
    assert request(project, "get_a_id", id="1")["url"] == f"{SERVER}/a/1"


def test_a_query_key_with_brackets_is_sent_as_written(project):
    bring(project, spec({"/a": {"get": operation(parameter("page[size]", "query"))}}))
    assert request(project, page_size_="5")["url"] in (f"{SERVER}/a?page[size]=5", f"{SERVER}/a?page%5Bsize%5D=5")


def test_a_spec_without_servers_is_refused(project):
    assert "server" in refusal(project, spec({"/a": {"get": operation()}}, server=None))


@pytest.mark.parametrize("flags", [(), ("--copy",)])
def test_dates_switches_and_status_codes_in_yaml_are_text(project, flags):
    text = f"""
openapi: 3.0.3
info: {{title: Shop, version: 2024-01-01}}
servers: [{{url: "{SERVER}"}}]
paths:
  /a:
    post:
      operationId: call
      requestBody:
        content:
          application/json:
            schema:
              required: [on, "200", day]
              properties:
                on: {{type: string, enum: [on, off]}}
                200: {{type: string, enum: [no]}}
                day: {{enum: [2024-01-01, 2025-01-01]}}
      responses:
        200: {{description: Done}}
"""
    bring(project, text, *flags)
    assert body(project, on="off", day="2024-01-01") == {"on": "off", "200": "no", "day": "2024-01-01"}


@pytest.mark.parametrize("flags", [(), ("--copy",)])
def test_a_dollar_variable_in_a_spec_is_literal(project, flags):
    bring(project, posting(record("a", a={"const": "${x}"})), *flags)
    assert body(project) == {"a": "${x}"}


def test_a_dollar_variable_in_curl_is_literal(project):
    bring(project, f"curl {SERVER}/a --json '{json.dumps({'a': '${x}'})}'", "call", path="call.sh")
    assert "$${x}" in (project.root / "tools.d/call.yaml").read_text()
    assert body(project) == {"a": "${x}"}


def test_curl_with_data_and_no_method_posts(project):
    bring(project, f"curl {SERVER}/a --data-raw a=1", "call", path="call.sh")
    assert request(project)["method"] == "POST"


def test_each_host_has_its_own_secret(project):
    schemes = {"securitySchemes": {"bearerAuth": {"type": "http", "scheme": "bearer"}}}
    for name in ("shop", "bank"):
        paths = {"/a": {"get": operation(name=name, security=[{"bearerAuth": []}])}}
        result = bring(project, spec(paths, f"https://api.{name}.example", components=schemes), path=f"{name}.json")
        assert f"API_{name.upper()}_EXAMPLE_TOKEN" in result.text
    for name in ("shop", "bank"):
        assert f"API_{name.upper()}_EXAMPLE_TOKEN" in project.run("show", name).out


def test_a_remote_ref_costs_only_its_operation_and_is_not_fetched(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remote = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/a.json#/A"}
        result = bring(project, spec({"/a": {"get": operation(), "post": operation(body=remote, name="remote")}}))
        assert select.select([listener], [], [], 0)[0] == []
    assert result.status == 0
    assert "$ref" in result.text
    assert written(project) == ["call"]


def test_an_operation_that_the_spec_loses_is_an_error_and_is_not_pruned(world):
    world.configure(prune=True)
    kept = {"/b": {"get": operation(name="kept")}}
    bring(world, spec({"/a": {"get": operation()}, **kept}))
    assert world.apply().status == 0
    world.write("shop.yaml", yaml.safe_dump(spec(kept)))
    result = world.run("apply", "--yes")
    assert result.status == 1
    assert "tools.d/call.yaml" in result.text
    assert world.tool_names() == ["call", "kept"]


def test_import_says_that_a_username_may_be_sent_as_written(project):
    schemes = {"securitySchemes": {"login": {"type": "http", "scheme": "basic"}}}
    result = bring(project, spec({"/a": {"get": operation(security=[{"login": []}])}}, components=schemes))
    assert "API_SHOP_EXAMPLE_USERNAME (may be sent as written" in result.text
