from dataclasses import replace

import pytest

from controller.model.observed import Draft
from controller.model.plan import Attachment, ListEdit
from tests.planning.building import agent, changes, live, planned, remote, steps, tool


def test_the_order_of_references_does_not_matter():
    found = [remote("a"), remote("b"), live("id_b", "record_id_a")]
    assert steps(planned([tool("a"), tool("b"), agent("a", "b")], found)) == []


def test_references_become_the_manifest_plus_what_keep_matches():
    found = [remote("crm_x"), remote("other"), live("id_crm_x", "id_other", "dangling", "unseen")]
    create, rewrite = planned([tool(), agent("a", keep=("crm_*", "unseen"))], found).actions
    assert rewrite.edits == {"toolRefs": ListEdit((Attachment("a", None),), ("id_other", "dangling"))}
    assert rewrite.needs == (create.key,)


@pytest.mark.parametrize(("keep", "rewrites"), [("b", []), ("a", ["update id_Support"])])
def test_keep_goes_by_a_renamed_tools_new_name(keep, rewrites):
    result = planned([tool("b", renamed_from=("a",)), agent(keep=(keep,))], [remote(), live("id_a")])
    assert steps(result) == ["update id_a", *rewrites]


def test_only_the_named_playbook_is_rewritten():
    found = [remote(), live("x", lists={"playbooks.one": (), "playbooks.two": ("y",)}, workflow="multi_agents")]
    assert changes(planned([tool(), agent(lists={"playbooks.one": ("a",)})], found)) == [("playbooks.one", [], ["a"])]


def draft(*references, in_scope=True, own=False):
    return Draft({"toolRefs": references}, in_scope, own, editors=("Ada",))


@pytest.mark.parametrize(
    ("manifest", "found", "reason"),
    [
        (agent("a"), [live(name="Suport")], "did you mean 'Suport'"),
        (agent("a"), [live(archived=True)], "unarchive"),
        (agent("a", id="gone"), [live()], "the id gone"),
        (agent("a"), [live(id="one"), live(id="two")], "one, two"),
        (agent("a"), [live(unmanageable="it is a workflow_graph agent")], "workflow_graph"),
        (agent("a"), [replace(live(), head=None)], "no live revision"),
        (agent("nothing"), [live()], "no tool 'nothing'"),
        (agent(lists={"playbooks.x": ("a",)}), [live()], "no playbook 'x'"),
        (agent("a"), [live(draft=draft("other"))], "edits by Ada"),
        (agent("a"), [live(draft=draft("id_a", in_scope=False, own=True))], "unpublished edits"),
    ],
)
def test_an_agent_is_blocked_alone(manifest, found, reason):
    create, rewrite = planned([tool(), tool("b"), manifest], [remote(), *found]).actions
    assert (create.status, rewrite.status) == ("pending", "blocked")
    assert reason in rewrite.reason


@pytest.mark.parametrize("leftover", [draft("id_a"), draft("other", own=True)])
def test_a_leftover_draft_does_not_block(leftover):
    assert steps(planned([tool(), agent("a")], [remote(), live(draft=leftover)])) == ["update id_Support"]
