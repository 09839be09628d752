"""A frozen dataclass in all but name.

It is loaded at every launch, where importing `dataclasses` would cost 17 ms, and `typing` 13 ms.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda cls: cls


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """A subclass lists its fields as annotations, each with or without a default."""

    def __init__(self, **fields: Any) -> None:
        kind = type(self)
        for name in fields:
            if name not in kind.__annotations__:
                raise TypeError(f"{kind.__name__} has no field {name}")
        vars(self).update(fields)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**vars(self), **changes})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).__annotations__}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed: use replace")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and other.as_dict() == self.as_dict()

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"
