"""What is sure to do harm blocks with no setting, and only the action that would do it."""

import pytest

from tests.support.world import agent, api_tool, code_tool, secret

TOOL = "type: api_call\nname: look\nmethod: POST\n"
URL = "url: https://api.example.com/look\n"
FINE = "description: Finds it.\n"
ORDER = "llmParameters: [{name: order_id, type: text, description: The order., required: true}]\n"
BEARER = {"type": "bearer", "token": "KEY"}


@pytest.fixture(params=["world", "elevenlabs"])
def account(request):
    return request.getfixturevalue(request.param)


def blocks(result):
    return {each["name"]: each["blockedBy"] for each in result.json["actions"] if "blockedBy" in each}


def write(account, manifest, variables="{}"):
    target = "elevenlabs" if "ElevenLabs" in type(account).__name__ else "atoms"
    settings = f"target: {target}\n    rateLimit: 1000\n    vars:\n      {variables}\n"
    account.write("toolsync.yaml", f"environments:\n  production:\n    {settings}")
    account.write("tools.d/look.yaml", TOOL + manifest)


@pytest.mark.parametrize(
    ("code", "manifest", "variables"),
    [
        ("cut-by-comment", URL + "description: Look up order #123\n", "{}"),
        ("cut-by-comment", URL + FINE + "requestBody:\n  note: Sent by desk #2\n", "{}"),
        ("cut-by-comment", URL + "description: ${what} now\n", "what: Look up order #123"),
        ("undefined-variable", URL + "description: Asks ${shop}\n", "shop: the shop at ${hots}"),
        ("misspelt-placeholder", FINE + ORDER + "url: https://api.example.com/{{orderid}}\n", "{}"),
        ("misspelt-placeholder", URL + FINE + ORDER + 'requestBody: {id: "{{ orderid }}"}\n', "{}"),
        ("invisible-character", FINE + 'url: "https://api.example.com/lo\\u200bok"\n', "{}"),
        ("invisible-character", URL + FINE + 'requestBody: {"no\u200bte": a}\n', "{}"),
    ],
)
def test_a_flawed_value_blocks_only_the_action_that_brings_it_in(account, code, manifest, variables):
    write(account, manifest, variables)
    assert blocks(account.plan()) == {"look": [code]}
    write(account, URL + FINE)
    assert account.apply().status == 0
    write(account, manifest, variables)
    result = account.apply()
    assert (result.status, blocks(result)) == (3, {"look": [code]})

    assert account.apply("--accept", code).status == 0
    assert (account.apply().status, account.plan().actions) == (0, [])
    write(account, manifest + "timeout: 9000\n", variables)
    assert account.apply().actions == [("update", "look", "done")]


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        ("", "requestBody: '{\"a\": 1,}'\n", ["broken-json"]),
        ("requestBody: a=1\n", "requestBody: a=1\nheaders: {Content-Type: application/json}\n", ["broken-json"]),
        ("", ORDER + "requestBody: {id: {{order_id}}}\n", ["placeholder-type"]),
        (
            ORDER.replace("text", "number") + "requestBody: {id: {{order_id}}}\n",
            ORDER + "requestBody: {id: {{order_id}}}\n",
            ["placeholder-type"],
        ),
        ("", ORDER.replace("text", "number") + 'requestBody: {id: "{{order_id}}"}\n', None),
        (
            ORDER.replace("order_id", "orderid") + 'requestBody: {id: "{{orderid}}"}\n',
            ORDER + 'requestBody: {id: "{{orderid}}"}\n',
            ["misspelt-placeholder"],
        ),
    ],
)
def test_a_body_can_be_broken_from_another_field(world, before, after, codes):
    write(world, URL + FINE + before)
    assert world.apply().status == 0
    write(world, URL + FINE + after)
    assert blocks(world.plan()).get("look") == codes


def test_a_platform_that_builds_the_body_gives_text_its_quotes(elevenlabs):
    write(elevenlabs, URL + FINE + ORDER + "requestBody: {order_id: {{order_id}}}\n")
    assert elevenlabs.plan().status == 0


def test_a_cut_value_blocks_the_manifests_that_inherit_it_and_no_other(world):
    world.write("tools.d/z.yaml", "kind: Template\nname: base\ndescription: Look up order #123\n")
    world.write(
        "tools.d/a.yaml",
        "- {type: client_tool, name: heir, extends: base}\n"
        "- {type: client_tool, name: own, extends: base, description: Look up order}\n"
        "- {type: client_tool, name: lenient, extends: base, accept: [cut-by-comment]}\n",
    )
    assert blocks(world.plan()) == {"heir": ["cut-by-comment"]}


def test_a_cut_prompt_blocks_its_agent(world):
    world.console.add_agent("Line")
    world.write("tools.d/a.yaml", "kind: Agent\nname: Line\nprompt: Ask for the order # and wait\n")
    assert blocks(world.plan()) == {"Line": ["cut-by-comment"]}


@pytest.mark.parametrize(
    ("setting", "brings_it_in", "mends_another_field"),
    [(None, 3, 0), ([], 3, 0), (True, 3, 0), (["likely-rename"], 3, 0), (["broken-json"], 3, 3), (False, 0, 0)],
)
def test_fail_on_adds_to_the_table_and_false_ends_it(world, setting, brings_it_in, mends_another_field):
    world.configure(**{} if setting is None else {"failOn": setting})
    broken = api_tool("look", method="POST", requestBody='{"a": 1,}')
    world.declare(broken)
    assert world.plan().status == brings_it_in
    world.console.add_tool(broken | {"timeout": 9000})
    assert world.plan().status == mends_another_field


@pytest.mark.parametrize("lift", ["failOn", "accept", "flag"])
def test_only_a_flag_lifts_the_block_of_a_saved_plan(world, tmp_path, lift):
    broken = api_tool("look", method="POST", requestBody='{"a": 1,}')
    world.declare(broken)
    world.plan("--out", tmp_path / "plan.json")
    world.configure(**{"failOn": False} if lift == "failOn" else {})
    world.declare(broken | {"accept": ["broken-json"] * (lift == "accept")})
    result = world.apply("--plan", tmp_path / "plan.json", *["--accept", "broken-json"] * (lift == "flag"))
    assert (result.status, world.tool_names()) == ((0, ["look"]) if lift == "flag" else (3, []))


def test_an_incomplete_request_blocks_once_an_agent_could_call_it(world):
    world.console.add_agent("Line", prompt="Call look.")
    bare = {"type": "api_call", "name": "look", "description": "Finds it."}
    world.declare(bare)
    assert world.apply().status == 0
    world.declare(bare, agent("Line", "look"))
    assert blocks(world.plan()) == {"Line": ["incomplete-request"]}
    world.declare(api_tool("look"), agent("Line", "look"))
    assert world.apply().status == 0
    world.declare(api_tool("look", url="api.example.com/look"))
    assert blocks(world.plan()) == {"look": ["incomplete-request"]}


def output(path, routing):
    return {"outputs": [{"name": "Out", "type": "object", "path": path, "routing": routing}]}


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        (output("tool.output", "artifacts"), ["not-carried-over"]),
        (output("tool.output.part", "agent"), ["not-carried-over"]),
        (output("tool.output", "both"), None),
        ({"includeInArtifacts": True}, None),
        ({"code": "return env.KEY\n"}, ["relies-on-v1"]),
    ],
)
def test_code_that_the_platform_would_not_run_as_written(kore, fields, codes):
    kore.declare(code_tool("look", **fields))
    assert blocks(kore.plan()).get("look") == codes
    assert kore.apply("--accept", "not-carried-over", "--accept", "relies-on-v1").status == 0
    kore.declare(code_tool("look", **fields, description="Reworded."))
    assert kore.apply().actions == [("update", "look", "done")]


SIGNED = [
    {"headers": {"Authorization": "Bearer abc123def456"}},
    {"queryParams": [{"key": "api_key", "value": "abc123def456"}]},
    {"url": "https://api.example.com/look?api_key=abc123def456"},
    {"requestBody": {"password": "abc123def456", "a": "b"}},
]


@pytest.mark.parametrize("signed", SIGNED)
@pytest.mark.parametrize("committed", [False, True])
def test_a_credential_that_no_commit_declared_is_not_lost(account, signed, committed):
    account.declare(api_tool("look", method="POST", **signed))
    assert account.apply().status == 0
    if committed:
        account.commit()
    account.declare(api_tool("look", method="POST", requestBody={"a": "b"}))
    account.commit()
    assert blocks(account.plan()) == ({} if committed else {"look": ["credential-lost"]})


def test_ignore_declares_no_credential(account):
    account.declare(api_tool("look", **SIGNED[0]))
    account.apply()
    account.declare(api_tool("look", ignore=["headers.Authorization"]))
    account.commit()
    account.declare(api_tool("look"))
    assert blocks(account.plan()) == {"look": ["credential-lost"]}


def test_a_commit_declared_the_credential_though_its_variable_is_gone(account):
    account.declare(api_tool("look", headers={"Authorization": "Bearer ${token}"}))
    account.commit()
    assert account.apply("--var", "token=abc123def456").status == 0
    account.declare(api_tool("look"))
    assert account.apply().status == 0


@pytest.mark.parametrize(
    ("live", "declared", "lost"),
    [
        ({"Authorization": "Bearer abc123def456"}, {"headers": {"Authorization": "Bearer "}}, True),
        ({"Authorization": "Bearer abc123def456"}, {"headers": {"Authorization": "Bearer other"}}, False),
        ({"Authorization": "Bearer abc123def456"}, {"auth": BEARER}, False),
        ({"X-Api-Key": "abc123def456"}, {"auth": BEARER}, True),
        ({"X-Api-Key": "abc123def456"}, {"auth": {"type": "api_key", "name": "x-api-key", "value": "KEY"}}, False),
        ({"X-Tenant": "acme"}, {}, False),
    ],
)
def test_what_takes_a_credentials_place(account, live, declared, lost):
    account.declare(api_tool("look", headers=live))
    account.apply()
    account.declare(api_tool("look", **declared), secret("KEY"))
    assert blocks(account.plan()) == ({"look": ["credential-lost"]} if lost else {})


def sending(account, **hosts):
    tools = (api_tool(name, url=f"{origin}/{name}", auth=BEARER) for name, origin in hosts.items())
    account.declare(secret("KEY"), *tools)


@pytest.fixture
def deployed(account, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
    sending(account, a="https://one.test")
    account.commit()
    assert account.apply().status == 0
    return account


@pytest.mark.parametrize(
    ("hosts", "blocked"),
    [
        ({"a": "https://two.test"}, ["a"]),
        ({"a": "http://one.test"}, ["a"]),
        ({"a": "https://one.test:8443"}, ["a"]),
        ({"a": "https://one.test", "b": "https://two.test"}, ["b"]),
        ({"a": "https://one.test:443", "b": "https://one.test"}, []),
    ],
)
def test_a_secret_stays_with_its_hosts_however_many_commits_wait(deployed, hosts, blocked):
    sending(deployed, **hosts)
    for _ in range(2):
        deployed.commit()
        assert blocks(deployed.apply()) == {name: ["secret-to-new-host"] for name in blocked}


@pytest.mark.parametrize(
    ("origin", "status"), [("http://one.test", 3), ("http://127.0.0.1:8", 0), ("https://a.test", 0)]
)
def test_a_new_secret_travels_unencrypted_only_on_loopback(account, origin, status):
    sending(account, a=origin)
    assert account.plan().status == status


@pytest.mark.parametrize("hosts", [{"a": "https://two.test"}, {"b": "https://two.test"}])
def test_a_revert_goes_back_to_the_old_host(deployed, hosts):
    deployed.configure(prune=True)
    sending(deployed, **hosts)
    deployed.commit()
    assert deployed.apply("--accept", "secret-to-new-host").status == 0
    sending(deployed, a="https://one.test")
    deployed.commit()
    assert deployed.apply().status == 0


def test_a_first_deploy_that_was_cut_short_goes_on(account, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
    sending(account, a="https://one.test", b="https://two.test")
    account.commit()
    assert account.apply("--only", "a").status == 0
    assert account.apply().actions == [("create", "b", "done")]


@pytest.mark.parametrize(("edit", "status"), [({"a": "https://other.test"}, 0), (None, 3)])
def test_undoing_a_console_edit_of_the_host_never_blocks(deployed, edit, status):
    """An uncommitted apply stands for the console. Without an edit of the host, a commit that moves it still waits."""
    if edit:
        sending(deployed, **edit)
    else:
        deployed.declare(secret("KEY"), api_tool("a", url="https://one.test/a", auth=BEARER, timeout=9000))
    assert deployed.apply("--accept", "secret-to-new-host").status == 0
    sending(deployed, a="https://one.test" if edit else "https://two.test")
    deployed.commit()
    assert deployed.apply().status == status
