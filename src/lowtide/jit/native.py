"""The base class of compiled functions and callbacks, either of which may be passed to compiled code."""

from abc import abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowtide.builder.types import Signature


class Native:
    """Machine code that other machine code can call."""

    __slots__ = ()

    @property
    @abstractmethod
    def address(self) -> int: ...

    @property
    @abstractmethod
    def _signature(self) -> "Signature | None": ...

    @property
    def _throws(self) -> bool:
        return False
