"""`frozen`: a data class that is quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which would be a fifth of an idle run. This compiles only
`__init__`, and only when the class gets its first instance.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")
_bare_dataclass: Any = partial(dataclass, repr=False, eq=False, match_args=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(*, slots: bool = False, kw_only: bool = False, order: bool = False) -> Callable[[type[T]], type[T]]:
    """Return a decorator for a class whose instances are equal if their fields are. Only mypy keeps them frozen."""

    def decorate(plain: type[T]) -> type[T]:
        # Without a docstring, `dataclass` would work one out from the signature.
        plain.__doc__ = plain.__doc__ or plain.__name__
        cls: Any = _bare_dataclass(plain, init=False, slots=slots, kw_only=kw_only)

        def first_init(self: Any, /, *values: Any, **named: Any) -> None:
            # A subclass that adds no field gets the very `__init__` that its base needs.
            cls.__init__ = _bare_dataclass(type(cls.__name__, (cls,), {"__doc__": cls.__doc__})).__init__
            cls.__init__(self, *values, **named)

        cls.__init__ = first_init
        compared = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))
        cls.__eq__ = lambda one, other: compared(one) == compared(other) if type(one) is type(other) else NotImplemented
        if order:
            cls.__lt__ = lambda one, other: compared(one) < compared(other)
        cls.__hash__ = lambda self: hash(compared(self))
        cls.__repr__ = _spelt_out
        return cls  # type: ignore[no-any-return]

    return decorate


def _spelt_out(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
