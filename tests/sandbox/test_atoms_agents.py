import pytest

END_CALL = {"type": "end_call", "name": "end_call", "description": "Hang up."}


@pytest.fixture
def agent(atoms):
    return atoms.console.add_agent("Support", prompt="Help.", tool_refs=["one"], inline_tools=[END_CALL])


def test_agents_are_paged_searched_and_filtered(atoms):
    def names(**query):
        return [row["name"] for row in atoms.get("/agent", sortOrder="asc", **query)["agents"]]

    for number in range(12):
        atoms.console.add_agent(f"Agent {number}")
    atoms.console.add_agent("Old", archived=True)
    hidden = atoms.console.add_agent("Hidden", hidden=True)
    assert (len(names()), atoms.get("/agent")["total"]) == (10, 12)
    assert names(page=3, offset=5) == ["Agent 10", "Agent 11"]
    assert names(search="ENT 1") == ["Agent 1", "Agent 10", "Agent 11"]
    assert names(archived="true") == ["Old"]
    assert atoms.http.get(f"/agent/{hidden}").status_code == 400
    assert atoms.http.get("/agent?page=x").status_code == 400
    atoms.read_as(agent_page_cap=2)
    assert names(page=2, offset=50) == ["Agent 2", "Agent 3"]


def test_an_unmigrated_agent_has_no_branch(atoms):
    assert atoms.get(f"/agent/{atoms.console.add_agent('Old', migrated=False)}/branches") == {"branches": []}


def test_publishing_ships_everyones_edits(atoms, agent):
    atoms.console.edit_draft(agent, prompt="Unfinished")
    assert atoms.write_draft(agent, toolRefs=["two"]).json()["data"]["draftRevision"] == 2
    assert atoms.console.live(agent).tool_refs == ["one"]

    user = atoms.get("/user")
    mine, theirs = atoms.get(atoms.branch_path(agent) + "/draft")["editHistory"]
    assert (mine["editorName"], mine["revision"]["createdBy"]) == ("{firstName} {lastName}".format(**user), user["_id"])
    assert (theirs["editorName"], theirs["changedSections"]) == ("Teammate", ["workflow_prompt"])
    assert theirs["revision"]["createdBy"] != user["_id"]

    assert atoms.publish(agent, "x" * 201).status_code == 400
    assert atoms.publish(agent).json()["data"]["state"] == "committed"
    live = atoms.console.live(agent)
    assert (live.prompt, live.tool_refs, live.inline_tools) == ("Unfinished", ["two"], [END_CALL])
    assert [revision.label for revision in atoms.console.revisions(agent)] == [None, "release"]
    assert atoms.publish(agent).status_code == 404


def test_an_expected_revision_guards_only_the_same_field(atoms, agent):
    assert atoms.write_draft(agent, expected=1, toolRefs=[]).json()["errors"] == ["base_revision_unavailable"]
    atoms.write_draft(agent, toolRefs=["two"])
    atoms.console.edit_draft(agent, prompt="New")
    assert atoms.write_draft(agent, expected=1, toolRefs=["three"]).status_code == 200
    conflict = atoms.write_draft(agent, expected=1, toolRefs=["four"])
    assert (conflict.status_code, conflict.json()["errors"]) == (409, ["workflow_tools.toolRefs"])


def test_a_slow_scan_ends_by_the_clock(atoms, agent):
    atoms.platform.scan_seconds = 5
    atoms.write_draft(agent, toolRefs=[])
    answer = atoms.publish(agent)
    assert (answer.status_code, answer.json()["data"]) == (202, {"state": "scanning"})
    assert atoms.publish(agent).json()["errors"] == ["publish_in_progress"]
    [scanning] = atoms.get(atoms.branch_path(agent) + "/revisions", limit=1)["revisions"]
    assert scanning["pendingPublish"]["state"] == "active"
    assert atoms.live_branch(agent)["headRevisionId"] != scanning["_id"]
    atoms.now += 5
    assert atoms.console.draft(agent) is None
    assert atoms.live_branch(agent)["headRevisionId"] == scanning["_id"]


@pytest.mark.parametrize("interruption", ["cancel", "discard", "edit"])
def test_an_interrupted_scan_commits_nothing(atoms, agent, interruption):
    atoms.platform.scan_seconds = 5
    atoms.write_draft(agent, toolRefs=[])
    atoms.publish(agent)
    draft = atoms.branch_path(agent) + "/draft"
    if interruption == "cancel":
        assert atoms.http.post(draft + "/publish/cancel").json()["data"] == {"cancelled": True}
    elif interruption == "discard":
        assert atoms.http.delete(draft).status_code == 200
    else:
        atoms.console.edit_draft(agent, prompt="New")
    atoms.now += 5
    assert atoms.console.live(agent).tool_refs == ["one"]


def test_a_failed_scan_holds_the_draft_until_it_is_edited(atoms, agent):
    atoms.platform.scan_failure = "Unsafe prompt"
    atoms.write_draft(agent, toolRefs=[])
    assert atoms.publish(agent).status_code == 202
    check = atoms.get(atoms.branch_path(agent) + "/draft")["latest"]["securityCheck"]
    assert (check["status"], check["reason"]) == ("failed", "Unsafe prompt")
    atoms.platform.scan_failure = None
    assert atoms.publish(agent).status_code == 409
    atoms.write_draft(agent, toolRefs=[])
    assert atoms.publish(agent).status_code == 200


def test_another_branch_goes_live(atoms, agent):
    branch = atoms.console.add_branch(agent, "next", tool_refs=["two"])
    assert atoms.http.post(f"/agent/{agent}/branches/{branch}/live").json()["data"]["isLive"]
    assert atoms.console.live(agent).tool_refs == ["two"]


def test_playbooks_are_written_and_read_back(atoms):
    agent = atoms.console.add_agent("Bank", workflow_type="multi_agents", playbooks={"globalToolRefs": []})
    path = atoms.branch_path(agent)
    atoms.http.put(path + "/draft", json={"playbooks": {"globalToolRefs": ["one"]}})
    head = atoms.publish(agent).json()["data"]["revision"]["_id"]
    resolved = atoms.get(f"{path}/revisions/{head}")["resolvedConfig"]
    assert resolved["playbooks"] == {"playbooks": {"globalToolRefs": ["one"]}}


def test_a_freeze_stops_only_agent_writes(atoms, agent):
    atoms.platform.freeze = True
    answer = atoms.write_draft(agent, toolRefs=[])
    assert (answer.status_code, answer.json()["error_type"]) == (423, "config_freeze_active")
    assert atoms.create().status_code == 201


def test_the_old_versioning_writes_are_refused(atoms, agent):
    assert atoms.http.post(f"/agent/{agent}/drafts").status_code == 409


def test_draft_write_readings(atoms, agent):
    assert atoms.write_draft(agent, toolRefs=None).status_code == 400
    atoms.read_as(draft_without_tools="empties", draft_without_prompt="refused")
    assert atoms.write_draft(agent, toolRefs=[]).status_code == 400
    assert atoms.write_draft(agent, toolRefs=[], prompt="Help.").status_code == 200
    assert atoms.console.draft(agent).inline_tools == []


@pytest.mark.parametrize(
    ("references", "in_draft", "in_head"),
    [("resolved", True, True), ("hidden_in_draft", False, True), ("hidden", False, False)],
)
def test_reference_readings(atoms, agent, references, in_draft, in_head):
    def shown(revision):
        resolved = atoms.get(f"{atoms.branch_path(agent)}/revisions/{revision['_id']}")["resolvedConfig"]
        return "toolRefs" in resolved["workflow_tools"]

    atoms.read_as(references=references)
    assert shown(atoms.write_draft(agent, toolRefs=["two"]).json()["data"]) == in_draft
    assert bool(atoms.draft_diff(agent)) == in_draft
    assert shown(atoms.publish(agent).json()["data"]["revision"]) == in_head
    assert atoms.console.live(agent).tool_refs == ["two"]


@pytest.mark.parametrize(
    ("list_diff", "change"),
    [
        ("whole", {"path": "toolRefs", "oldValue": ["one"], "newValue": ["one", "two"]}),
        ("per_index", {"path": "toolRefs.1", "oldValue": None, "newValue": "two"}),
    ],
)
def test_list_diff_readings(atoms, agent, list_diff, change):
    atoms.read_as(list_diff=list_diff)
    atoms.write_draft(agent, toolRefs=["one", "two"])
    assert atoms.draft_diff(agent) == [{"section": "workflow_tools", "changes": [change]}]


def test_active_version_readings(atoms, agent):
    first = atoms.live_branch(agent)["headRevisionId"]
    atoms.console.edit_draft(agent, prompt="New")
    atoms.console.publish(agent)
    assert atoms.get(f"/agent/{agent}")["activeVersionId"] == atoms.live_branch(agent)["headRevisionId"] != first
    atoms.read_as(active_version="lags")
    assert atoms.get(f"/agent/{agent}")["activeVersionId"] == first
