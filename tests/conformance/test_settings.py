"""An agent's settings obey the rules that its prompt does, on every platform that has them."""

import pytest

from controller.sandbox.atoms.readings import SETTING_READINGS
from controller.sandbox.elevenlabs.readings import READINGS
from tests.conformance.accounts import for_each, where, writes_settings

everywhere = where(writes_settings)
CREDENTIAL = "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc"
_OF_SETTINGS = ("defaults", "order", "unknown_keys", "user_maps", "null_entry")
UNKNOWNS = {"atoms": SETTING_READINGS, "elevenlabs": {name: READINGS[name] for name in _OF_SETTINGS}}


def other_readings(kind):
    return [f"{name}={value}" for name, values in UNKNOWNS.get(kind.target, {}).items() for value in values[1:]]


def whole(account, name="Support", *, fields=(), **settings):
    return {"kind": "Agent", "name": name, **dict(fields), account.target: account.block(**settings)}


def deploy(account, *manifests):
    account.declare(*manifests)
    result = account.apply()
    assert result.status == 0, result.text
    assert account.plan().actions == []
    account.writes()
    return result


@pytest.fixture(autouse=True)
def support(account):
    account.add_agent("Support")
    account.set_settings("Support", account.block("Hello.", {"city": "Oslo"}))
    account.writes()


@everywhere
def test_settings_prompt_and_references_are_one_revision(account):
    account.add("a")
    fields = {"prompt": "Be brief.", "toolRefs": ["a"]}
    account.declare(account.tool("a"), whole(account, greeting="Hi.", fields=fields))
    changes = {each["path"]: each for each in account.plan().action("Support")["changes"]}
    assert changes.keys() == {"toolRefs", "prompt", account.greeting_path}
    assert (changes[account.greeting_path]["before"], changes[account.greeting_path]["after"]) == ("Hello.", "Hi.")
    assert account.apply().status == 0
    last = "publish" if "publish" in account.routes else "agent"
    assert sum(account.is_route(last, each) for each in account.sandbox.log) == 1
    assert account.setting("Support") == ("Hi.", {"city": "Oslo"}, None)
    assert (account.prompt("Support"), account.attached("Support")) == ("Be brief.", ["a"])


@everywhere
def test_a_block_alone_leaves_the_prompt_and_the_tools(account):
    account.add("a")
    account.attach("Support", "a")
    deploy(account, whole(account, greeting="Hi."))
    assert (account.prompt("Support"), account.attached("Support")) == ("Be kind.", ["a"])


@for_each("reading", other_readings)
def test_a_setting_is_set_replaced_and_cleared_under_every_reading(account, reading):
    # A platform that merges a map and refuses null would have no way to remove an entry.
    account.read_as(**dict([reading.split("=")]), **{"user_maps": "replaced"} if "null_entry" in reading else {})
    facts = account.console.add_document("Facts")
    account.declare(whole(account, greeting="Hi.", variables={"a": "1", "b": "2"}, document={"document": "Facts"}))
    if reading == "undocumented_settings=nowhere":
        assert account.apply().status == 1
        assert account.setting("Support") == ("Hello.", {"city": "Oslo"}, None)
        return
    assert (result := account.apply()).status == 0, result.text
    assert account.setting("Support") == ("Hi.", {"a": "1", "b": "2"}, facts)
    deploy(account, whole(account, greeting=None, variables={"b": "3"}, document=None))
    assert account.setting("Support") == (None, {"b": "3"}, None)
    deploy(account, whole(account, variables={}))
    assert account.setting("Support") == (None, None, None)


@everywhere
def test_a_console_edit_is_reverted_with_a_backup_or_held(account):
    account.declare(whole(account, greeting="Hi."))
    account.commit()
    assert account.apply().status == 0
    account.clock.skip(60)
    account.set_settings("Support", account.block("Typed in the console."))
    assert account.plan().action("Support")["origin"] == "console"
    account.configure(onDrift="hold")
    assert account.apply().status == 3
    assert account.setting("Support")[0] == "Typed in the console."
    account.configure()
    assert account.apply().status == 0
    assert account.setting("Support")[0] == "Hi."
    saved = (account.root / ".toolsync/backups").rglob("settings.yml")
    assert any("Typed in the console." in file.read_text() for file in saved)


@everywhere
def test_commits_go_through_a_hold_and_so_does_their_revert(account):
    account.configure(onDrift="hold")
    for greeting, variables in (("Hello.", {"city": "Oslo"}), ("Hi.", {"a": "1"}), ("Hello.", {"city": "Oslo"})):
        account.declare(whole(account, greeting=greeting, variables=variables))
        account.commit()
        result = account.apply()
        assert result.status == 0, result.text
        assert account.setting("Support") == (greeting, variables, None)


@everywhere
def test_a_teammates_draft_blocks_a_setting(account):
    account.draft_settings("Support", account.block("Unfinished."))
    account.declare(whole(account, greeting="Hi."))
    assert "unpublished edits" in account.apply().action("Support")["reason"]
    assert account.writes() == []


@everywhere
@pytest.mark.parametrize(("edit", "status"), [({"greeting": "Theirs."}, 3), ({"variables": {"b": "2"}}, 0)])
def test_an_edit_after_the_plan_is_never_lost(account, answer_yes_after, edit, status):
    account.declare(whole(account, greeting="Hi."))
    answer_yes_after(lambda: account.set_settings("Support", account.block(**edit)))
    assert account.run("apply").status == status
    theirs = ("Theirs.", {"city": "Oslo"}, None) if status else ("Hi.", {"city": "Oslo", "b": "2"}, None)
    assert account.setting("Support") == theirs


@everywhere
def test_a_saved_plan_is_refused_once_the_setting_has_changed(account, tmp_path):
    account.declare(whole(account, greeting="Hi."))
    assert account.plan("--out", tmp_path / "plan.json").status == 0
    account.set_settings("Support", account.block("Theirs."))
    assert account.apply("--plan", tmp_path / "plan.json").status != 0
    account.set_settings("Support", account.block("Hello."))
    assert account.apply("--plan", tmp_path / "plan.json").status == 0
    assert account.setting("Support")[0] == "Hi."


@everywhere
def test_only_picks_one_agents_settings(account):
    account.add_agent("Sales")
    account.declare(whole(account, greeting="Hi."), whole(account, "Sales", greeting="Buy."))
    assert account.apply("--only", "Sales").actions == [("update", "Sales", "done")]
    assert account.setting("Support")[0] == "Hello."


@everywhere
def test_a_setting_that_does_not_read_back_is_never_reported_as_live(account):
    account.read_as(**{"unknown_keys" if account.target == "elevenlabs" else "unknown_field": "dropped"})
    manifest = whole(account, greeting="Hi.")
    holder = manifest[account.target].get("conversation_config", manifest[account.target])
    holder |= {"invented_here": 1, "also_invented": 2}
    account.declare(manifest)
    result = account.apply()
    assert result.status == 1
    assert all(key in result.text for key in ("invented_here", "also_invented"))
    assert account.plan().actions


@everywhere
def test_a_misspelt_key_is_blocked_with_its_line(account):
    account.declare(whole(account, greeting="Hi."))
    file = account.root / "tools.d/all.yaml"
    file.write_text(file.read_text().replace("essage", "esage"))
    line = next(at for at, text in enumerate(file.read_text().splitlines(), 1) if "esage" in text)
    result = account.apply()
    assert result.action("Support")["blockedBy"] == ["misspelt-key"]
    assert f"all.yaml:{line}" in result.text
    assert account.writes() == []


@everywhere
@pytest.mark.parametrize(("names", "cause"), [(["Fact"], "did you mean 'Fact'"), (["Facts"] * 2, "2 documents")])
def test_a_name_that_is_missing_or_ambiguous_blocks_the_agent(account, names, cause):
    for name in names:
        account.console.add_document(name)
    account.declare(whole(account, greeting="Hi.", document={"document": "Facts"}))
    reason = account.apply().action("Support")["reason"]
    assert cause in reason
    assert "tools.d/all.yaml:" in reason
    assert account.writes() == []


@everywhere
def test_a_plan_shows_names_and_a_literal_id_works(account):
    old, new = map(account.console.add_document, ("Old", "New"))
    deploy(account, whole(account, document=old))
    account.declare(whole(account, document={"document": "New"}))
    shown = account.run("plan").out
    assert "Old" in shown
    assert "New" in shown
    assert old not in shown
    assert new not in shown


@everywhere
def test_a_credential_in_a_setting_reaches_no_output(account, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_VAR_key", CREDENTIAL)
    account.set_settings("Support", account.block(variables={"api_key": CREDENTIAL[::-1]}))
    account.declare(whole(account, variables={"city": "Oslo", "api_key": "${key}"}))
    shown = "".join(account.run("plan", "--format", each).text for each in ("text", "json", "markdown"))
    shown += account.apply().text
    assert account.setting("Support")[1]["api_key"] == CREDENTIAL
    assert CREDENTIAL[8:] not in shown
    assert CREDENTIAL[::-1][:20] not in shown


@everywhere
def test_a_credential_that_only_the_console_has_is_not_removed(account):
    account.set_settings("Support", account.block(variables={"api_key": CREDENTIAL}))
    account.declare(whole(account, variables={"city": "Oslo"}))
    assert account.apply().action("Support")["blockedBy"] == ["credential-lost"]
    assert account.apply("--accept", "credential-lost").status == 0
    assert account.setting("Support")[1] == {"city": "Oslo"}


@everywhere
@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("[a]", "must be a mapping"),
        ("{name: Other}", "at the top of the manifest"),
        ("{tags: ['${absent}']}", "absent"),
    ],
)
def test_bad_input_names_its_line_before_any_write(account, block, cause):
    account.write("tools.d/all.yaml", f"kind: Agent\nname: Support\nprompt: Be brief.\n{account.target}: {block}\n")
    result = account.run("apply", "--yes")
    assert result.status in (1, 3)
    assert cause in result.text
    assert "tools.d/all.yaml:4" in result.text
    assert account.writes() == []


@everywhere
def test_many_agents_come_from_one_template(account):
    account.configure(createAgents=True, vars={"city": "Rome"})
    account.write("tools.d/base.md", "You serve ${city}.\n")
    account.write("tools.d/rules.md", "Be kind.\n")
    template = {"kind": "Template", "name": "shop", "promptFile": ["base.md", "rules.md"]}
    template[account.target] = account.block("Welcome to ${city}.", {"city": "${city}"})
    shops = [{"kind": "Agent", "name": city, "extends": "shop", "vars": {"city": city}} for city in ("Bergen", "Malmo")]
    shops[1]["overrides"] = {"production": {account.target: account.block(None)}}
    deploy(account, template, *shops)
    assert account.prompt("Bergen") == "You serve Bergen.\n\nBe kind."
    assert account.setting("Bergen") == ("Welcome to Bergen.", {"city": "Bergen"}, None)
    assert account.setting("Malmo") == (None, {"city": "Malmo"}, None)
