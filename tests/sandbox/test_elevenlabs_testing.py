import json

import pytest

from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.elevenlabs.testing import MOST_INVOCATIONS, RULE
from controller.sandbox.elevenlabs.workspace import KEY_USER
from tests.sandbox.test_elevenlabs import Api
from tests.support.world import client_config


def with_prompt(**settings):
    return {"conversation_config": {"agent": {"prompt": settings}}}


def calls(tool_id, kind="client", **more):
    return {"type": "tool", "tool_call_parameters": {"referenced_tool": {"id": tool_id, "type": kind}, **more}}


class Suite(Api):
    """A workspace with one agent, and a test that it passes."""

    def __init__(self, **readings):
        super().__init__(**readings)
        self.agent_id = self.console.add_agent("Support", prompt="Ask for the order number.")
        self.test_id = self.console.add_test({"name": "asks", "success_condition": 'Asks for the "order number".'})

    def start(self, test_id=None, **body):
        tests = [{"test_id": test_id or self.test_id}]
        return self.post(f"/agents/{self.agent_id}/run-tests", json={"tests": tests, **body})

    def poll(self, started):
        return self.get(f"/test-invocations/{started.json()['id']}").json()

    def statuses(self, started):
        return [each["status"] for each in self.poll(started)["test_runs"]]


def test_a_put_replaces_a_test_and_a_delete_leaves_it_attached():
    api = Suite()
    api.console.attach_test(api.agent_id, api.test_id)
    api.console.add_test({"type": "folder", "name": "asks"})
    api.post("/agent-testing/create", json={"type": "tool", "name": "asks"})
    api.put(f"/agent-testing/{api.test_id}", json={"type": "llm", "name": "renamed"})
    assert api.get(f"/agent-testing/{api.test_id}").json()["success_condition"] == ""
    rows = [(each["id"][:5], each["name"]) for each in api.get("/agent-testing").json()["tests"]]
    assert rows == [("test_", "asks"), ("tfld_", "asks"), ("test_", "renamed")]
    api.delete(f"/agent-testing/{api.test_id}")
    assert api.get(f"/agent-testing/{api.test_id}").status_code == api.start().status_code == 404
    testing = {"attached_tests": [{"test_id": api.test_id, "workflow_node_id": None}]}
    written = api.patch(f"/agents/{api.agent_id}", json={"platform_settings": {"testing": testing}})
    assert written.json()["platform_settings"]["testing"] == testing


@pytest.mark.parametrize(
    ("body", "where"),
    [
        ({"name": None}, ["name"]),
        ({"type": "folder"}, ["type"]),
        ({"chat_history": [{"role": "user"}]}, ["chat_history", 0, "time_in_call_secs"]),
        ({"type": "simulation", "tool_mock_overrides": {"a": [{}]}}, ["tool_mock_overrides", "a", 0, "mock_result"]),
    ],
)
def test_a_bad_test_is_refused(body, where):
    answer = Api().post("/agent-testing/create", json={"name": "a", **body})
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (422, ["body", *where])


@pytest.mark.parametrize(("reading", "status"), [("checked", 404), ("unchecked", 200)])
def test_a_test_that_names_no_tool(reading, status):
    mocks = [{"tool_mock_config": {"mocked_tool_ids": ["gone"]}}, {"tool_mock_overrides": {"gone": []}}]
    for body in (calls("gone"), *({"type": "simulation", **each} for each in mocks)):
        answer = Api(tools_of_tests=reading).post("/agent-testing/create", json={"name": "a", **body})
        assert answer.status_code == status


def test_the_rule_judges_the_branch_with_the_override_and_says_what_it_is():
    api = Suite()
    tool_id, branch_id = api.console.add_tool(client_config("bell")), api.console.add_branch(api.agent_id, "live")
    api.console.edit_agent(api.agent_id, with_prompt(prompt="Help.", tool_ids=[tool_id]), branch=branch_id)
    api.console.split(api.agent_id, {"live": 100})
    simulation = {"type": "simulation", "success_conditions": ["Is kind.", 'Says "Ask" and "number".']}
    bodies = [simulation, calls(tool_id), calls(tool_id, verify_absence=True), calls("end_call", "system")]
    tests = [{"test_id": each} for each in (api.test_id, *(api.console.add_test({"name": "t", **b}) for b in bodies))]

    def passes(**body):
        runs = api.poll(api.start(tests=tests, **body))["test_runs"]
        assert all(RULE in each["condition_result"]["rationale"]["summary"] for each in runs)
        return [each["status"] == "passed" for each in runs]

    assert passes() == [True, True, False, True, False]
    assert passes(branch_id=branch_id) == [False, False, True, False, False]
    override = with_prompt(prompt="The order number.", built_in_tools={"end_call": {"name": "end_call", "params": {}}})
    assert passes(branch_id=branch_id, agent_config_override=override) == [True, False, True, False, True]
    assert api.console.live(api.agent_id).prompt == "Help."


@pytest.mark.parametrize(
    ("verdict", "done", "cancelled_late"),
    [
        (None, ["passed"], ["passed"]),
        ("failed", ["failed"], ["failed"]),
        ("cancelled", ["cancelled"], ["cancelled"]),
        ("pending", ["pending"], ["cancelled"]),
        ("missing", [], []),
    ],
)
def test_a_run_takes_its_time_and_only_a_pending_one_is_cancelled(verdict, done, cancelled_late):
    api = Suite()
    api.platform.run_seconds = 5
    api.console.set_verdict("asks", verdict)
    early, late = api.start(), api.start(repeat_count=2)
    assert api.statuses(late) == ["pending"] * 2 * len(done)
    api.post(f"/test-invocations/{early.json()['id']}/cancel")
    assert api.statuses(early) == ["cancelled"] * len(done)
    api.now = 5
    assert api.statuses(late) == done * 2
    api.post(f"/test-invocations/{late.json()['id']}/cancel")
    assert api.statuses(late) == cancelled_late * 2


@pytest.mark.parametrize("body", [{"repeat_count": 0}, {"repeat_count": 51}, {"tests": []}])
def test_a_bad_start_runs_nothing(body):
    api = Suite()
    assert (api.start(**body).status_code, api.console.invocations()) == (422, [])


def test_the_readings_of_a_run():
    def seen(**readings):
        api = Suite(**readings)
        api.console.save_draft(api.agent_id, user=KEY_USER, prompt="Help.")
        first, second = api.start(name="first"), api.start(name="second", agent_config_override=with_prompt())
        api.start(name="last")
        listed = api.get("/test-invocations", params={"agent_id": api.agent_id}).json()["results"]
        at_start = [each["status"] for each in first.json()["test_runs"]]
        return (
            at_start,
            api.poll(first)["ran_against_draft"],
            api.statuses(first),
            second.status_code,
            listed[0]["name"],
        )

    assert seen() == (["pending"], True, ["failed"], 200, "last")
    others = {"started_runs": "empty", "draft_in_runs": "ignored", "partial_override": "refused"}
    assert seen(**others, invocation_order="oldest_first") == ([], False, ["passed"], 422, "first")


def test_tests_and_the_newest_invocations_are_stored():
    api = Suite()
    api.console.set_verdict("asks", "failed", reason="Rude.", answer="No.")
    started = [api.start() for _ in range(MOST_INVOCATIONS + 1)]
    stored, other = json.loads(json.dumps(api.platform.dump())), Suite()
    other.platform.load(stored)
    assert other.console.tests() == api.console.tests()
    assert [each.id for each in other.console.invocations()] == [each.json()["id"] for each in started[1:]]
    (run,) = other.poll(started[-1])["test_runs"]
    assert (run["condition_result"]["rationale"]["messages"][0], run["agent_responses"][0]["message"]) == (
        "Rude.",
        "No.",
    )
    stored["invocations"][0]["test_ids"] = []
    with pytest.raises(ValueError, match="one name and one verdict"):
        other.platform.load(stored)


def test_create_sets_the_time_of_a_run():
    assert ElevenLabsPlatform.create({}, 3).run_seconds == 3
