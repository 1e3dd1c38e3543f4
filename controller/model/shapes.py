"""`Shape`: how the objects of a library kind are compared, merged and masked."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from dataclasses import replace as changed
from typing import Any, NamedTuple, Self

from controller.model.frozen import frozen
from controller.model.values import EMPTY, Definition, FieldPath, comparable, map_leaves, same

# Given a credential, returns what to put in its place.
Replace = Callable[[str], str]


class Harmless(NamedTuple):
    """What a project says holds no credential, though it would be masked to be careful."""

    headers: frozenset[str] = frozenset()  # their names, in lower case
    values: frozenset[str] = frozenset()


NONE_HARMLESS = Harmless()


@frozen()
class Shape:
    """As it is, this describes an opaque JSON object: all of it is compared, and all but its name is masked."""

    name: str
    harmless: Harmless = field(default=NONE_HARMLESS, compare=False, repr=False)

    @classmethod
    def of(cls, shape: "Shape") -> Self:
        """Return a shape as the subclass that it is known to be."""
        assert isinstance(shape, cls)
        return shape

    # Comparing and merging

    def canonical(self, definition: Definition) -> Definition:
        """Return the form in which definitions are compared. Empty fields are left out."""
        return {name: comparable(value) for name, value in definition.items() if value not in EMPTY}

    def aligned(self, definition: Definition, like: Definition) -> Definition:
        """Return a definition or form with each list whose order means nothing in the order of `like`."""
        return definition

    def agree(self, left: Definition, right: Definition) -> bool:
        """Tell whether two forms, or two definitions, are equal but for an order that means nothing."""
        return same(self.aligned(left, right), right)

    def over(self, definition: Definition, remote: Definition) -> Definition:
        """Return what a definition asks the remote object to be, where what it does not write is left alone."""
        return definition

    def merged(self, definition: Definition, remote: Definition) -> Definition:
        """Return what an update of the remote object sends."""
        return definition

    # Showing a change

    def outlines(self, before: Definition, after: Definition) -> tuple[Definition, Definition]:
        """Return two forms with their parts under the paths, and in the order, that a plan gives them."""
        return self.aligned(before, after), after

    def has_entries(self, path: FieldPath) -> bool:
        """Tell whether a plan shows a mapping that is added or removed at this path entry by entry."""
        return False

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        """Tell whether a plan shows a mapping in one piece, since one entry says if another is a credential."""
        return False

    # Secrets and credentials

    def secrets(self, definition: Definition) -> list[str]:
        """Return the names of the vault secrets that the object needs."""
        return []

    def with_secret_names(self, definition: Definition, names: Mapping[str, str]) -> Definition:
        """Return the definition with the secrets that it names renamed."""
        return definition

    def showing(self, harmless: Harmless) -> Self:
        """Return this shape as it is in a project where these headers and values hold no credential."""
        return self if harmless == self.harmless else changed(self, harmless=harmless)

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        """Return a copy of the value at this path of a definition, with each credential in it replaced."""

        def hide(place: FieldPath, leaf: Any) -> Any:
            return leaf if leaf is None or isinstance(leaf, bool) or place == ("name",) else replace(str(leaf))

        return map_leaves(value, hide, path)

    def credentials(self, value: Any, path: FieldPath = (), secret_names: Collection[str] = ()) -> list[str]:
        """Return the credentials in a definition, or in the value at this path of one."""
        found: list[str] = []

        def note(text: str) -> str:
            found.append(text)
            return text

        self.replace_credentials(path, value, note, secret_names)
        return found
