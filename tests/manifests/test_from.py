import json

import jsonschema
import pytest
import yaml

from controller.importing import spec as specs
from controller.manifests import deriving
from controller.manifests.schemas import manifest_schema
from controller.model.errors import SourceChanged
from controller.reconcile.source import DirectorySource, Selection
from tests.support.world import agent

TOOL = "name: cancel\nfrom: {openapi: ../specs/shop.json, operation: cancelOrder}\n"
PATH = "tools.d/cancel.yaml"


def shop(parameter="id", **fields):
    inputs = [
        {"name": parameter, "in": "path", "required": True, "schema": {"type": "string"}},
        {"name": "api_key", "in": "query", "schema": {"type": "string"}},
    ]
    operation = {"operationId": "cancelOrder", "summary": "Cancels ${x}.", "parameters": inputs, **fields}
    paths = {f"/orders/{{{parameter}}}": {"delete": operation}}
    return json.dumps({"openapi": "3.0.3", "servers": [{"url": "https://shop.example.com"}], "paths": paths})


def declare(project, text=TOOL, **fields):
    project.write("specs/shop.json", shop(**fields))
    project.write(PATH, text)


def test_a_variable_in_a_spec_stays_literal(world):
    declare(world)
    world.apply()
    assert world.definition("cancel")["description"] == "Cancels ${x}."


def test_from_merges_through_a_template_in_another_folder_and_own_keys_win(world):
    declare(world, "name: cancel\nextends: shop\ndescription: Ours.\nfrom: {operation: cancelOrder}\n")
    world.write(
        "tools.d/a/b.yaml", "kind: Template\nname: shop\nfrom:\n  openapi: ../../specs/shop.json\n  server: ${api}"
    )
    world.apply("--var", "api=https://other.example.com")
    assert world.definition("cancel")["url"] == "https://other.example.com/orders/{{id}}"
    assert world.definition("cancel")["description"] == "Ours."


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{openapi: ../specs/none.json, operation: a}", "there is no file specs/none.json"),
        ("{openapi: ../../shop.json, operation: a}", "outside the project"),
        ("{openapi: 'https://shop.example.com/a.json', operation: a}", "fetches nothing"),
        ("{openapi: ../specs/shop.json, operation: gone}", "gone"),
        ("{openapi: ../specs/shop.json}", "operation"),
        ("{openapi: '${unset}', operation: a}", "not defined"),
        ("{openapi: ../specs/shop.json, operation: cancelOrder}\ntype: client_tool", "only a tool of type api_call"),
        ("text", "from"),
    ],
)
def test_a_refusal_is_an_error_at_from(project, source, cause):
    declare(project, f"name: cancel\nfrom: {source}\n")
    text = project.run("validate").text
    assert f"{PATH}:2" in text
    assert cause in text


def test_a_warning_can_be_accepted(world):
    declare(world, deprecated=True)
    assert "deprecated-operation" in world.run("validate").text
    world.write(PATH, TOOL + "accept: [deprecated-operation]\n")
    assert "deprecated-operation" not in world.run("validate").text


def test_a_fixed_credential_from_a_variable_is_not_literal(project):
    declare(project, TOOL.replace("}", ", fixed: {api_key: '${key}'}}"))
    result = project.run("validate", "--var", "key=k3J9x8Qw7Zp2Lm5Nv6Bt")
    assert result.status == 0
    assert "literal-credential" not in result.text


def test_a_spec_edit_comes_from_git_and_each_version_is_parsed_once(world, monkeypatch):
    declare(world)
    world.commit()
    world.apply()
    world.write(PATH, TOOL + "# A comment.\n")
    world.commit()
    world.write("specs/shop.json", shop("number"))
    world.commit()
    parses, real = [], specs.Spec
    monkeypatch.setattr(deriving, "_kept", {})
    monkeypatch.setattr(specs, "Spec", lambda path, read: parses.append(path) or real(path, read))
    assert world.plan().action("cancel")["origin"] == "git"
    assert len(parses) == 2


def test_a_spec_may_be_larger_than_a_manifest(project):
    declare(project, **{"x-padding": "x" * 9 * 2**20})
    assert project.run("validate").status == 0


def test_pull_leaves_a_derived_tool_that_is_in_sync(world):
    declare(world)
    world.apply()
    world.run("pull")
    assert (world.root / PATH).read_text() == TOOL


def test_pull_writes_only_the_difference_into_the_manifest(world):
    declare(world, TOOL + "description: Changed.\n")
    world.apply()
    world.write(PATH, TOOL)
    world.run("pull")
    assert yaml.safe_load((world.root / PATH).read_text()) == yaml.safe_load(TOOL) | {"description": "Changed."}
    assert (world.root / "specs/shop.json").read_text() == shop()


def test_pull_does_not_replace_a_server_that_is_a_variable(world):
    text = TOOL.replace("}", ", server: '${api}'}")
    declare(world, text)
    world.apply("--var", "api=https://a.example.com")
    result = world.run("pull", "--var", "api=https://b.example.com")
    assert "variable" in result.text
    assert (world.root / PATH).read_text() == text


def test_a_lost_operation_prunes_nothing(world):
    world.configure(prune=["*"])
    declare(world)
    world.apply()
    world.write("specs/shop.json", shop(operationId="other"))
    assert world.run("apply", "--yes").status == 1
    assert list(world.tool_names()) == ["cancel"]


def test_a_spec_edit_warns_of_what_it_breaks(world):
    declare(world)
    world.console.add_agent("Support")
    world.declare(agent("Support", "cancel"))
    world.apply()
    world.write("specs/shop.json", shop("number"))
    assert "parameter-removed" in world.plan().warning_codes
    assert "Support" in world.run("plan").text


def test_a_derived_tool_is_applied_and_pulled_on_elevenlabs(elevenlabs):
    declare(elevenlabs, TOOL + "description: Changed.\n")
    elevenlabs.apply()
    assert elevenlabs.definition("cancel")["api_schema"]["url"] == "https://shop.example.com/orders/{id}"
    elevenlabs.write(PATH, TOOL)
    elevenlabs.run("pull")
    assert yaml.safe_load((elevenlabs.root / PATH).read_text()) == yaml.safe_load(TOOL) | {"description": "Changed."}


def test_a_derived_tool_is_skipped_on_kore(kore):
    declare(kore)
    kore.add_sandbox("atoms")
    assert kore.run("apply", "--yes").status == 0
    assert not kore.tool_names()


def test_a_source_follows_its_spec(project):
    declare(project)
    source = DirectorySource(project.root, Selection(None, {}))
    snapshot = source.read()
    assert source.depends_on(project.root.resolve() / "specs/shop.json")
    project.write("specs/shop.json", shop("number"))
    with pytest.raises(SourceChanged):
        source.confirm(snapshot)


def test_restore_edits_the_manifest(world):
    declare(world, summary="Old.")
    world.apply()
    world.write("specs/shop.json", shop())
    world.apply()
    world.run("restore", "cancel")
    assert yaml.safe_load((world.root / PATH).read_text()) == yaml.safe_load(TOOL) | {"description": "Old."}


def test_the_editor_schema_knows_from():
    is_valid = jsonschema.Draft202012Validator(manifest_schema()).is_valid
    assert is_valid(yaml.safe_load(TOOL))
    assert is_valid({"name": "a", "extends": "shop", "from": {"operation": "a"}})
    assert not is_valid({"name": "a", "from": {"operation": "a"}})
    assert not is_valid(yaml.safe_load(TOOL.replace("}", ", input: [a]}")))


def test_pull_does_not_replace_a_variable_that_was_encoded(world):
    text = TOOL.replace("}", ", fixed: {id: '${order}'}}")
    declare(world, text)
    world.apply("--var", "order=a b")
    world.run("pull", "--var", "order=c d")
    assert (world.root / PATH).read_text() == text


def test_pull_keeps_one_environments_server_in_its_override(world):
    declare(world)
    world.apply()
    world.write(PATH, TOOL + "overrides:\n  production:\n    from: {server: 'https://b.example.com'}\n")
    world.run("pull")
    pulled = yaml.safe_load((world.root / PATH).read_text())
    assert pulled["overrides"]["production"]["url"] == "https://shop.example.com/orders/{{id}}"
