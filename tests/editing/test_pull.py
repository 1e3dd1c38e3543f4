import codecs
import json

import pytest
import yaml

from tests.support.world import agent, api_tool, client_tool, secret

MARK = "MARKED0credential"
HEAD = "type: api_call\nname: find\ndescription: Does find.\nmethod: GET\n"
URL = "url: https://api.example.com/find\n"


def files(world):
    return {path.name: path.read_bytes() for path in (world.root / "tools.d").iterdir() if path.is_file()}


def manifest(world, stem):
    return yaml.safe_load(files(world)[f"{stem}.yaml"])


def pull(world, *arguments):
    result = world.run("pull", *arguments)
    assert result.status == 0, result.text
    assert world.writes() == []
    assert world.run("validate").status == 0
    return result


def pull_to_empty_plan(world, *arguments):
    result = pull(world, *arguments)
    assert world.plan().actions == []
    return result


def test_an_account_becomes_readable_manifests(world):
    (world.root / "tools.d").rmdir()
    found = world.console.add_tool(api_tool("find", requestBody='{"a": "${b}"}', timeout=5000))
    ending = world.console.add_tool({"type": "end_call", "name": "end*"})
    world.console.add_agent("Support line", tool_refs=[found, ending, "tool_gone"])
    world.console.add_agent("Graph", workflow_type="workflow_graph")
    world.console.add_agent("Old", archived=True)
    result = pull_to_empty_plan(world)
    assert files(world) == {
        "find.yaml": f"{HEAD}{URL}requestBody:\n  a: $${{b}}\n".encode(),
        "agent-support-line.yaml": b"kind: Agent\nname: Support line\n"
        b"toolRefs: [find]\nkeep:\n  - end[*]\n  - tool_gone\n",
    }
    assert "created tool find in tools.d/find.yaml" in result.out
    assert result.out.endswith("Pulled from production: 2 manifests created, 0 updated, 2 skipped.\n")


def test_playbooks_are_pulled(world):
    found = world.console.add_tool(api_tool("find"))
    playbooks = {"playbooks": [{"id": "fraud", "name": "Fraud", "toolRefs": [found]}]}
    world.console.add_agent("Bank", workflow_type="multi_agents", playbooks=playbooks)
    pull_to_empty_plan(world)
    assert manifest(world, "agent-bank") == agent("Bank", playbooks={"fraud": ["find"]})


@pytest.mark.parametrize(
    ("fields", "entry"),
    [
        ({"headers": {"Authorization": MARK, "Accept": "text/csv"}}, "headers.Authorization"),
        ({"queryParams": [{"key": "token", "value": MARK}, {"key": "q", "value": "1"}]}, "queryParams.token"),
        ({"requestBody": json.dumps({"a": {"password": MARK, "b": 1}})}, "requestBody.a.password"),
        ({"requestBody": f"password={MARK}"}, "requestBody"),
        ({"url": f"https://a.example/?key={MARK}"}, "url"),
        ({"auth": {"type": "bearer", "token": MARK}}, "auth"),
        ({"description": ""}, "description"),
        ({"timeout": 5}, "timeout"),
        ({"headersArray": [{"key": "Accept", "value": value} for value in "ab"]}, "headers.Accept"),
    ],
)
@pytest.mark.parametrize("declared", [False, True])
def test_what_a_manifest_cannot_hold_is_ignored(world, fields, entry, declared):
    world.console.add_tool(api_tool("find", **fields), raw=True)
    if declared:
        world.write("tools.d/find.yaml", HEAD + URL)
    result = pull_to_empty_plan(world)
    assert manifest(world, "find")["ignore"] == [entry]
    assert MARK not in result.text + str(files(world))


def test_repeated_and_unusable_names_are_pinned(world):
    world.write("tools.d/FIND.yaml", json.dumps(client_tool("find")))
    ids = [world.console.add_tool(client_tool(name)) for name in ("find", "find", "find it")]
    pull_to_empty_plan(world)
    assert [manifest(world, stem)["id"] for stem in ("FIND", "find-2", "find_it")] == ids
    assert manifest(world, "find_it")["ignore"] == ["name"]


def test_a_versioned_secret_goes_by_its_declared_name(world):
    world.console.add_secret("KEY_V2")
    world.console.add_tool(api_tool("find", auth={"type": "bearer", "token": "KEY_V2"}))
    world.declare(secret("KEY", version=2))
    pull_to_empty_plan(world)
    assert manifest(world, "find")["auth"]["token"] == "KEY"


def test_an_unknown_name_or_an_invalid_manifest_writes_nothing(world):
    world.console.add_tool(api_tool("find"))
    result = world.run("pull", "find", "fnid")
    assert (result.status, files(world)) == (1, {})
    assert "did you mean 'find'?" in result.err
    world.write("tools.d/bad.yaml", "type: nope\n")
    assert (world.run("pull").status, list(files(world))) == (1, ["bad.yaml"])


def test_a_named_tool_takes_only_its_own_references(world):
    ids = {name: world.console.add_tool(client_tool(name)) for name in ("a", "b", "c", "d")}
    world.console.add_agent("Support", tool_refs=[ids["a"], ids["d"]])
    world.declare(client_tool("b"), client_tool("c"), agent("Support", "b", "c"))
    pull(world, "a", "b")
    assert manifest(world, "all")[2] == agent("Support", "c", "a")
    assert sorted(files(world)) == ["a.yaml", "all.yaml"]
    pull_to_empty_plan(world, "Support")
    assert manifest(world, "all")[2] == agent("Support", "a", keep=["d"])


@pytest.mark.parametrize(
    ("before", "fields", "after"),
    [
        ("timeout: 2000  # slow é\n", {}, "timeout: 5000  # slow é\n"),
        ("headers: {Accept: 'a'} # why\n", {"headers": {"Accept": "b"}}, "headers: {Accept: 'b'} # why\n"),
        ("headers:\n  Accept: a # why\n", {}, "# why\n"),
        (
            "headersArray:\n- {key: Accept, value: a} # why\n",
            {"headers": {"Accept": "a", "User-Agent": "b"}},
            "headersArray:\n- {key: Accept, value: a} # why\n- {key: User-Agent, value: b}\n",
        ),
        (
            "headers:\n  X-Key: ${key}\n  Accept: a\n",
            {"headers": {"X-Key": MARK, "Accept": "b"}},
            "headers:\n  X-Key: ${key}\n  Accept: b\n",
        ),
        (
            "requestBody: | # why\n  a\n\n# end\n",
            {"requestBody": "b\nc\n"},
            "requestBody: | # why\n  b\n  c\n\n# end\n",
        ),
        ("requestBody: '{\"a\": 1}'", {"requestBody": '{"a": 2}'}, "requestBody: '{\"a\": 2}'"),
        ("requestBody: &b # a | b\n  | # why\n  a\n", {"requestBody": "b\n"}, "# why\nrequestBody: | # a | b\n  b\n"),
        ("requestBody: !!str # why\n  a\n", {}, "# why\n"),
        ("extra: {retries: 1}\n", {"retries": 2}, "extra: {retries: 2}\n"),
    ],
)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"), [(b"", "utf-8", "\n"), (codecs.BOM_UTF16_BE, "utf-16-be", "\r\n")]
)
def test_only_what_differs_is_edited(world, before, fields, after, mark, encoding, newline):
    def encoded(tail):
        return mark + f"# 😀 top\n{HEAD}{URL}{tail}".replace("\n", newline).encode(encoding)

    world.configure(vars={"key": MARK})
    world.console.add_tool(api_tool("find", **fields), raw=True)
    world.write("tools.d/find.yaml", encoded(before))
    pull_to_empty_plan(world)
    assert files(world) == {"find.yaml": encoded(after)}


def test_manifests_on_one_line_are_told_apart(world):
    def text(timeout):
        return json.dumps([api_tool("a"), {"definition": api_tool("b", timeout=timeout)}])

    world.console.add_tool(api_tool("a"))
    world.console.add_tool(api_tool("b", timeout=3000))
    world.write("tools.d/all.json", text(2000))
    pull_to_empty_plan(world)
    assert files(world) == {"all.json": text(3000).encode()}


def test_variables_and_anchors_are_left_for_the_user(world):
    world.console.add_tool(api_tool("find", url="https://new.example", enabled=False, headers={"X-Key": MARK}))
    text = f"{HEAD}url: ${{api}}\nheaders: {{X-Key: '${{api}}'}}\ntimeout: &t 2000\ntimeoutMs: *t\n"
    world.write("tools.d/find.yaml", text)
    result = world.run("pull", "--var", "api=https://old.example")
    assert result.status == 3
    assert files(world)["find.yaml"].decode() == f"{text}enabled: false\n"
    assert 'change url from "https://old.example" to "https://new.example"' in result.out
    assert "timeout: it is shared through an anchor" in result.out
    assert "headers.X-Key" in result.out
    assert MARK not in result.text


def test_a_name_follows_the_platform_and_so_do_agents(world):
    world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool("old"))])
    world.declare(client_tool("new", renamedFrom=["old"]), agent("Support", "new"))
    pull_to_empty_plan(world, "old")
    assert manifest(world, "all") == [client_tool("old"), agent("Support", "old")]


def test_another_environments_manifest_stays_its_own(world):
    world.write("toolsync.yaml", "defaultEnvironment: live\nenvironments: {live: {}, trial: {sandbox: true}}")
    world.console.add_tool(api_tool("find", timeout=2000))
    world.declare(api_tool("find", environments=["trial"]))
    pull_to_empty_plan(world)
    assert manifest(world, "find") == api_tool("find", timeout=2000, environments=["live"])


def test_an_absent_tool_is_mentioned_and_a_link_is_not_written(world):
    world.declare(client_tool("planned"))
    world.console.add_tool(api_tool("find", timeout=2000))
    target = world.write("shared/find.yaml", HEAD + URL)
    (world.root / "tools.d/find.yaml").symlink_to(target)
    result = world.run("pull")
    assert (result.status, target.read_text()) == (3, HEAD + URL)
    assert "skipped tool planned" in result.out
    assert "behind a link" in result.out


def test_a_file_that_appears_during_the_pull_is_not_overwritten(world):
    world.console.add_tool(api_tool("find"))
    world.on_request("GET", "", lambda: world.write("tools.d/find.yaml", "# mine\n"))
    result = world.run("pull")
    assert (result.status, files(world)) == (1, {"find.yaml": b"# mine\n"})
    assert "changed during the run" in result.err


def test_extra_may_be_named_by_a_variable(world):
    world.configure(vars={"section": "extra"})
    world.console.add_tool(api_tool("find", token=MARK), raw=True)
    world.write("tools.d/find.yaml", f"{HEAD}{URL}${{section}}: {{token: a}}\n")
    pull_to_empty_plan(world)
    assert manifest(world, "find")["ignore"] == ["token"]


def test_a_tool_with_many_masked_headers_is_pulled_into_its_manifest(world):
    world.console.add_tool(api_tool("a", headers={f"X-Key-{number}": f"MARK{number}" for number in range(100)}))
    world.declare(api_tool("a"))
    assert (world.run("pull").status, world.plan().actions) == (0, [])
    assert not any("MARK" in path.read_text() for path in world.root.glob("tools.d/*"))


def test_a_webhook_url_with_its_token_is_left_to_the_platform(world):
    url = "https://hooks.slack.com/services/T01/B02/MARKED"
    world.console.add_tool(api_tool("alert", url=url))
    pull_to_empty_plan(world)
    assert manifest(world, "alert")["ignore"] == ["url"]
    assert "MARKED" not in (world.root / "tools.d/alert.yaml").read_text()


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "fi\u200bnd"},
        {"name": "fi\u3164nd"},
        {"url": "https://a.test/\n b"},
        {"headers": {f"Authorization Bearer {MARK}": "", "A\u200b": "b"}},
        {"queryParams": [{"key": f"token={MARK}", "value": ""}]},
        {"llmParameters": [{"name": "a\xa0", "description": "Order #1", "type": "text"}]},
        {"requestBody": '{"a\u3164": 12345678901234567890, "b": "+1555", "c": 1.10, "d": 1e-7}'},
        {"requestBody": '{"a": {{n}}}'},
    ],
)
def test_a_tool_with_a_slip_in_it_is_adopted(world, fields):
    world.console.add_agent("Desk\xa0one", tool_refs=[world.console.add_tool({**api_tool("find"), **fields})])
    pull_to_empty_plan(world)
    assert MARK.encode() not in b"".join(files(world).values())


def test_a_console_edit_replaces_a_body_with_an_unquoted_placeholder(world):
    world.write("tools.d/find.yaml", HEAD + URL + "requestBody:\n  a: {{n}}\n")
    world.console.add_tool(api_tool("find", requestBody='{"b": {{n}}}'))
    pull_to_empty_plan(world)
    assert manifest(world, "find")["requestBody"] == '{"b": {{n}}}'
