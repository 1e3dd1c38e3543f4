import re

import pytest

from controller.sandbox.atoms.readings import ALL_READINGS, Readings


def test_a_tool_is_created_updated_duplicated_and_deleted(atoms):
    created = atoms.create()
    tool = created.json()["data"]
    assert created.status_code == 201
    assert re.fullmatch("tool_[a-z0-9]{24}", tool["toolId"]) and re.fullmatch("[a-f0-9]{24}", tool["_id"])

    atoms.now += 60
    updated = atoms.update(tool["toolId"], timeout=8000).json()["data"]
    assert (updated["createdAt"], updated["updatedAt"]) == ("2023-11-14T22:13:20.000Z", "2023-11-14T22:14:20.000Z")

    twin = atoms.http.post(f"/tool/{tool['toolId']}/duplicate").json()["data"]
    assert twin["definition"] == updated["definition"]
    assert atoms.http.delete(f"/tool/{tool['toolId']}").status_code == 200
    assert atoms.get("/tool") == [twin]
    assert atoms.http.delete(f"/tool/{tool['toolId']}").status_code == 400
    assert atoms.update(tool["toolId"]).status_code == 400


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"url": None}, "url"),
        ({"headers": {"A": None}}, "headers.A"),
        ({"name": "two words"}, "name"),
        ({"type": "end_call"}, "type"),
        ({"method": "get"}, "method"),
        ({"timeout": 999}, "timeout"),
        ({"timeoutMs": 60001}, "timeoutMs"),
        ({"requestBody": {}}, "requestBody"),
        ({"auth": {"type": "bearer"}}, "auth.token"),
        ({"auth": {"type": []}}, "auth.type"),
        ({"llmParameters": [{"name": "a", "description": "A.", "type": "enum"}]}, "llmParameters.0.values"),
    ],
)
def test_a_bad_definition_is_refused_by_field(atoms, fields, path):
    answer = atoms.create(**fields)
    assert answer.status_code == 400
    assert answer.json()["errors"][0].startswith(f"definition.{path}:")
    assert atoms.console.tools() == []


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b'{"definition": 1}', pytest.param(b"[" * 100_000, id="deep")]
)
def test_a_body_that_is_no_definition_is_refused(atoms, body):
    assert atoms.http.post("/tool", content=body).status_code == 400


def test_errors_echo_the_request_only_when_asked(atoms):
    assert "hunter2" not in atoms.create(timeout=1, headers={"A": "hunter2"}).text
    atoms.platform.echo_requests = True
    assert "hunter2" in atoms.create(timeout=1, headers={"A": "hunter2"}).text


def test_the_key_is_checked(atoms):
    assert atoms.get("/user")["organizationId"] == atoms.platform.organization_id
    assert atoms.http.get("/tool", headers={"Authorization": "Bearer "}).status_code == 401
    atoms.platform.api_key = "another"
    assert atoms.http.get("/tool").status_code == 401


HOLDERS = {
    "head": lambda console, tool: console.add_agent("A", tool_refs=[tool["toolId"]]),
    "archived": lambda console, tool: console.add_agent("A", tool_refs=[tool["toolId"]], archived=True),
    "hidden": lambda console, tool: console.add_agent("A", tool_refs=[tool["toolId"]], hidden=True),
    "branch": lambda console, tool: console.add_branch(console.add_agent("A"), "b", tool_refs=[tool["toolId"]]),
    "draft": lambda console, tool: console.edit_draft(console.add_agent("A"), tool_refs=[tool["toolId"]]),
    "playbook": lambda console, tool: console.add_agent("A", playbooks={"playbooks": [{"toolRefs": [tool["_id"]]}]}),
    "trigger": lambda console, _: console.add_agent(
        "A", playbooks={"verifications": [{"triggerToolRefs": ["lookup"]}]}
    ),
    "entity": lambda console, _: console.add_agent("A", playbooks={"entityListTool": "lookup"}),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_referenced_tool_cannot_be_deleted(atoms, holder):
    tool_id = atoms.new_tool()
    HOLDERS[holder](atoms.console, atoms.console.tool("lookup"))
    assert atoms.http.delete(f"/tool/{tool_id}").status_code == 400


def test_a_tool_is_free_once_the_detachment_is_published(atoms):
    tool_id = atoms.new_tool()
    agent = atoms.console.add_agent("A", tool_refs=[tool_id])
    atoms.write_draft(agent, toolRefs=[])
    assert atoms.http.delete(f"/tool/{tool_id}").status_code == 400
    atoms.publish(agent)
    assert atoms.http.delete(f"/tool/{tool_id}").status_code == 200


@pytest.mark.parametrize(
    ("patch", "url", "headers"),
    [("replace", None, {"B": "2"}), ("merge", "u", {"B": "2"}), ("deep", "u", {"A": "1", "B": "2"})],
)
def test_patch_readings(atoms, patch, url, headers):
    atoms.read_as(patch=patch)
    stored = atoms.update(atoms.new_tool(url="u", headers={"A": "1"}), headers={"B": "2"}).json()["data"]["definition"]
    assert (stored.get("url"), stored["headers"]) == (url, headers)


def test_header_readings(atoms):
    pairs = [{"key": "A", "value": "1"}]
    assert "headersArray" not in atoms.create(headers={"A": "1"}).json()["data"]["definition"]
    atoms.read_as(headers="filled")
    assert atoms.create(headers={"A": "1"}).json()["data"]["definition"]["headersArray"] == pairs
    assert atoms.create(headersArray=pairs).json()["data"]["definition"]["headers"] == {"A": "1"}


def test_default_readings(atoms):
    assert atoms.create().json()["data"]["definition"].keys() >= {"timeout", "timeoutMs", "schemaVersion"}
    atoms.read_as(adds_defaults=False)
    assert atoms.create().json()["data"]["definition"] == atoms.definition()


def test_empty_body_and_username_readings(atoms):
    auth = {"type": "basic", "username": "ada@example.com", "password": "PASSWORD"}
    assert (atoms.create(requestBody="").status_code, atoms.create(auth=auth).status_code) == (201, 201)
    atoms.read_as(empty_body="refused", basic_username="secret")
    assert (atoms.create(requestBody="").status_code, atoms.create(auth=auth).status_code) == (400, 400)


def test_a_paged_list_says_that_there_is_more(atoms):
    atoms.read_as(tool_list="paged")
    for _ in range(3):
        atoms.new_tool()
    body = atoms.http.get("/tool").json()
    assert (len(body["data"]), body["hasMore"], body["total"]) == (2, True, 3)


def test_a_lagging_list_shows_the_past(atoms):
    def listed():
        return sorted(tool["definition"]["name"] for tool in atoms.get("/tool"))

    atoms.read_as(tool_list="lagging")
    renamed, deleted = (atoms.console.add_tool(atoms.definition(name=name)) for name in ("before", "deleted"))
    atoms.new_tool(name="created")
    atoms.update(renamed, name="after")
    atoms.http.delete(f"/tool/{deleted}")
    assert listed() == ["before", "deleted"]
    atoms.now += atoms.platform.list_lag
    assert listed() == ["after", "created"]


def test_the_vault_never_returns_a_value(atoms):
    def create(name="TOKEN"):
        return atoms.http.post("/secret", json={"name": name, "value": "hunter2"})

    created = create()
    assert created.status_code == 201
    assert "hunter2" not in created.text + atoms.http.get("/secret").text
    assert atoms.console.secrets() == {"TOKEN": "hunter2"}
    assert (create().status_code, create("not-a-name").status_code) == (400, 400)
    assert atoms.http.delete(f"/secret/{created.json()['data']['_id']}").status_code == 200
    assert create().status_code == 201
    atoms.read_as(repeated_secret="allowed")
    assert create().status_code == 201


def test_the_console_edits_by_hand_and_hands_out_copies(atoms):
    tool_id = atoms.new_tool(url="u", headersArray=[{"key": "A", "value": "1"}])
    atoms.console.edit_tool(tool_id, url=None, headers={"B": "2"})
    atoms.console.tool("lookup")["definition"].clear()
    [tool] = atoms.get("/tool")
    assert tool["definition"]["headers"] == {"B": "2"}
    assert not tool["definition"].keys() & {"url", "headersArray"}
    atoms.console.delete_tool(tool_id)
    with pytest.raises(LookupError):
        atoms.console.tool("lookup")


def test_the_table_of_readings_starts_with_the_defaults():
    assert vars(Readings()) == {name: values[0] for name, values in ALL_READINGS.items()}
    with pytest.raises(ValueError, match="patch"):
        Readings(patch="shallow")
