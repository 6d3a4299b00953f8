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

from lowtide.frontends.cmm.expressions import Address, Expression, Global, Literal, Local, Region, Register, Type
from lowtide.support.errors import Place

# Data.


class Distance:
    """The distance from `base`, a label in the same section or procedure, to a label anywhere."""

    __slots__ = ("base", "target", "type")

    def __init__(self, type: Type, target: Address, base: str) -> None:
        self.type = type
        self.target = target
        self.base = base


class Label:
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Align:
    __slots__ = ("alignment",)

    def __init__(self, alignment: int) -> None:
        self.alignment = alignment


Datum = Literal | Address | Distance | bytes


class Section:
    """Items that lie side by side. If it is read-only and holds addresses, it is written once, by the linker."""

    __slots__ = ("alignment", "items", "place", "read_only")

    def __init__(
        self,
        items: list[Datum | Label | Align],
        read_only: bool = False,
        alignment: int = 8,
        place: Place | None = None,
    ) -> None:
        self.items = items
        self.read_only = read_only
        self.alignment = alignment
        self.place = place


# Statements that go on to the next.


class Assign:
    __slots__ = ("register", "value")

    def __init__(self, register: Register, value: Expression) -> None:
        self.register = register
        self.value = value


class Store:
    __slots__ = ("address", "aligned", "region", "value")

    def __init__(
        self, address: Expression, value: Expression, region: Region = Region.ANY, aligned: bool = True
    ) -> None:
        self.address = address
        self.value = value
        self.region = region
        self.aligned = aligned


class ForeignCall:
    """A call to C, during which nothing is collected. `hints` has "signed", "ptr" or "" for each argument."""

    __slots__ = ("arguments", "fixed_count", "hints", "result", "target")

    def __init__(
        self,
        result: Local | None,
        target: Expression,
        arguments: list[Expression],
        hints: list[str],
        fixed_count: int | None = None,
    ) -> None:
        self.result = result
        self.target = target
        self.arguments = arguments
        self.hints = hints
        self.fixed_count = fixed_count  # of the arguments before `...`, if the call says that its callee is variadic


class Primitive:
    """An operation with an effect; `operations.py` lists them."""

    __slots__ = ("arguments", "name", "result")

    def __init__(self, result: Local | None, name: str, arguments: list[Expression]) -> None:
        self.result = result
        self.name = name
        self.arguments = arguments


Simple = Assign | Store | ForeignCall | Primitive

# Statements that end a block.


class Goto:
    __slots__ = ("target",)

    def __init__(self, target: "Block") -> None:
        self.target = target


class Branch:
    __slots__ = ("condition", "depth", "if_false", "if_true", "probability")

    def __init__(
        self,
        condition: Expression,
        if_true: "Block",
        if_false: "Block",
        probability: float | None = None,
        depth: int = 0,
    ) -> None:
        self.condition = condition  # true unless zero
        self.if_true = if_true
        self.if_false = if_false
        self.probability = probability
        self.depth = depth


class Switch:
    __slots__ = ("cases", "default", "value")

    def __init__(self, value: Expression, cases: "dict[int, Block]", default: "Block") -> None:
        self.value = value
        self.cases = cases  # by bit pattern
        self.default = default


class StackCheck:
    """A test of whether there is room for all that the procedure pushes, which stack layout works out."""

    __slots__ = ("enough", "overflow")

    def __init__(self, enough: "Block", overflow: "Block") -> None:
        self.enough = enough
        self.overflow = overflow


class Jump:
    """A tail call. `frame` is pushed under the arguments, with its first word on top. None passes nothing."""

    __slots__ = ("arguments", "depth", "frame", "target")

    def __init__(
        self,
        target: Expression,
        arguments: list[Expression | None],
        frame: list[Expression] | None = None,
        depth: int = 0,
    ) -> None:
        self.target = target
        self.arguments = arguments
        self.frame = frame or []
        self.depth = depth


class Return:
    __slots__ = ("depth", "values")

    def __init__(self, values: list[Expression], depth: int = 0) -> None:
        self.values = values
        self.depth = depth


class Call:
    """A jump, over a frame that holds the live locals and comes back to `successor`. It may collect."""

    __slots__ = (
        "detour",
        "is_to_collector",
        "jump",
        "may_be_skipped",
        "position",
        "results",
        "static_references",
        "successor",
    )

    def __init__(self, jump: Jump, results: list[Local], successor: "Block", is_to_collector: bool = False) -> None:
        self.jump = jump
        self.results = results
        self.successor = successor
        self.detour: list[Simple] = []  # runs once the frame is pushed, before the jump's operands
        self.is_to_collector = is_to_collector  # so its frame may lie in the reserved words, and needs no check
        self.static_references: str | None = None  # the closure that keeps alive what the code after it names
        self.position: str | None = None  # in the source, for a stack trace
        self.may_be_skipped = False  # by a path that sets its results, and joins its successor


class Retry:
    """Go back to where a call returns, by way of some code that takes the call's results, collects and returns them.

    A heap check that fails then needs no return point of its own. Every path to here must have come from that call,
    or round it, and since then may only have given values to new locals.
    """

    __slots__ = ("call", "collector")

    def __init__(self, call: Call, collector: Address) -> None:
        self.call = call
        self.collector = collector


class Transfer:
    """A jump in the explicit style. With `returns_to`, no local is live after it."""

    __slots__ = ("registers", "returns_to", "target")

    def __init__(self, target: Expression, registers: list[Global], returns_to: "Block | None" = None) -> None:
        self.target = target
        self.registers = registers  # the argument registers that it passes
        self.returns_to = returns_to


class Unreachable:
    __slots__ = ()


Ending = Goto | Branch | Switch | StackCheck | Jump | Return | Call | Retry | Transfer | Unreachable
Statement = Simple | Ending
Origin = Callable[[], Place | None]  # finds a statement's place in the source, which only the explorer needs


class Block:
    """A basic block. A return point has a label that is unique in the module, and an info table directly before it."""

    __slots__ = ("body", "end", "info_table", "label")

    def __init__(self, body: list[Simple] | None = None, end: Ending | None = None, label: str | None = None) -> None:
        self.body = [] if body is None else body
        self.end: Ending = Unreachable() if end is None else end
        self.label = label
        self.info_table: list[Datum] = []


class Procedure:
    """A procedure, whose blocks are those that its entry reaches.

    One that `is_foreign` follows C's convention: C or a `ForeignCall` calls it, and it returns at most one
    value. It may make a `Call` once it has set the global registers, which is how a runtime starts STG code.
    """

    __slots__ = (
        "aliases",
        "entry",
        "frame",
        "has_early_loads",
        "info_table",
        "is_foreign",
        "label",
        "locals",
        "origins",
        "parameters",
        "place",
    )

    def __init__(
        self, label: str, is_foreign: bool = False, has_early_loads: bool = True, place: Place | None = None
    ) -> None:
        self.label = label
        self.parameters: list[Local] = []
        self.frame: list[Local] = []  # what it takes off the stack after its parameters, top first
        self.info_table: list[Datum] = []
        self.is_foreign = is_foreign
        self.has_early_loads = has_early_loads  # long before they are needed, so that sinking pays
        self.place = place
        self.entry = Block()
        self.locals: list[Local] = []
        self.aliases: list[tuple[str, Local]] = []  # other names that the source has for its locals
        self.origins: dict[Statement, Origin] = {}  # of its calls, stores, branches and ways out

    def new_local(self, type_: Type, name: str = "") -> Local:
        """Add a local. Its name is only for people, and need not differ from the others."""
        self.locals.append(Local(type_, name, len(self.locals)))
        return self.locals[-1]


class Module:
    __slots__ = ("_strings", "exports", "is_position_dependent", "name", "nearby", "procedures", "sections", "written")

    def __init__(self, name: str, written: set[str] | None = None) -> None:
        self.name = name
        self.procedures: list[Procedure] = []
        self.sections: list[Section] = []
        self.exports: set[str] = set()
        self.nearby: set[str] = set()  # imports, other than C functions, that no shared library defines
        self.is_position_dependent = False  # whether it is for a program that is always loaded at one, low address
        self.written = written or set()  # the names in its text, which no label that is made up may take
        self._strings: dict[bytes, str] = {}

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
