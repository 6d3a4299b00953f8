"""A module while it is being built: lines of LLVM IR, in blocks.

Text, unlike a graph, survives being compiled, so one module serves any number of compiles. Calls and
returns stay as records until a target is chosen, since their IR depends on its C calling convention.
Variables are stack slots, which the optimiser turns into SSA values.
"""

from typing import NamedTuple

from lowtide.builder.mistakes import Site, mistake, user_site
from lowtide.builder.types import Signature, Type
from lowtide.ir.attributes import SourceLine


class Call(NamedTuple):
    result: str
    signature: Signature
    callee: str
    arguments: list[tuple[Type, str]]
    is_tail: bool = False  # then it also returns
    edges: "tuple[BasicBlock, BasicBlock] | None" = None  # inside a `try_`: where it returns to, and where it throws to


class Return(NamedTuple):
    value: str


Line = str | Call | Return


def escape(data: bytes) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)


def global_name(name: str) -> str:
    plain = name.isascii() and name.isidentifier()
    return f"@{name}" if plain else f'@"{escape(name.encode(errors="surrogateescape"))}"'


class BasicBlock:
    """A basic block."""

    __slots__ = ("body", "label", "lines", "site", "successors")

    def __init__(self, body: "Body", site: Site | None) -> None:
        self.body = body
        self.label = f"b{len(body.blocks)}"
        self.site = site  # of a block that the user must finish
        self.lines: list[tuple[Line, SourceLine | None]] = []
        self.successors: list[BasicBlock] | None = None  # None until it has ended


class Body:
    def __init__(self, name: str, signature: Signature, exported: bool) -> None:
        self.name = name
        self.signature = signature
        self.exported = exported
        self.slots: list[str] = []
        self.blocks: list[BasicBlock] = []
        self.block = self.entry = self.new_block()
        self.position: SourceLine | None = None
        self.first_position: SourceLine | None = None
        self.catches = False
        self.pads: list[BasicBlock] = []  # of the `try_` statements that are open
        self._count = 0
        self._far_uses: dict[tuple[BasicBlock, BasicBlock], Site] = {}

    def new_block(self, site: Site | None = None) -> BasicBlock:
        self.blocks.append(BasicBlock(self, site))
        return self.blocks[-1]

    def new_name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def slot(self, type_: Type) -> str:
        name = self.new_name()
        self.slots.append(f"{name} = alloca {type_._lowered}, align {type_.alignment}")
        return name

    def add(self, line: Line) -> None:
        self.block.lines.append((line, self.position))

    def compute(self, expression: str) -> str:
        name = self.new_name()
        self.add(f"{name} = {expression}")
        return name

    def end(self, line: Line, successors: list[BasicBlock], following: BasicBlock | None = None) -> None:
        """End the block. Unless another follows, what is built next cannot be reached, and is dropped."""
        self.add(line)
        self.block.successors = successors
        self.block = following or self.new_block()

    def jump(self, target: BasicBlock, following: BasicBlock | None = None) -> None:
        self.end(f"br label %{target.label}", [target], following)

    def branch(
        self, condition: str, if_true: BasicBlock, if_false: BasicBlock, following: BasicBlock | None = None
    ) -> None:
        self.end(f"br i1 {condition}, label %{if_true.label}, label %{if_false.label}", [if_true, if_false], following)

    def note_use(self, home: BasicBlock) -> None:
        if home.body is not self:
            raise mistake(f"this value belongs to '{home.body.name}', and cannot be used in '{self.name}'")
        if home is not self.entry and (home, self.block) not in self._far_uses:
            self._far_uses[home, self.block] = user_site()

    def finish(self, site: Site) -> None:
        """Drop what cannot be reached, and check the rest."""
        if self.signature.result is None:
            self.end(Return(""), [])
        order = self._reverse_postorder()
        for block in order:
            if block is self.block:
                raise mistake(f"'{self.name}' can reach its end without returning {self.signature.result}", site)
            if block.successors is None:
                raise mistake("this block never ends: it needs a jump, a branch or a return", block.site or site)
        bits = {block: 1 << index for index, block in enumerate(order)}
        dominators = _dominators(order, bits)
        for (home, user), use in self._far_uses.items():
            if user in bits and not dominators[user] & bits.get(home, 0):
                raise mistake("this is not computed on every path to here: make a `var` earlier, and `set` it", use)
        self.blocks, self._far_uses = order, {}

    def _reverse_postorder(self) -> list[BasicBlock]:
        order, seen = [], {self.entry}
        stack = [(self.entry, list(self.entry.successors or ()))]
        while stack:
            block, waiting = stack[-1]
            if not waiting:
                order.append(stack.pop()[0])
            elif (successor := waiting.pop()) not in seen:
                seen.add(successor)
                stack.append((successor, list(successor.successors or ())))
        return order[::-1]


def _dominators(order: list[BasicBlock], bits: dict[BasicBlock, int]) -> dict[BasicBlock, int]:
    """Each block's dominators, as a set of bits."""
    sets = dict.fromkeys(order, -1) | {order[0]: 1}
    changed = True
    while changed:
        changed = False
        for block in order:
            for successor in block.successors or ():
                narrowed = sets[successor] & (sets[block] | bits[successor])
                changed |= narrowed != sets[successor]
                sets[successor] = narrowed
    return sets


class Draft:
    def __init__(self) -> None:
        self.signatures: dict[str, Signature] = {}  # of every function, defined or not
        self.bodies: dict[str, Body] = {}
        self.variables: dict[str, str] = {}  # each one's line
        self.strings: dict[bytes, str] = {}
        self.support: dict[str, str] = {}  # declarations of the intrinsics and run-time routines in use
        self.open: list[Body] = []

    @property
    def body(self) -> Body:
        if not self.open:
            raise mistake(
                "this makes code, but no function of its module is being built: to run code, use `lowtide.jit`"
            )
        return self.open[-1]

    def string(self, text: str | bytes) -> str:
        data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        return self.strings.setdefault(data, f"@.string.{len(self.strings)}")

    def call_support(self, result: str, name: str, *arguments: tuple[object, str]) -> str:
        """Call an intrinsic, or a routine that cannot throw."""
        self.support[name] = f"declare {result} @{name}({', '.join(str(type_) for type_, _ in arguments)}) nounwind"
        call = f"call {result} @{name}({', '.join(f'{type_} {text}' for type_, text in arguments)})"
        if result != "void":
            return self.body.compute(call)
        self.body.add(call)
        return ""
