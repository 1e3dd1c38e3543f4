"""Converts an organization to and from its stored JSON, format 1."""

from collections import Counter

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from controller.sandbox.atoms.state import Agent, ById, Organization, ReferenceIndex, Secret
from controller.sandbox.protocol import JsonObject, typed


class _Stored(BaseModel):
    # An unknown key is refused, so that renaming a field cannot silently lose what older files hold under it.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")

    last_serial: int
    tools: list[JsonObject]
    secrets: ById[Secret]
    agents: ById[Agent]
    documents: dict[str, str] = {}
    organization_id: str | None = None


def dump(organization: Organization) -> JsonObject:
    stored = _Stored.model_construct(None, **vars(organization) | {"tools": list(organization.tools.values())})
    document = stored.model_dump(by_alias=True, exclude={"organization_id"}, warnings=False)
    # These keys are newer than the format, so a file has them only where they hold something.
    for holder, key in [(document, "documents"), *((agent, "details") for agent in document["agents"])]:
        if not holder[key]:
            del holder[key]
    return document


def load(organization: Organization, document: JsonObject) -> None:
    stored = _Stored.model_validate(document)
    for tool in stored.tools:
        for key, kind in (("toolId", str), ("_id", str), ("definition", dict)):
            typed(tool[key], kind)
    references, scans = ReferenceIndex(), []
    for agent in stored.agents.values():
        if agent.live_branch_id not in (None, *agent.branches):
            raise ValueError("the live branch is missing")
        for branch in agent.branches.values():
            if not branch.revisions or (branch.draft and not branch.draft.edits):
                raise ValueError("a branch or a draft has no revision")
            references.update(branch)
            if branch.draft and (scan := branch.draft.latest.scan) and scan.state == "running":
                scans.append((scan.ends_at, agent.id, branch.id))

    organization.organization_id = stored.organization_id or organization.organization_id
    organization.last_serial = stored.last_serial
    organization.tools = {tool["toolId"]: tool for tool in stored.tools}
    organization.secrets = stored.secrets
    organization.secret_names = Counter(secret.name for secret in stored.secrets.values())
    organization.agents = stored.agents
    organization.documents = stored.documents
    organization.references = references
    organization.scan_queue = sorted(scans)
    organization.unlisted_writes.clear()
