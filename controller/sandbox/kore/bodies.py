"""Check the body of a POST."""

from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.wire import JsonObject, Request


def checked_body(request: Request, choices: dict[str, tuple[object, ...]], *other_keys: str) -> JsonObject:
    body = request.json
    if not isinstance(body, dict):
        raise invalid("The body must be a JSON object")
    for key, value in body.items():
        if key in other_keys:
            continue
        if key not in choices:
            raise invalid(f"Unrecognized key: {key}")
        # Python takes 0 for False, and JSON does not.
        if not any(type(value) is type(choice) and value == choice for choice in choices[key]):
            raise invalid(f"The value of {key} is not supported")
    return body


def invalid(message: str) -> RefusedError:
    return RefusedError(400, message, "VALIDATION_ERROR")
