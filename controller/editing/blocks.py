"""Drafts the block in which a manifest gives a vendor's own settings, and works out the edits that make it say so."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from controller.documents.files import Document
from controller.documents.variables import STAND_IN
from controller.documents.writing import Quoted, is_writable
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import Drafter, drafted_document
from controller.editing.editor import Editor, ManifestEdit
from controller.editing.layers import Place
from controller.editing.secrets import CredentialVariables
from controller.editing.tools import EARLIER_SECRET
from controller.manifests.blocks import item_kinds
from controller.model.desired import TEST_REFS, Agent, StoredName, Tool, setting_name
from controller.model.errors import some
from controller.model.links import Link, links_in, renamed_links
from controller.model.public import PublicChange
from controller.model.settings import SettingsShape, without_path
from controller.model.values import (
    ABSENT,
    Definition,
    FieldPath,
    as_mapping,
    dig,
    leaves,
    map_leaves,
    origin_of,
    same,
    without_nulls,
)
from controller.platforms import platform_of
from controller.redaction.credentials import masked
from controller.redaction.scrubbing import with_masked_names
from controller.redaction.spans import RandomLooking, Suspect

_UNWRITABLE = "no manifest can hold its value"


class BlockDraft:
    """One manifest's block. Its values have a `Link` for each id, and each secret under its name in the vault."""

    def __init__(
        self,
        shape: SettingsShape,
        kind: str,
        block: Definition,
        declared: Declared,
        drafter: Drafter,
        with_names: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        """`block` is what the manifest says now. `with_names` puts links in place of the ids in it."""
        self.shape, self._kind = shape.showing(declared.environment.harmless), kind
        self._declared, self._drafter, self._with_names = declared, drafter, with_names
        self.before: Definition = with_names(block)
        self.changes: dict[Place, Any] = {}  # the new value at each place, which is ABSENT for an entry that goes
        self.refused: dict[Place, tuple[str, Any]] = {}  # the changes that cannot be written, each after its reason
        self.adopted: set[Place] = set()  # the places that the manifest did not own
        self._renamed: Callable[[Any], Any] = lambda value: value

    def label(self, place: Place) -> str:
        return setting_name((self.shape.name, *place))

    def after(self, places: Iterable[Place] | None = None) -> Definition:
        """Return the block with these changes made, or with all."""
        block = self.before
        for place in self.changes if places is None else places:
            block = _with(block, place, self.changes[place])
        return block

    def follow_renames(self, renamed: Callable[[Any], Any]) -> None:
        """`renamed` gives the links in a value their new names."""
        self._renamed, new = renamed, renamed(self.before)
        for place in self.shape.differing_places(self.before, new):
            self.put(place, dig(new, *place))

    def take(self, place: Place, live: Definition) -> None:
        """Make the block agree with the live settings at one place."""
        value = self.shape.followed(dig(self.after(), *place), dig(live, *place), place)
        self.put(place, value)

    def put(self, place: Place, value: Any) -> None:
        self.changes = {each: new for each, new in self.changes.items() if each[: len(place)] != place}
        self.changes[place] = ABSENT if value is None and place[:-1] in self.shape.collections else value

    def adopt(self, settings: Definition) -> None:
        """Add each of these settings that the block does not own yet."""
        for path in self.shape.owned_paths(settings):
            if not self.shape.owns(self.before, path):
                place = tuple(map(str, path))
                self.changes[place] = dig(settings, *place)
                self.adopted.add(place)

    def settle(self) -> None:
        """Move to `refused` each change that may not go into Git, or that the loader would not read back."""
        self._refuse({place: self._obstacle(place) for place in self.changes})
        if self.changes and not self._reads_back(self.after()):
            self._refuse({place: _UNWRITABLE for place in self.changes if not self._reads_back(self.after([place]))})

    def _refuse(self, reasons: Mapping[Place, str | None]) -> None:
        self.refused |= {place: (reason, self.changes.pop(place)) for place, reason in reasons.items() if reason}

    def _obstacle(self, place: Place) -> str | None:
        old, new, variables = dig(self.before, *place), self.changes[place], self._drafter.variables
        if new is ABSENT:
            return None
        if not is_writable([place, new]):
            return _UNWRITABLE
        if self._is_other_version(old, new):
            return EARLIER_SECRET
        # One that the manifest gives already stays as it is written, but a second copy would be in the clear.
        gained = Counter(self.shape.credentials(new, place)) - Counter(self.shape.credentials(old, place))
        found = [each for each in gained if not (isinstance(each, RandomLooking) and self._declared.spells_out(each))]
        if not found or (variables and variables.covers(found)):
            return None
        if variables or self.shape.holds_mask(new, place):
            return "no variable can hold its credential, so give that by hand"
        remedy = ", or plainHeaders or plainValues if it is none" if any(isinstance(e, Suspect) for e in found) else ""
        return f"it seems to hold a credential, so use --secrets-as-vars{remedy}"

    def _is_other_version(self, old: Any, new: Any) -> bool:
        """Tell whether a value moves to another version of a secret whose version the project declares."""
        ours, theirs = ({link.name for link in links_in(side) if link.kind == "secret"} for side in (old, new))
        declared, forms = self._drafter.declared_names, self._declared.environment.platform.secret_forms
        versioned = {declared[name] for name in ours if declared.get(name, name) != name}
        # A manifest can only mean the declared version by the bare name.
        return any(
            StoredName.parse(name, forms).unversioned in versioned or self._drafter.stored_names.get(name, name) != name
            for name in theirs - ours
        )

    def _reads_back(self, block: Definition) -> bool:
        manifest = {"kind": self._kind.capitalize(), "name": "draft", self.shape.name: {}, **self.spelt(block)}
        document = drafted_document(manifest)
        return bool(document and self.is_said_by(document, block))

    def is_said_by(self, document: Document, block: Definition) -> bool:
        """Tell whether a manifest is valid, and has this block."""
        item = self._declared.read(document)
        if not isinstance(item, Agent | Tool):
            return False
        found = item.settings if isinstance(item, Agent) else body_of(item.definition)
        found = self._with_names(renamed_links(found, "secret", self._drafter.stored_names))
        left, right = map(self._renamed, (found, block))
        has_links = sum(1 for _ in links_in(left)) == sum(1 for _ in links_in(right))
        return has_links and same(without_nulls(left), without_nulls(right))

    def spelt(self, block: Definition) -> dict[str, Any]:
        """Return the manifest's keys for a block: secrets by their manifests' names, and credentials as variables."""
        rest = renamed_links(without_path(block, [TEST_REFS]), "secret", self._drafter.declared_names)
        variables = self._drafter.variables
        keys: dict[str, Any] = {}
        if TEST_REFS in block:
            keys[TEST_REFS] = [each.name if isinstance(each, Link) else each for each in block[TEST_REFS] or ()]
        if rest:
            keys[self.shape.name] = with_variables(self.shape, rest, variables) if variables else rest
        return keys

    def local_places(self, others: Iterable[str], homes: Mapping[str, Collection[str]], *, is_new: bool) -> set[Place]:
        """Return the changes that those of these environments which read the block too must not get.

        `homes` gives the other environments that know each tool. A new manifest has no shared host to keep.
        """
        environments, shape = self._declared.config.environments, self.shape
        readers = {name for name in self._declared.real(set(others)) if environments[name].platform.name == shape.name}
        before, kinds = self._renamed(self.before), item_kinds(platform_of(self._declared.environment))

        def ties(value: Definition) -> set[str]:
            texts = ((path, leaf) for path, leaf in leaves(value) if leaf and isinstance(leaf, str))
            found = set()
            for path, text in texts:
                if shape.ids.get(path) or path in shape.of_the_account:
                    found.add(text)
                elif not is_new and "://" in text and len(text.split()) == 1:
                    found.add(origin_of(text))
            for link in links_in(value):
                known = homes.get(link.name, readers) if link.kind == "tool" else readers
                if not readers.issubset(self._declared.homes[link.kind, link.name] if link.kind in kinds else known):
                    found.add(link.name)
            return found

        def is_local(place: Place, new: Any) -> bool:
            lost = _tools_in(shape, before, place) - _tools_in(shape, _with(before, place, new), place)
            return bool(lost or ties(_with({}, place, new)) - ties(_with({}, place, dig(before, *place) or ABSENT)))

        return {place for place, new in self.changes.items() if readers and is_local(place, new)}

    def fields(self, local: Collection[Place]) -> dict[str, Any]:
        """Return the keys that give the block in a new manifest."""
        fields = self.spelt(self.after(place for place in self.changes if place not in local))
        if own := self.spelt(self.after(place for place in self.changes if place in local)):
            fields["overrides"] = {self._declared.environment.name: own}
        return fields

    def note_left_out(self, editor: Editor, about: Manifest[Any] | str, *, is_needed: bool = False) -> None:
        """Note the settings that were not adopted. Without a collection, a copy of the agent would lack a part."""
        groups: dict[tuple[bool, str], list[str]] = {}
        for place, (reason, value) in self.refused.items():
            if place in self.adopted:
                groups.setdefault((is_needed or isinstance(value, dict | list), reason), []).append(self.label(place))
        for (matters, reason), labels in groups.items():
            editor.note("left" if matters else "skipped", about, f"{some(labels, 10)}: left out; {reason}")

    def shown(self, place: Place, new: Any) -> PublicChange:
        """Return a change from the manifest's value as a plan would show it."""
        sides = (dig(self.before, *place), None if new is ABSENT else new)
        before, after = (self.shape.replace_credentials(place, side, masked) for side in sides)
        return with_masked_names(PublicChange(self.label(place), before, after, "unknown", "setting"))


def body_of(definition: Definition) -> Definition:
    """Return what the block of an item, such as a test, holds. The name stands beside the block."""
    return without_path(definition, ["name"])


def _with(block: Any, place: Place, value: Any) -> Definition:
    """Return a copy with a value set or removed. What is not touched is shared."""
    result = dict(as_mapping(block))
    result[place[0]] = _with(result.get(place[0]), place[1:], value) if place[1:] else value
    return {key: item for key, item in result.items() if item is not ABSENT}


def with_variables(shape: SettingsShape, block: Definition, variables: CredentialVariables) -> Definition:
    """Put in a variable for each credential. One for text is quoted, so that a PIN does not come back as a number."""
    texts = {path for path, leaf in leaves(block) if isinstance(leaf, str)}

    def quoted(path: FieldPath, leaf: Any) -> Any:
        return Quoted(leaf) if path in texts and STAND_IN.fullmatch(leaf) else leaf

    return {key: map_leaves(variables.hidden(shape, key, value), quoted, (key,)) for key, value in block.items()}


def _tools_in(shape: SettingsShape, block: Definition, place: Place) -> set[str]:
    """Return what a block gives at a place: the tools and tests that it links to, and built-in tools that are on."""
    unit = shape.part_of(block, [place])
    names = {link.name for link in links_in(dig(block, *place)) if link.kind in ("tool", "test")}
    found = [(path, leaf) for path, leaf in leaves(unit) if shape.built_in_tools.around(path)]
    off = {path[:-1] for path, leaf in found if path[-1] == "enabled" and leaf is False}
    return names | {str(leaf) for path, leaf in found if path[-1] == "name" and path[:-1] not in off}


class BlockEdit(ManifestEdit):
    """Each edit is labelled with its setting, so that one which is refused holds back no other."""

    def __init__(self, manifest: Manifest[Any], declared: Declared) -> None:
        super().__init__(manifest, declared)
        self._block: BlockDraft | None = None
        self._places: dict[str, list[Place]] = {}  # by label

    def add_block(self, block: BlockDraft, homes: Mapping[str, Collection[str]]) -> None:
        self._block, name = block, block.shape.name
        local = block.local_places(self.declared.real_holders(self.manifest.document), homes, is_new=False)
        self.settings = {(name, *place): place in local for place in block.changes if place != (TEST_REFS,)}
        self.local_keys |= {TEST_REFS} if (TEST_REFS,) in local else set()
        for place in block.changes:
            is_one_of_many = place in block.adopted and place not in local and place != (TEST_REFS,)
            self._places.setdefault(name if is_one_of_many else block.label(place), []).append(place)
        before = block.spelt(block.before) if block.changes else {}
        for label, places in self._places.items():
            key = TEST_REFS if label == TEST_REFS else name
            self.revision.edits[label] = {key: (before.get(key, ABSENT), block.spelt(block.after(places))[key])}
        for place, (reason, _) in block.refused.items():
            if place not in block.adopted:
                self.revision.refuse([block.label(place)], reason)

    def proves(self, document: Document, labels: Collection[str]) -> bool:
        places = [place for label in labels for place in self._places.get(label, ())]
        if self._block and places:
            return self._block.is_said_by(document, self._block.after(places))
        return super().proves(document, labels)

    def changes_left(self) -> tuple[PublicChange, ...]:
        if (block := self._block) is None:
            return ()
        unmade = [place for label in self.revision.refused for place in self._places.get(label, ())]
        values = {place: block.changes[place] for place in unmade} | {p: new for p, (_, new) in block.refused.items()}
        return tuple(block.shown(place, new) for place, new in values.items() if place not in block.adopted)
