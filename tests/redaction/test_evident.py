"""What is evidently a credential, as against what is masked only to be careful."""

import pytest

from controller.platforms.elevenlabs.tool_types import WEBHOOK
from controller.tool_types.api_call import API_CALL
from controller.tool_types.base import ToolType
from controller.tool_types.code_tool import CODE_TOOL

KEY = "sk_" + "live_" + "4eC39HqLyjWDarjtT1zd"
HEADERS = ("api_schema", "request_headers")
BODY = ("api_schema", "request_body_schema", "properties")


@pytest.mark.parametrize(
    ("tool_type", "path", "value", "expected"),
    [
        (API_CALL, ("headers", "Authorization"), "Bearer abc", ["Bearer abc"]),
        (API_CALL, ("headers", "X-Api-Key"), "****", ["****"]),
        (API_CALL, ("headers", "X-Other"), "Bearer abc", ["Bearer abc"]),
        (API_CALL, ("headers", "X-Other"), KEY, [KEY]),
        (API_CALL, ("headers", "X-Tenant"), "acme", []),
        (API_CALL, ("headers", "Authorization"), "Bearer {{token}}", []),
        (API_CALL, ("headers", "Authorization"), None, []),
        (API_CALL, ("queryParams", "api_key"), "abc", ["abc"]),
        (API_CALL, ("requestBody", "login", "password"), "abc", ["abc"]),
        (API_CALL, ("requestBody",), '{"a": "b", ', []),
        (API_CALL, ("requestBody",), '{"api_key": "abc", ', ["abc"]),
        (API_CALL, ("requestBody",), '{"headers": {"X-Tenant": "acme"}, "n": {{n}}}', []),
        (API_CALL, ("url",), "https://a.test/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms?api_key=abc", ["abc"]),
        (API_CALL, ("auth",), {"type": "bearer", "token": "CRM_TOKEN"}, []),
        (API_CALL, ("auth", "token"), "crm_token", []),
        (API_CALL, ("auth", "token"), KEY, [KEY]),
        (API_CALL, (), {"name": "a", "headers": {"X-Tenant": "acme", "X-Api-Key": "abc"}}, ["abc"]),
        (WEBHOOK, (*HEADERS, "Authorization"), "Bearer abc", ["Bearer abc"]),
        (WEBHOOK, (*HEADERS, "Authorization"), {"secret": "crm_token"}, []),
        (WEBHOOK, (*HEADERS, "Authorization"), {"secret_id": "abc"}, []),
        (WEBHOOK, (*HEADERS, "Authorization"), {"variable_name": "token"}, []),
        (WEBHOOK, (*HEADERS, "X-Tenant"), "acme", []),
        (WEBHOOK, (*BODY, "api_key", "constant_value"), "abc", ["abc"]),
        (WEBHOOK, (*BODY, "api_key"), {"type": "string", "description": "The key."}, []),
        (CODE_TOOL, ("code",), 'password = "hunter2"\nreturn 1', ["hunter2"]),
        (CODE_TOOL, ("code",), "return (", []),
        (ToolType("other"), (), {"name": "a", "city": "Oslo", "login": {"password": "abc"}}, ["abc"]),
    ],
)
def test_only_what_is_surely_a_credential(tool_type, path, value, expected):
    assert tool_type.evident_credentials(path, value) == expected
