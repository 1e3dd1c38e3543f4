"""The write-only vault: /secret."""

from controller.sandbox.atoms.answers import RefusedError, object_body, success, timestamp
from controller.sandbox.atoms.organization import Organization
from controller.sandbox.atoms.records import Secret
from controller.sandbox.atoms.validation import check_secret
from controller.sandbox.wire import JsonObject, Request, Response


def list_secrets(organization: Organization, request: Request) -> Response:
    return success([_view(secret) for secret in organization.secrets.values()])


def create_secret(organization: Organization, request: Request) -> Response:
    body = object_body(request)
    check_secret(body)
    if organization.readings.repeated_secret == "refused" and body["name"] in organization.secret_names:
        raise RefusedError(400, f"A secret named {body['name']} already exists")
    return success(_view(add(organization, body["name"], body["value"])), 201)


def delete_secret(organization: Organization, request: Request, secret_id: str) -> Response:
    if secret_id not in organization.secrets:
        raise RefusedError(400, "No secret has this id")
    name = organization.secrets.pop(secret_id).name
    organization.secret_names[name] -= 1
    if not organization.secret_names[name]:
        del organization.secret_names[name]
    organization.mark_changed()
    return success("Secret deleted successfully")


def add(organization: Organization, name: str, value: str) -> Secret:
    secret = Secret(organization.new_id(), name, organization.clock(), value)
    organization.secrets[secret.id] = secret
    organization.secret_names[name] += 1
    return secret


def _view(secret: Secret) -> JsonObject:
    created = timestamp(secret.created_at)
    return {"_id": secret.id, "name": secret.name, "createdAt": created, "updatedAt": created}
