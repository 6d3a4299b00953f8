"""The binding environment: where each variable is, and what is known of it.

Note [Who knows where a variable is]
A variable has an element for each part of its shape: none if it is void, and several if it is an unboxed
tuple. The environment keeps each element's representation, its lambda form and tag, and its location. That is
stable if it is a static label or a literal, which no closure need capture and no call need save. Otherwise
it is a Cmm local, which variables with one value share.

The rest is left to Cmm, which sees the whole procedure. A local starts as an offset from the heap pointer, or
a load at an offset from the current closure, and sinking puts that off until it is wanted. Stack layout gives
it a stable home in a slot when a call must keep it, drops its volatile one at that call, and frees the slot
when the local dies, which is when the last variable that shares it does. See Note [Two homes].
"""

from collections.abc import Sequence
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import Address, Expression, Local, literal, reinterpret
from lowtide.frontends.stg.layout import TYPE_OF, constructor_tag, function_tag
from lowtide.frontends.stg.syntax import Atom, Constructor, Literal, Rep, Variable
from lowtide.ir.arithmetic import encode_float
from lowtide.ir.types import F32, F64


class Form:
    """What is known of the closure that a lifted element points at."""

    __slots__ = ("arity", "entry", "is_evaluated", "may_be_function", "tag")

    def __init__(
        self, is_evaluated: bool = False, may_be_function: bool = True, tag: int = 0, arity: int = 0, entry: str = ""
    ) -> None:
        self.is_evaluated = is_evaluated
        self.may_be_function = may_be_function
        self.tag = tag
        self.arity = arity  # of a function whose code is known
        self.entry = entry


def unknown(variable: Variable) -> Form:
    return _ANYTHING if variable.may_be_function else _DATA


def function_form(arity: int, entry: str) -> Form:
    return Form(True, True, function_tag(arity), arity, entry)


def constructor_form(constructor: Constructor) -> Form:
    return Form(True, False, constructor_tag(constructor))


_ANYTHING: Final = Form()
_DATA: Final = Form(may_be_function=False)
EVALUATED: Final = Form(is_evaluated=True)
EVALUATED_DATA: Final = Form(is_evaluated=True, may_be_function=False)


class Element:
    """One part of a variable's value: its representation, where it is, and what is known of it."""

    __slots__ = ("form", "location", "rep")

    def __init__(self, rep: Rep, location: Expression, form: Form = _ANYTHING) -> None:
        self.rep = rep
        self.location = location
        self.form = form

    def known_as(self, form: Form) -> "Element":
        return Element(self.rep, self.location, form)

    @property
    def is_stable(self) -> bool:
        return not isinstance(self.location, Local)

    @property
    def is_evaluated(self) -> bool:
        return self.rep is not Rep.LIFTED or self.form.is_evaluated


def fit(b: Builder, elements: list[Element], shape: Sequence[Rep]) -> list[Element]:
    """Give elements another shape. They differ only after a coercion, or in code that is never reached."""
    padded = elements + [Element(rep, literal(0, TYPE_OF[rep])) for rep in shape[len(elements) :]]
    return [
        x if x.rep is rep else Element(rep, b.hold(reinterpret(x.location, TYPE_OF[rep]), TYPE_OF[rep]))
        for x, rep in zip(padded, shape, strict=False)
    ]


def static_closure(symbol: str, form: Form) -> Element:
    return Element(Rep.LIFTED, Address(f"{symbol}_closure", form.tag), form)


class TopLevel:
    """The bindings of a module, and those that it imports."""

    def __init__(self, module: p.Module) -> None:
        self.module = module
        self.own: dict[Variable, Element] = {}
        self.imported: dict[Variable, Element] = {}
        self.c_symbols: set[str] = set()

    def find(self, variable: Variable) -> Element:
        return self.own.get(variable) or self.imported.get(variable) or self._import(variable)

    def _import(self, variable: Variable) -> Element:
        known, symbol = variable.imported, variable.symbol
        if known is None:
            raise LookupError(f"'{variable.name}' is not in scope")
        if variable.shape == (Rep.WORD,):
            element = Element(Rep.WORD, Address(f"{symbol}_bytes"))
        elif known.constructor is not None:
            element = static_closure(symbol, constructor_form(known.constructor))
        elif known.arity:
            element = static_closure(symbol, function_form(known.arity, f"{symbol}_info"))
        else:
            element = static_closure(symbol, unknown(variable))
        self.imported[variable] = element
        return element

    def literal(self, atom: Literal) -> Element:
        value = atom.value
        if isinstance(value, bytes):
            return Element(atom.rep, self.module.string(value))
        if isinstance(value, str):
            self.c_symbols.add(value)
            return Element(atom.rep, Address(value))
        type_ = TYPE_OF[atom.rep]
        bits = encode_float(F32 if atom.rep is Rep.FLOAT else F64, value) if type_.is_float else int(value)
        return Element(atom.rep, literal(bits, type_))


class Environment:
    """The variables of one procedure. Lookup goes from its locals to the top level, and then to the imports."""

    def __init__(self, top_level: TopLevel) -> None:
        self._top_level = top_level
        self._locals: dict[Variable, list[Element]] = {}
        self.aliases: list[tuple[str, Local]] = []

    def bind(self, variable: Variable, elements: list[Element]) -> None:
        """Say where a variable is. The first variable to have a local gives it its name."""
        self._locals[variable] = elements
        for element in [] if variable.name == "_" else elements:
            if isinstance(local := element.location, Local) and local.name != variable.name:
                if local.name in ("", "_"):
                    local.name = variable.name
                else:
                    self.aliases.append((variable.name, local))

    def find(self, atom: Atom) -> list[Element]:
        if isinstance(atom, Literal):
            return [self._top_level.literal(atom)]
        if atom in self._locals or not atom.shape:
            return self._locals.get(atom, [])
        return [self._top_level.find(atom)]

    def find_all(self, atoms: list[Atom]) -> list[Element]:
        return [element for atom in atoms for element in self.find(atom)]
