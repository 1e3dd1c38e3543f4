"""Which function answers which request."""

import re
from collections.abc import Callable

from controller.sandbox.atoms import agents, drafts, tools, vault
from controller.sandbox.atoms.answers import RefusedError, success
from controller.sandbox.atoms.organization import KEY_USER, Organization
from controller.sandbox.wire import Request, Response


def _get_user(organization: Organization, request: Request) -> Response:
    first_name, last_name = KEY_USER.name.split()
    return success(
        {
            "_id": KEY_USER.id,
            "firstName": first_name,
            "lastName": last_name,
            "userEmail": "sandbox@example.com",
            "isEmailVerified": True,
            "organizationId": organization.organization_id,
        }
    )


_BRANCH = "/agent/{}/branches/{}"
_TABLE: list[tuple[str, str, Callable[..., Response]]] = [
    ("GET", "/user", _get_user),
    ("GET", "/tool", tools.list_tools),
    ("POST", "/tool", tools.create_tool),
    ("PATCH", "/tool/{}", tools.update_tool),
    ("DELETE", "/tool/{}", tools.delete_tool),
    ("POST", "/tool/{}/duplicate", tools.duplicate_tool),
    ("GET", "/secret", vault.list_secrets),
    ("POST", "/secret", vault.create_secret),
    ("DELETE", "/secret/{}", vault.delete_secret),
    ("GET", "/agent", agents.list_agents),
    ("GET", "/agent/{}", agents.get_agent),
    ("GET", "/agent/{}/diff", agents.diff),
    ("GET", "/agent/{}/branches", agents.list_branches),
    ("GET", _BRANCH, agents.get_branch),
    ("POST", _BRANCH + "/live", agents.make_live),
    ("GET", _BRANCH + "/revisions", agents.list_revisions),
    ("GET", _BRANCH + "/revisions/{}", agents.get_revision),
    ("GET", _BRANCH + "/draft", drafts.get_draft),
    ("PUT", _BRANCH + "/draft", drafts.write_draft),
    ("DELETE", _BRANCH + "/draft", drafts.discard_draft),
    ("POST", _BRANCH + "/draft/publish", drafts.publish),
    ("POST", _BRANCH + "/draft/publish/cancel", drafts.cancel_publish),
]
_ROUTES = [(method, re.compile(path.replace("{}", "([^/]+)")), answer) for method, path, answer in _TABLE]
_OLD_VERSIONING = re.compile(r"/agent/[^/]+/(drafts|versions)(/.*)?")


def dispatch(organization: Organization, request: Request) -> Response:
    for method, path, answer in _ROUTES:
        if method == request.method and (match := path.fullmatch(request.path)):
            return answer(organization, request, *match.groups())
    if request.method != "GET" and _OLD_VERSIONING.fullmatch(request.path):
        return agents.refuse_old_versioning(organization, request)
    raise RefusedError(404, f"The sandbox does not serve {request.method} {request.path}")
