"""A file in tools.d that is for `toolsync import` gets one error."""

import json

import pytest
import yaml

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FILES = {
    "OpenAPI": {"openapi": "3.1.0", "info": {}, "paths": {}},
    "Swagger": {"swagger": "2.0", "paths": {}},
    "OpenAI": [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in "ab"],
    "Anthropic": {"name": "a", "input_schema": SCHEMA},
    "MCP": {"result": {"tools": [{"name": "a", "inputSchema": SCHEMA}]}},
    "Vapi": {"type": "apiRequest", "name": "a", "url": "https://a.example"},
    "Atoms agent export": {"name": "a", "workflowType": "single_prompt"},
}


@pytest.mark.parametrize(("suffix", "dump"), [("json", json.dumps), ("yaml", yaml.safe_dump)])
@pytest.mark.parametrize("title", FILES)
def test_one_error_names_the_format_and_the_command(project, title, suffix, dump):
    project.write(f"tools.d/x.{suffix}", dump(FILES[title]))
    error, summary = project.run("validate").err.splitlines()
    assert title in error
    assert "toolsync import" in error
    assert summary.startswith("1 error")


def test_a_spec_past_the_size_limit_is_named_too(project):
    project.write("tools.d/x.json", json.dumps({"info": " " * 9 * 2**20, "openapi": "3.0.0"}))
    assert "an OpenAPI spec" in project.run("validate").err


def test_a_faulty_manifest_keeps_its_own_error(project):
    project.declare({"type": "client_tool", "name": "a", "description": "A.", "parameters": SCHEMA})
    assert "unknown key 'parameters'" in project.run("validate").err
