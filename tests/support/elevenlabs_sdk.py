"""Checks JSON against the types of the ElevenLabs SDK, more strictly than the SDK, which lets unknown things through.

The SDK is slow to import, so only tests/sandbox/test_elevenlabs_sdk.py uses this module.
"""

import inspect
import types
import typing
from functools import cache

import pydantic


def request_problems(method, path, body):
    """Everything in a write's body that the SDK would not send, as "location: cause"."""
    from elevenlabs import types as sdk

    match method, path.split("/")[3:]:
        case ("POST", ["tools"]) | ("PATCH", ["tools", _]):
            return problems(body, sdk.ToolRequestModel)
        case "DELETE", ["tools", _]:
            return problems(body, type(None))
        case "POST", ["secrets"]:
            from elevenlabs.conversational_ai.secrets.raw_client import RawSecretsClient

            fields = _arguments(RawSecretsClient.create, "request_options")
            return _object_problems(body, {**fields, "type": (typing.Literal["new"], True)}, "body")
        case "POST", ["agents", "create"]:
            from elevenlabs.conversational_ai.agents.raw_client import RawAgentsClient

            return _object_problems(body, _arguments(RawAgentsClient.create, "request_options"), "body")
        case "POST", ["agents", _, "run-tests"]:
            from elevenlabs.conversational_ai.agents.raw_client import RawAgentsClient

            return _object_problems(body, _arguments(RawAgentsClient.run_tests, "request_options"), "body")
        case ("POST", ["agent-testing", "create"]) | ("PUT", ["agent-testing", _]):
            from elevenlabs.conversational_ai.tests.raw_client import RawTestsClient

            call = RawTestsClient.create if method == "POST" else RawTestsClient.update
            return problems(body, _arguments(call)["request"][0])
        case "PATCH", ["agents", _]:
            from elevenlabs.conversational_ai.agents.raw_client import RawAgentsClient

            in_query = "branch_id", "enable_versioning_if_not_enabled", "include_procedure_generated_workflow_elements"
            return _object_problems(body, _arguments(RawAgentsClient.update, "request_options", *in_query), "body")
    return [f"{method} {path}: no such write"]


def problems(value, kind, at="body"):
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        return []
    if isinstance(kind, typing.ForwardRef):
        from elevenlabs import types as sdk

        return problems(value, getattr(sdk, kind.__forward_arg__), at)
    if origin is typing.Annotated:
        return problems(value, members[0], at)
    if origin in (typing.Union, types.UnionType):
        return _union_problems(value, members, at)
    if origin is typing.Literal:
        return [] if value in members else [f"{at}: {value!r} is not one of {members}"]
    if origin is dict and isinstance(value, dict):
        return [each for key, member in value.items() for each in problems(member, members[1], f"{at}.{key}")]
    if origin not in (None, dict) and isinstance(value, list):
        return [each for key, member in enumerate(value) for each in problems(member, members[0], f"{at}.{key}")]
    if _is_model(kind):
        return _object_problems(value, _fields(kind), at)
    fits = type(value) is kind or (kind is float and type(value) is int)
    return [] if fits else [f"{at}: {value!r} is not {getattr(kind, '__name__', kind)}"]


def _union_problems(value, members, at):
    if any(typing.get_origin(each) is typing.Literal for each in members):
        # The SDK adds Any to each enum, for values that are newer than it.
        members = [each for each in members if each is not typing.Any]
    if value is not None:
        members = [each for each in members if each is not type(None)]
    if isinstance(value, dict):
        tagged = [each for each in members if _is_model(each) and "type" in each.model_fields]
        members = [each for each in tagged if each.model_fields["type"].default == value.get("type", "")] or members
    attempts = [problems(value, each, at) for each in members]
    return min(attempts, key=len)


def _object_problems(value, fields, at):
    if not isinstance(value, dict):
        return [f"{at}: {value!r} is not an object"]
    found = [f"{at}.{key}: missing" for key, (_, required) in fields.items() if required and key not in value]
    for key, member in value.items():
        found += problems(member, fields[key][0], f"{at}.{key}") if key in fields else [f"{at}.{key}: unknown key"]
    return found


def _is_model(kind):
    return inspect.isclass(kind) and issubclass(kind, pydantic.BaseModel)


@cache
def _fields(model):
    return {each.alias or name: (each.annotation, each.is_required()) for name, each in model.model_fields.items()}


def _arguments(method, *not_in_body):
    return {
        name: (each.annotation, each.default is each.empty)
        for name, each in inspect.signature(method).parameters.items()
        if each.kind is each.KEYWORD_ONLY and name not in not_in_body
    }
