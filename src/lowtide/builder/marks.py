"""Python constants that report it when generated code comes to depend on them.

A marked number acts as the number does, and passes its marks on to whatever is computed from it. See
Note [Python's assignments].
"""

import builtins
import math
import operator
import sys
from collections.abc import Callable, Container
from numbers import Integral, Real
from types import MethodDescriptorType
from typing import Any

from lowtide.builder.mistakes import Site, mistake, user_frame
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


class RecipeMark(Mark):
    """Says that a value is wrong if some code uses it. To the helper that keeps it, it is a code generator's own."""

    def __init__(self, complaint: tuple[str, Site], code_ids: Container[int]) -> None:
        super().__init__(True, complaint)
        self._code_ids = code_ids

    def use(self) -> None:
        if id(user_frame().f_code) in self._code_ids:
            super().use()


class BlockProbe(Mark):
    """Finds the blocks that use a number. It was bound in the block `home`."""

    def __init__(self, home: BasicBlock) -> None:
        super().__init__(is_strict=True)
        self.home = home
        self.users: set[BasicBlock] = set()

    def use(self) -> None:
        if self.is_active:
            self.users.add(self.home.body.block)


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
    """The builder encodes whatever text it puts in the generated code. What else it does with text is no use."""

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        return str.encode(self._use(_is_called_by_lowtide()), encoding, errors)

    def __radd__(self, other: str) -> object:
        return marked(other + self._plain, self._marks)


def _text_method(function: Callable[..., object]) -> Callable[..., Any]:
    """Text that is made from marked text is marked too. Any other answer about it is a use."""

    def apply(self: Marked, *arguments: object, **keywords: object) -> object:
        result = function(self._plain, *arguments, **keywords)
        if type(result) is str:
            return marked(result, self._marks)
        if not _is_called_by_lowtide():
            self._use(False)
        return result

    return apply


class MarkedObject(_StandIn):
    """Stands for a container, a function or the like. To add to it or to show it is no use of it, but all else is."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain if name in ("append", "add", "extend", "clear") else self._use(True), name)

    def __iadd__(self, more: object) -> "MarkedObject":
        value = self._plain
        value += more
        return MarkedObject(value, self._marks)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return self._use(True)(*arguments, **keywords)


class MarkedMapping(MarkedObject):
    """Stands for a dict in which only some keys are wrong, until they are assigned to again."""

    __slots__ = ("_keys",)

    def __init__(self, value: object, marks: frozenset[Mark], keys: set[object]) -> None:
        super().__init__(value, marks)
        self._keys = keys

    def _for_key(self, key: object) -> Any:
        return self._use(True) if key in self._keys else self._plain

    def get(self, key: object, default: object = None) -> Any:
        return self._for_key(key).get(key, default)

    def __getitem__(self, key: object) -> Any:
        return self._for_key(key)[key]

    def __contains__(self, key: object) -> bool:
        return key in self._for_key(key)

    def __setitem__(self, key: object, value: object) -> None:
        self._keys.discard(key)
        self._plain[key] = value


def _reader(function: Callable[..., object], is_reflected: bool = False) -> Callable[..., Any]:
    if is_reflected:
        return lambda self, other: function(other, self._use(True))
    return lambda self, *arguments: function(self._use(True), *arguments)


def _define_operators() -> None:
    for name in "len iter next reversed hash bool int float complex abs".split():
        setattr(MarkedObject, f"__{name}__", _reader(getattr(builtins, name)))
    for name in "getitem setitem delitem contains index neg eq ne lt le gt ge".split():
        setattr(MarkedObject, f"__{name}__", _reader(getattr(operator, name)))
    for name in "add sub mul truediv and or xor".split():
        setattr(MarkedObject, f"__{name}__", _reader(getattr(operator, f"__{name}__")))
        setattr(MarkedObject, f"__r{name}__", _reader(getattr(operator, f"__{name}__"), is_reflected=True))
    for name, method in vars(str).items():
        if isinstance(method, MethodDescriptorType) and name[0] != "_" and name not in vars(_Text):
            setattr(_Text, name, _text_method(method))
    for name in "len iter contains getitem add mul rmul mod hash eq ne lt le gt ge".split():
        setattr(_Text, f"__{name}__", _text_method(getattr(str, f"__{name}__")))
    for conversion in int, float:
        setattr(_Text, f"__{conversion.__name__}__", _text_method(conversion))
    for name in "add sub mul truediv floordiv mod pow and or xor lshift rshift divmod".split():
        function = getattr(operator, f"__{name}__", divmod)
        setattr(_Number, f"__{name}__", _arithmetic(function))
        setattr(_Number, f"__r{name}__", _arithmetic(function, is_reflected=True))
    for name in "lt le gt ge eq ne".split():
        setattr(_Number, f"__{name}__", _arithmetic(getattr(operator, name)))


_define_operators()
