"""`pull` and `restore` of an agent's settings, on every platform that has them."""

import random

import pytest
import yaml

from controller.model.values import leaves
from tests.conformance.accounts import where, writes_settings
from tests.conformance.test_any_settings import BLOCKS
from tests.conformance.test_settings import CREDENTIAL, deploy, whole
from tests.support.seeds import seeds

everywhere = where(writes_settings)
FILE = "tools.d/agent-support.yaml"
ODD = ["${x}", "$${x}", "${", "${{price}}", "007", "1e3", "true", "null", "~", " a ", "a\n\n", "<<", "é\u200b", "- x"]


def run(account, *arguments, status=0):
    result = account.run(*arguments)
    assert result.status == status, result.text
    return result


def text_of(account, path="tools.d/all.yaml"):
    return (account.root / path).read_text()


@pytest.fixture(autouse=True)
def support(account):
    account.add_agent("Support")
    account.set_settings("Support", account.block("Hello.", {"city": "Oslo"}))


@everywhere
@pytest.mark.parametrize("seed", seeds(2))
def test_the_plan_is_empty_after_a_pull(account, seed):
    pick = random.Random(seed)
    for flags in (["--settings"], [], [], ["--settings"]):
        block = BLOCKS[account.target](pick)
        if "tools" in block:
            account.console.edit_draft(account.console.agent_id("Support"), inline_tools=block.pop("tools"))
        account.set_settings("Support", block)
        odd = {"rate": pick.choice([1e-07, 0.1 + 0.2, 1e22, 2.0]), **{pick.choice(ODD).strip("\u200b"): e for e in ODD}}
        account.set_settings("Support", account.block(pick.choice(ODD), odd))
        account.writes()
        run(account, "pull", *flags)
        assert account.writes() == []
        assert account.plan().actions == []


@everywhere
def test_a_new_key_is_not_taken_for_the_escaped_spelling_of_another(account):
    for flags, variables in (["--settings"], {"${x}": "a"}), ([], {"${x}": "a", "$${x}": "b"}):
        account.set_settings("Support", account.block("Hello.", variables))
        run(account, "pull", *flags)
    assert account.plan().actions == []


@everywhere
def test_an_adopted_block_has_names_and_empty_collections_and_nothing_unset(account):
    account.set_settings("Support", account.block(document=account.console.add_document("Facts")))
    run(account, "pull", "--settings")
    manifest = yaml.safe_load(text_of(account, FILE))
    values = [leaf for _, leaf in leaves(manifest[account.target])]
    assert manifest["promptFile"] == "agent-support.md"
    assert "document: Facts" in text_of(account, FILE)
    assert "[]" in text_of(account, FILE)
    assert None not in values
    assert "1 unchanged" in run(account, "pull", "--settings").out


@everywhere
def test_a_name_that_two_items_share_leaves_the_id(account):
    first, _ = (account.console.add_document("Facts") for _ in range(2))
    account.set_settings("Support", account.block(document=first))
    run(account, "pull", "--settings")
    assert first in text_of(account, FILE)
    assert account.plan().actions == []


@everywhere
def test_a_collection_with_a_credential_is_left_out_or_gets_a_variable(account):
    account.set_settings(
        "Support", account.block(variables={"city": "Oslo", "api_key": CREDENTIAL, "password": "0123"})
    )
    result = run(account, "pull", "--settings", status=3)
    assert "--secrets-as-vars" in result.out
    assert "Oslo" not in text_of(account, FILE)
    assert account.plan().actions == []
    result = run(account, "pull", "--settings", "--secrets-as-vars")
    assert "TOOLSYNC_VAR_support_api_key" in result.out
    assert CREDENTIAL not in text_of(account, FILE) + result.text
    assert account.plan("--var", f"support_api_key={CREDENTIAL}", "--var", "support_password=0123").actions == []


@everywhere
def test_a_pull_merges_value_by_value(account):
    account.declare(whole(account, greeting="Hello.", variables={"city": "Oslo", "both": "1", "gone": "x"}))
    account.commit()
    assert account.apply().status == 0
    account.declare(whole(account, greeting="Mine.", variables={"city": "Oslo", "both": "2", "gone": "x"}))
    account.set_settings("Support", account.block(variables={"city": "Rome", "both": "3", "new": "y", "gone": None}))
    result = run(account, "pull", status=3)
    merged = whole(account, greeting="Mine.", variables={"city": "Rome", "both": "2", "new": "y"})
    assert yaml.safe_load(text_of(account)) == [merged]
    assert f"{account.greeting_path}: changed here" in result.out
    assert 'both from "2" to "3"' in result.out
    run(account, "pull", "--overwrite", "Support")
    assert account.plan().actions == []


@everywhere
@pytest.mark.parametrize("was_live", [True, False])
def test_a_setting_that_a_commit_added_is_kept_unless_it_has_been_live(account, was_live):
    account.declare(whole(account, variables={"city": "Oslo"}))
    account.commit()
    account.declare(whole(account, greeting="Hello." if was_live else "Hi.", variables={"city": "Oslo"}))
    account.commit()
    if was_live:
        account.set_settings("Support", account.block("Edited."))
    run(account, "pull")
    assert ("Edited." if was_live else "Hi.") in text_of(account)


@everywhere
def test_each_value_is_edited_in_its_own_layer_or_left(account):
    account.configure(vars={"greeting": "Hello."})
    template = {"kind": "Template", "name": "base", account.target: account.block(variables={"city": "Oslo", "a": "1"})}
    override = {"production": {account.target: account.block(variables={"b": "2"})}}
    account.declare(template, path="tools.d/base.yaml")
    deploy(account, whole(account, greeting="${greeting}", fields={"extends": "base", "overrides": override}))
    account.set_settings("Support", account.block("Edited.", {"city": "Rome", "b": "3", "a": None}))
    assert "it holds a variable" in run(account, "pull", status=3).out
    override = {"production": {account.target: account.block(variables={"b": "3"})}}
    fields = {"extends": "base", "overrides": override}
    assert yaml.safe_load(text_of(account)) == [
        whole(account, greeting="${greeting}", variables={"city": "Rome", "a": None}, fields=fields)
    ]
    assert [each["path"] for each in account.plan().action("Support")["changes"]] == [account.greeting_path]


@everywhere
def test_a_composed_prompt_is_left_with_its_diff(account):
    account.write("tools.d/a.md", "Be kind.\n")
    account.write("tools.d/b.md", "Be brief.\n")
    deploy(account, whole(account, greeting="Hello.", fields={"promptFile": ["a.md", "b.md"]}))
    account.set_prompt("Support", "Be kind.\n\nBe slow.")
    assert "slow" in run(account, "pull", status=3).out
    assert (text_of(account, "tools.d/a.md"), text_of(account, "tools.d/b.md")) == ("Be kind.\n", "Be brief.\n")


@everywhere
def test_a_pulled_prompt_is_escaped_where_variables_are_filled_in(account):
    deploy(account, whole(account, greeting="Hello.", fields={"prompt": "Be kind.", "vars": {"x": "1"}}))
    account.set_prompt("Support", "Say ${x}.")
    run(account, "pull")
    assert account.plan().actions == []


@everywhere
@pytest.mark.parametrize("still_declared", [True, False])
def test_a_restore_and_an_apply_bring_the_settings_back(account, still_declared):
    account.console.add_document("Facts")
    account.set_settings("Support", account.block("Costs ${x}."))
    before = account.setting("Support"), account.prompt("Support")
    settings = {"greeting": "Hi.", "variables": {"a": "1"}, "document": {"document": "Facts"}}
    deploy(account, whole(account, fields={"prompt": "Be brief."}, **settings))
    if not still_declared:
        account.declare({"kind": "Agent", "name": "Support", "prompt": "Be brief."})
    run(account, "restore", "Support")
    assert account.apply().status == 0
    assert (account.setting("Support"), account.prompt("Support")) == before


@everywhere
def test_a_restore_puts_no_credential_into_git(account):
    account.set_settings("Support", account.block(variables={"api_key": CREDENTIAL}))
    account.declare(whole(account, variables={"city": "Oslo"}))
    assert account.apply("--accept", "credential-lost").status == 0
    left = run(account, "restore", "Support", status=3)
    done = run(account, "restore", "Support", "--secrets-as-vars")
    assert CREDENTIAL not in text_of(account) + left.text + done.text
    assert account.apply("--var", f"support_api_key={CREDENTIAL}").status == 0
    assert account.setting("Support")[1] == {"city": "Oslo", "api_key": CREDENTIAL}
