"""The typed form of STG.

Each variable is one object, bound in one place, so there are no scopes to resolve. Programs nest as deeply
as they are long, so whatever walks them keeps its own stack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from lowtide.support.errors import Place


class Rep(Enum):
    """How one element of a value is held."""

    LIFTED = "ptr"  # a collected pointer, perhaps to a thunk
    UNLIFTED = "ref"  # a collected pointer to an array or a cell, which is never evaluated
    WORD = "int"  # any 64 bits that the collector leaves alone: an integer, a character or an address
    BITS8 = "int8"
    BITS16 = "int16"
    BITS32 = "int32"
    FLOAT = "float"
    DOUBLE = "double"


Shape = tuple[Rep, ...]  # no elements for a void value, one for a plain one, and several for an unboxed tuple


@dataclass(slots=True, eq=False, repr=False)
class DataType:
    """An algebraic type. If no constructor has fields, the table `{symbol}_closure_tbl` lists them."""

    name: str
    symbol: str
    constructors: "list[Constructor]" = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class Constructor:
    """A constructor, whose table is `{symbol}_con_info`. With no fields, its one value is `{symbol}_closure`."""

    name: str  # as the info table describes it
    symbol: str
    type: DataType
    index: int
    fields: list[Shape]


@dataclass(slots=True, eq=False)
class Import:
    """What is known of a binding in another module."""

    arity: int = 0  # of a function, counting each element of its parameters, and one for a void
    constructor: Constructor | None = None
    reaches_cafs: bool = True


@dataclass(slots=True, eq=False)
class Variable:
    """A variable. A top-level or imported one has a symbol: it is `{symbol}_closure`, with code `{symbol}_info`.

    One that is bound to a string is `{symbol}_bytes`.
    """

    name: str
    shape: Shape
    may_be_function: bool = True  # if not, it can be evaluated by entering it
    symbol: str = ""
    is_exported: bool = False
    imported: Import | None = None
    place: Place | None = None


@dataclass(slots=True)
class Literal:
    """An integer, a float, the address of a C symbol by its name, or that of some bytes with a zero after them."""

    rep: Rep
    value: int | float | str | bytes


Atom = Variable | Literal


@dataclass(slots=True, eq=False)
class Apply:
    """Call a function or jump to a join point. With no arguments, give the variable's value, evaluated."""

    function: Variable
    arguments: list[Atom]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Construct:
    constructor: Constructor
    arguments: list[Atom]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Values:
    """An unboxed tuple of all the elements of some atoms, none of them evaluated. It also gives a literal."""

    arguments: list[Atom]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Primitive:
    """A call of a primop from `primops.py`. Void arguments are ignored. `tagToEnum#` says which type it gives."""

    name: str
    arguments: list[Atom]
    type: DataType | None = None
    place: Place | None = None


@dataclass(slots=True, eq=False)
class CmmCall:
    """A call to a Cmm procedure, with the arguments in the registers from R1."""

    label: str
    arguments: list[Atom]
    place: Place | None = None


@dataclass(slots=True, eq=False)
class ForeignCall:
    """A call to C. An `UNLIFTED` argument is passed as the address so many bytes into it as `offsets` says."""

    target: Atom
    arguments: list[Atom]
    result: Shape
    offsets: dict[int, int] = field(default_factory=dict)  # by the argument's position
    safety: str = "unsafe"  # or "safe" or "interruptible", which may call back, and let other threads run
    place: Place | None = None
    fixed_count: int | None = None  # of the arguments before `...`, if the call says that its callee is variadic


@dataclass(slots=True, eq=False, repr=False)
class Lambda:
    """A function, or with no parameters a thunk. One that is not `updatable` is evaluated each time."""

    parameters: list[Variable]
    body: "Expression"
    updatable: bool = True


@dataclass(slots=True, eq=False, repr=False)
class Let:
    """Allocate closures, which may all refer to each other."""

    bindings: list[tuple[Variable, Lambda | Construct]]
    body: "Expression"


@dataclass(slots=True, eq=False, repr=False)
class Join:
    """Name code that is only called in tail position, with all its arguments, and so needs no closure."""

    bindings: list[tuple[Variable, Lambda]]
    body: "Expression"


@dataclass(slots=True, eq=False, repr=False)
class Alternative:
    """An arm of a case. With no pattern it matches anything, and any `fields` take an unboxed tuple apart."""

    pattern: Constructor | Literal | None
    fields: list[Variable]
    body: "Expression"
    place: Place | None = None


@dataclass(slots=True, eq=False, repr=False)
class Case:
    """Evaluate, and choose. One of the alternatives must match: nothing checks that at run time."""

    scrutinee: "Expression"
    binder: Variable
    alternatives: list[Alternative]
    place: Place | None = None


Leaf = Apply | Construct | Values | Primitive | CmmCall | ForeignCall
Expression = Leaf | Let | Join | Case
TopLevelValue = Lambda | Construct | bytes


@dataclass(eq=False, repr=False)
class Program:
    """One module. The top-level bindings may all refer to each other."""

    name: str
    types: list[DataType] = field(default_factory=list)  # those that it defines, and exports
    bindings: list[tuple[Variable, TopLevelValue]] = field(default_factory=list)
    is_for_ghc: bool = False  # whose runtime may mark while the program runs, which writes to arrays must allow for
    is_static: bool = False  # whether what it imports, and the runtime, are sure to be linked into one file with it


def shape_of(atom: Atom) -> Shape:
    return atom.shape if isinstance(atom, Variable) else (atom.rep,)


def arity_slots(atoms: Sequence[Atom]) -> list[tuple[Atom, Shape]]:
    """The parts of some atoms that count towards an arity, which are their elements and their voids."""
    return [(atom, shape_of(atom)[at : at + 1]) for atom in atoms for at in range(len(shape_of(atom)) or 1)]


def arity_of(parameters: list[Variable]) -> int:
    return sum(len(parameter.shape) or 1 for parameter in parameters)
