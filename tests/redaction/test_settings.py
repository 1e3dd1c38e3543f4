"""What counts as a credential in a vendor's own forms: settings, tests and the names of secrets."""

import pytest

from controller.model.shapes import Harmless
from controller.platforms import platform_named
from controller.platforms.elevenlabs.agent_tests import AGENT_TEST
from controller.redaction.credentials import in_secret_name, masked


@pytest.mark.parametrize(
    ("settings", "found"),
    [
        ({"request_headers": {"X-Shop": "hunter2", "X-Region": "eu", "Accept": "text/xml"}}, ["hunter2"]),
        ({"request_headers": {"Authorization": {"variable_name": "token"}, "X-Key": {"env_var_label": "key"}}}, []),
        ({"request_headers": {"key": "hunter2", "value": "b"}}, ["hunter2", "b"]),
        ({"custom_sip_headers": [{"type": "static", "key": "X-Shop", "value": "hunter2"}]}, ["hunter2"]),
        ({"custom_sip_headers": [{"type": "static", "key": "X-Region", "value": "eu"}]}, []),
        ({"custom_sip_headers": [{"type": "dynamic", "key": "X-Token", "value": "caller_token"}]}, []),
    ],
)
def test_a_header_in_a_setting_is_judged_as_a_tools_is(settings, found):
    shape = platform_named("elevenlabs").agent_settings.showing(Harmless(frozenset({"x-region"})))
    assert shape.credentials({"workflow": {"nodes": {"a": settings}}}) == found


@pytest.mark.parametrize(("name", "is_shown"), [("body.password", False), ("body.order", True)])
def test_an_expected_argument_is_judged_by_its_name(name, is_shown):
    def body(value):
        return {"tool_call_parameters": {"parameters": [{"path": name, "eval": {"expected_value": value}}]}}

    (change,) = AGENT_TEST.body.overlaid(body("hunter2"), body("old"))[1]
    assert ("hunter2" in str(AGENT_TEST.replace_credentials(change.path, change.after, masked))) == is_shown


@pytest.mark.parametrize(("name", "shown"), [("SHOP_TOKEN__BEARER", True), ("hunter2__BEARER", False)])
def test_a_secrets_name_is_shown_with_its_form(name, shown):
    assert (in_secret_name(name, masked, ()) == name) == shown


@pytest.mark.parametrize(
    ("settings", "is_shown"),
    [
        ({"defaultVariables": {"shop": "Bearer hunter2"}}, False),
        ({"preCallAPI": {"queryParams": {"with": "bearer hunter2"}}}, False),
        ({"preCallAPI": {"body": '{"pass_on": "Bearer hunter2"}'}}, False),
        ({"preCallAPI": {"body": '{"name": "token", "value": "hunter2",,'}}, False),
        ({"preCallAPI": {"body": '{"name": "game", "value": "hunter2"}'}}, True),
        ({"defaultVariables": {"product": "Bearer hunters"}}, True),
        ({"defaultVariables": {"product": "Bearer {{hunter2}}"}}, True),
    ],
)
def test_a_value_that_names_itself_and_a_body_that_cannot_be_parsed_are_masked(settings, is_shown):
    shown = platform_named("atoms").agent_settings.replace_credentials((), settings, masked)
    assert (shown == settings, "hunter" in str(shown)) == (is_shown, is_shown)
