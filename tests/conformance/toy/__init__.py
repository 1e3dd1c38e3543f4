"""Toy, an invented platform that toolsync knows only by its entry point. CONTRIBUTING.md walks through it."""

from typing import ClassVar, Literal

from pydantic import Field

from controller.documents.schema import Section, Text
from controller.model.kinds import Kind
from controller.platforms.base import SECRET, TOOL, Platform
from controller.redaction.prose import in_prose
from controller.tool_types.base import SecretName, ToolType
from controller.tool_types.manifest import ToolManifest


class BellManifest(ToolManifest):
    """A tool that rings a bell."""

    type: Literal["bell"]
    name: Text
    tune: Text | None = Field(None, description="What to ring.")
    secret: SecretName | None = Field(None, description="The vault secret that unlocks the bell.")


class Bell(ToolType):
    schema = BellManifest
    defaults: ClassVar = {**ToolType.defaults, "tune": "", "secret": ""}
    # `tune` has no rule, so it is masked whole.
    credential_rules: ClassVar = {"description": in_prose}
    secret_fields = ("secret",)

    def secrets(self, definition):
        return [definition["secret"]] if definition.get("secret") else []

    def with_secret_names(self, definition, names):
        name = definition.get("secret")
        return definition | {"secret": names[name]} if name in names else definition


class ToySettings(Section):
    shelf_id: Text | None = Field(None, description="Refuse a key of any other shelf.")


class Toy(Platform):
    name = "toy"
    title = "Toy"
    base_url = "http://127.0.0.1:0"
    variable_prefix = "TOY_"
    # A peal is a kind of its own: a list of bells to ring in turn. Its shape declares nothing, so it is masked whole.
    kinds: ClassVar = {"tool": TOOL, "secret": SECRET, "peal": Kind(ToolType("peal"), ("create", "update", "delete"))}
    tool_types: ClassVar = {"bell": Bell("bell")}
    settings = ToySettings
    account_setting = "shelfId"
    renames_in_place = writes_agents = writes_prompts = True
    stand_in = "tests.conformance.toy.stand_in:ToyStandIn"
    client = "tests.conformance.toy.client:ToyClient"
    doctor = "tests.conformance.toy.client:examine"
