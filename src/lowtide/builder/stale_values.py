"""The stand-in for a Value that a Python name was rebound to. See Note [Python's assignments]."""

from typing import Any

from lowtide.builder.marks import Mark, Marked
from lowtide.builder.values import Value


class StaleValue(Marked, Value):
    """Stands for what a name was rebound to, and is refused as an operand."""

    __slots__ = ("_marks", "_plain")

    def __init__(self, model: Value, value: object, mark: Mark) -> None:
        for name, item in ("type", model.type), ("_unit", model._unit), ("_plain", value), ("_marks", {mark}):
            object.__setattr__(self, name, item)

    def __getattr__(self, name: str) -> Any:
        """Report a use. The slots for the operand and the block are unset, so reading them comes here."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._use(True), name)
