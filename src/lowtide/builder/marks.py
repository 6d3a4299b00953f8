"""Python constants that report it when generated code comes to depend on them.

A marked number acts as the number does, and passes its marks on to whatever is computed from it. See
Note [Python's assignments].
"""

import math
import operator
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from lowtide.builder.mistakes import Site, mistake
from lowtide.builder.operators import Operators
from lowtide.builder.unit import BasicBlock


def is_number(value: object) -> bool:
    """Whether it is one of Python's or NumPy's plain numbers. A member of an enum is not."""
    return type(value) in (bool, int, float) or (type(value).__module__ == "numpy" and isinstance(value, Real))


class Mark:
    """Says that a name's value is wrong, or that it will be if the loop that is being built changes it."""

    def __init__(self, is_strict: bool, complaint: tuple[str, Site] | None = None) -> None:
        self.is_strict = is_strict  # whether it is a use when Python itself branches on the value, or indexes by it
        self.complaint = complaint  # the cause and the place, if the value is already known to be wrong
        self.was_used = False
        self.is_active = True

    def use(self) -> None:
        self.was_used = True
        if self.is_active and self.complaint is not None:
            raise mistake(*self.complaint)


class BlockMark(Mark):
    """Says that a name's value is right only in the blocks that one block dominates."""

    def __init__(self, home: BasicBlock) -> None:
        super().__init__(is_strict=True)
        self._home = home

    def use(self) -> None:
        if self.is_active:
            self._home.body.note_use(self._home)


class Marked:
    """Something that stands in for a value for as long as one function is being built."""

    __slots__ = ()
    _plain: Any
    _marks: frozenset[Mark]

    def _use(self, by_lowtide: bool) -> Any:
        for mark in self._marks:
            if by_lowtide or mark.is_strict:
                mark.use()
        return self._plain


def plain(value: object) -> Any:
    return value._plain if isinstance(value, Marked) else value


def marks_of(value: object) -> frozenset[Mark]:
    return frozenset(mark for mark in value._marks if mark.is_active) if isinstance(value, Marked) else frozenset()


def marked(value: object, marks: frozenset[Mark]) -> object:
    """A number or a str with some marks. Anything else is given back as it is."""
    if marks and is_number(value):
        return _Integer(value, marks) if isinstance(value, Integral) else _Number(value, marks)
    if marks and type(value) is str:
        text = _Text(value)
        text._plain, text._marks = value, marks
        return text
    return value


def _is_called_by_lowtide() -> bool:
    return bool(sys._getframe(2).f_globals.get("__name__", "").startswith("lowtide."))


def _arithmetic(function: Callable[..., object], is_reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Marked, *others: object) -> object:
        if others and isinstance(others[0], Operators):
            return NotImplemented
        operands = (*others, self) if is_reflected else (self, *others)
        if _is_called_by_lowtide():
            return function(*(each._use(True) if isinstance(each, Marked) else each for each in operands))
        return marked(function(*map(plain, operands)), frozenset().union(*map(marks_of, operands)))

    return apply


def _conversion(function: Callable[[Any], object]) -> Callable[..., Any]:
    return lambda self: function(self._use(_is_called_by_lowtide()))


class _StandIn(Marked):
    """It is no subclass of its value's type, since Python would then read the value without asking."""

    __slots__ = ("_marks", "_plain")

    def __init__(self, value: object, marks: frozenset[Mark]) -> None:
        self._plain, self._marks = value, marks

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":  # which `isinstance` asks for
            return type(self._plain)
        return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return repr(self._plain)


class _Number(_StandIn):
    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain if name.startswith("__") else self._use(_is_called_by_lowtide()), name)

    def __format__(self, specification: str) -> str:
        return format(self._plain, specification)

    def __hash__(self) -> int:
        return hash(self._plain)

    def __reduce_ex__(self, _: object) -> tuple[type, tuple[object]]:
        """Copy and pickle it as the plain number."""
        return type(self._plain), (self._plain,)

    __bool__, __int__, __float__ = _conversion(bool), _conversion(int), _conversion(float)
    __neg__, __pos__, __abs__ = _arithmetic(operator.neg), _arithmetic(operator.pos), _arithmetic(abs)
    __invert__, __round__, __trunc__ = _arithmetic(operator.invert), _arithmetic(round), _arithmetic(math.trunc)


class _Integer(_Number):
    __slots__ = ()
    __index__ = _conversion(int)


class _Text(Marked, str):
    """The builder encodes whatever text it puts in the generated code."""

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        return str.encode(self._use(_is_called_by_lowtide()), encoding, errors)


class MarkedSequence(_StandIn):
    """Stands for a list or a `bytes`. To add to it or to show it is no use of it, but anything else is."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain if name in ("append", "extend", "clear") else self._use(True), name)

    def __iadd__(self, more: object) -> "MarkedSequence":
        value = self._plain
        value += more
        return MarkedSequence(value, self._marks)


def _reader(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(self._use(True), name)(*arguments)


def _define_operators() -> None:
    for name in "len iter getitem setitem contains add mul eq ne hash".split():
        setattr(MarkedSequence, f"__{name}__", _reader(f"__{name}__"))
    for name in "add sub mul truediv floordiv mod pow and or xor lshift rshift divmod".split():
        function = getattr(operator, f"__{name}__", divmod)
        setattr(_Number, f"__{name}__", _arithmetic(function))
        setattr(_Number, f"__r{name}__", _arithmetic(function, is_reflected=True))
    for name in "lt le gt ge eq ne".split():
        setattr(_Number, f"__{name}__", _arithmetic(getattr(operator, name)))


_define_operators()
