"""Cmm's statements, procedures and data.

Note [The stack]
Procedures keep their frames on the STG stack, which grows downwards from `Sp`, and never on C's. Every
transfer is a jump: to return is to jump to the address on top of the stack.

A procedure in the high-level style has parameters, and leaves by `Jump`, `Return` and `Call`. Once its
parameters have been taken off the stack, `Sp` stays at its return address. It may push frames of its
own, such as an update frame, by storing below that; the `depth` of a way out or a branch is how many bytes
of them are in force. Stack layout rewrites all this to the explicit style, in which code moves `Sp` itself, and
leaves only by `Transfer`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from lowtide.frontends.cmm.expressions import Address, Expression, Global, Literal, Local, Region, Register, Type
from lowtide.support.errors import Place

# Data.


@dataclass(slots=True)
class Distance:
    """The distance from `base`, a label in the same section or procedure, to a label anywhere."""

    type: Type
    target: Address
    base: str


@dataclass(slots=True)
class Label:
    name: str


@dataclass(slots=True)
class Align:
    alignment: int


Datum = Literal | Address | Distance | bytes


@dataclass(slots=True, eq=False)
class Section:
    """Items that lie side by side. If it is read-only and holds addresses, it is written once, by the linker."""

    items: list[Datum | Label | Align]
    read_only: bool = False
    alignment: int = 8
    place: Place | None = None


# Statements that go on to the next.


@dataclass(slots=True, eq=False)
class Assign:
    register: Register
    value: Expression


@dataclass(slots=True, eq=False)
class Store:
    address: Expression
    value: Expression
    region: Region = Region.ANY
    aligned: bool = True


@dataclass(slots=True, eq=False)
class ForeignCall:
    """A call to C, during which nothing is collected. `hints` has "signed", "ptr" or "" for each argument."""

    result: Local | None
    target: Expression
    arguments: list[Expression]
    hints: list[str]


@dataclass(slots=True, eq=False)
class Primitive:
    """An operation with an effect; `operations.py` lists them."""

    result: Local | None
    name: str
    arguments: list[Expression]


Simple = Assign | Store | ForeignCall | Primitive

# Statements that end a block.


@dataclass(slots=True, eq=False)
class Goto:
    target: "Block"


@dataclass(slots=True, eq=False)
class Branch:
    condition: Expression  # true unless zero
    if_true: "Block"
    if_false: "Block"
    probability: float | None = None
    depth: int = 0


@dataclass(slots=True, eq=False)
class Switch:
    value: Expression
    cases: "dict[int, Block]"  # by bit pattern
    default: "Block"


@dataclass(slots=True, eq=False)
class StackCheck:
    """A test of whether there is room for all that the procedure pushes, which stack layout works out."""

    enough: "Block"
    overflow: "Block"


@dataclass(slots=True, eq=False)
class Jump:
    """A tail call. `frame` is pushed under the arguments, with its first word on top. None passes nothing."""

    target: Expression
    arguments: list[Expression | None]
    frame: list[Expression] = field(default_factory=list)
    depth: int = 0


@dataclass(slots=True, eq=False)
class Return:
    values: list[Expression]
    depth: int = 0


@dataclass(slots=True, eq=False)
class Call:
    """A jump, over a frame that holds the live locals and comes back to `successor`. It may collect."""

    jump: Jump
    results: list[Local]
    successor: "Block"
    detour: list[Simple] = field(default_factory=list)  # runs once the frame is pushed, before the jump's operands
    is_to_collector: bool = False  # so its frame may lie in the reserved words, and needs no check
    static_references: str | None = None  # the closure that keeps alive what the code after it names
    position: str | None = None  # in the source, for a stack trace
    may_be_skipped: bool = False  # by a path that sets its results, and joins its successor


@dataclass(slots=True, eq=False)
class Retry:
    """Go back to where a call returns, by way of some code that takes the call's results, collects and returns them.

    A heap check that fails then needs no return point of its own. Every path to here must have come from that call,
    or round it, and since then may only have given values to new locals.
    """

    call: Call
    collector: Address


@dataclass(slots=True, eq=False)
class Transfer:
    """A jump in the explicit style. With `returns_to`, no local is live after it."""

    target: Expression
    registers: list[Global]  # the argument registers that it passes
    returns_to: "Block | None" = None


@dataclass(slots=True, eq=False)
class Unreachable:
    pass


Ending = Goto | Branch | Switch | StackCheck | Jump | Return | Call | Retry | Transfer | Unreachable
Statement = Simple | Ending
Origin = Callable[[], Place | None]  # finds a statement's place in the source, which only the explorer needs


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """A basic block. A return point has a label that is unique in the module, and an info table directly before it."""

    body: list[Simple] = field(default_factory=list)
    end: Ending = field(default_factory=Unreachable)
    label: str | None = None
    info_table: list[Datum] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class Procedure:
    """A procedure, whose blocks are those that its entry reaches.

    One that `is_foreign` follows C's convention: C or a `ForeignCall` calls it, and it returns at most one
    value. It may make a `Call` once it has set the global registers, which is how a runtime starts STG code.
    """

    label: str
    parameters: list[Local] = field(default_factory=list)
    frame: list[Local] = field(default_factory=list)  # what it takes off the stack after its parameters, top first
    info_table: list[Datum] = field(default_factory=list)
    is_foreign: bool = False
    has_early_loads: bool = True  # whether it may load values long before they are needed, so that sinking pays
    place: Place | None = None
    entry: Block = field(default_factory=Block)
    locals: list[Local] = field(default_factory=list)
    aliases: list[tuple[str, Local]] = field(default_factory=list)  # other names that the source has for its locals
    origins: dict[Statement, Origin] = field(default_factory=dict)  # of its calls, stores, branches and ways out

    def new_local(self, type_: Type, name: str = "") -> Local:
        """Add a local. Its name is only for people, and need not differ from the others."""
        self.locals.append(Local(type_, name, len(self.locals)))
        return self.locals[-1]


@dataclass(eq=False, repr=False)
class Module:
    name: str
    procedures: list[Procedure] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    exports: set[str] = field(default_factory=set)
    nearby: set[str] = field(default_factory=set)  # imports, other than C functions, that no shared library defines
    is_position_dependent: bool = False  # whether it is for a program that is always loaded at one, low address
    written: set[str] = field(default_factory=set)  # the names in its text, which no label that is made up may take
    _strings: dict[bytes, str] = field(default_factory=dict)

    def new_label(self, wanted: str) -> str:
        """A label like the one that is wanted, which the module's text does not use."""
        while wanted in self.written:
            wanted += "$"
        return wanted

    def add_data(self, label: str, items: list[Datum], read_only: bool = False, alignment: int = 8) -> Address:
        self.sections.append(Section([Label(label), *items], read_only, alignment))
        return Address(label)

    def string(self, content: bytes) -> Address:
        """The address of some read-only bytes, with a zero after them."""
        if content not in self._strings:
            self._strings[content] = self.new_label(f"string${len(self._strings)}")
            self.add_data(self._strings[content], [content + b"\0"], read_only=True, alignment=1)
        return Address(self._strings[content])
