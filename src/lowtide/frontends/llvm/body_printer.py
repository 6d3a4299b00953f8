"""Write a function's graph as LLVM instructions. Values and blocks are named by their ids, so dumps can be compared."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final

from lowtide.analysis.tail_calls import is_guaranteed, tail_call_in
from lowtide.frontends.llvm.flatten import Members
from lowtide.frontends.llvm.metadata_printer import MetadataPrinter
from lowtide.frontends.llvm.placement import list_blocks
from lowtide.frontends.llvm.spelling import (
    Spelling,
    constant,
    function_attributes,
    overloading,
    quoted,
    vector_constant,
    words,
)
from lowtide.frontends.llvm.vector_printer import VectorPrinter
from lowtide.ir import ops
from lowtide.ir.assembly import KEYWORDS
from lowtide.ir.attributes import FORWARDS, TargetOperation
from lowtide.ir.graph import Block, Node
from lowtide.ir.library import MATHS_SUFFIXES
from lowtide.ir.module import Function
from lowtide.ir.queries import suspends
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import I1, I8, I16, I32, I64, PTR, VOID, SequenceType, StructType, Type, VectorType, integer
from lowtide.ir.vectors import values_of

_EXCEPTION: Final = StructType([PTR, I32])
_FITS_A_REGISTER: Final = (I8, I16, I32, I64, PTR)
_WRAP_FLAGS: Final = {"nuw": ops.NUW, "nsw": ops.NSW}
_ROUNDING_FLAGS: Final = {"reassoc": ops.REASSOC, "contract": ops.CONTRACT}
_OVERLOADED: Final = {
    ops.CTPOP: "ctpop",
    ops.CTLZ: "ctlz",
    ops.CTTZ: "cttz",
    ops.BSWAP: "bswap",
    ops.ROTL: "fshl",
    ops.FABS: "fabs",
    ops.FSQRT: "sqrt",
    **{op: name for name, op in ops.EXACT_MATHS.items()},
}
_LONG_STANDING_MATHS: Final = ("exp", "exp2", "log", "log2", "log10", "pow", "sin", "cos")
_PURE_CALL: Final = "nounwind readnone willreturn"
_PLAIN_INTRINSICS: Final = {
    ops.STACK_SAVE: "stacksave.p0",
    ops.STACK_RESTORE: "stackrestore.p0",
    ops.VA_START: "va_start.p0",
    ops.VA_COPY: "va_copy.p0",
    ops.ROUNDING_MODE: "get.rounding",
    ops.SET_JUMP: "eh.sjlj.setjmp",
    ops.LONG_JUMP: "eh.sjlj.longjmp",
}

Argument = tuple[Type, str]


class BodyPrinter:
    """Writes the body of one function."""

    def __init__(self, function: Function, spelling: Spelling, metadata: MetadataPrinter | None) -> None:
        self._function = function
        self._spelling = spelling
        self._metadata = metadata
        self._orders = list_blocks(function.body)
        self._members = Members()
        self._lines: list[str] = []
        self._temporaries = 0
        self._location = ""
        self._tail_calls = self._find_tail_calls()
        # A phi has an entry for each edge, and to LLVM each case of a switch is an edge.
        self._edge_counts = Counter(
            (block, succ) for block in self._orders if block not in self._tail_calls for succ in _edges(block)
        )
        self.parameter_names = self._parameters()

    def lines(self) -> list[str]:
        self._entry_values()
        self._lines.insert(0, f"{self._function.body.entry}:")
        for block, nodes in self._orders.items():
            if block is not self._function.body.entry:
                self._lines.append(f"{block}:")
            for node in nodes:
                self._location = self._metadata.of_line(self._function, node) if self._metadata else ""
                text = _PRINTERS[node.op](self, node)
                if text:
                    attached = self._metadata.of_access(node) if self._metadata else ""
                    self._emit(text + attached, "" if self._type_of(node) is VOID else self._value(node))
                if node is self._tail_calls.get(block):
                    result = self._function.signature.result.type
                    self._emit(words("ret", self._spelling.type(result), "" if result is VOID else self._value(node)))
                    break
        return self._lines

    def _find_tail_calls(self) -> dict[Block, Node]:
        """The guaranteed tail calls, by the blocks that they end.

        LLVM wants a `ret` right after a guaranteed tail call, where the graph may jump to a shared one.
        """
        result, found = self._function.signature.result.type, {}
        for block in self._orders:
            call = tail_call_in(block)
            if call is not None and is_guaranteed(call):
                if result is VOID or self._spelling.type(self._type_of(call)) == self._spelling.type(result):
                    found[block] = call
        for block in [block for block in self._orders if block.preds and all(pred in found for pred in block.preds)]:
            del self._orders[block]
        return found

    def _parameters(self) -> list[str]:
        leaves, names = iter(self._function.body.params), []
        for number, parameter in enumerate(self._function.signature.parameters):
            if parameter.type.bits:
                names.append(self._value(next(leaves)))
                continue
            names.append(f"%p{number}")
            for index in range(parameter.type.leaf_count):
                self._emit(self._leaf(parameter.type, names[-1], index), self._value(next(leaves)))
        return names

    def _entry_values(self) -> None:
        """Write, in the entry block, the operands that are in no block but that LLVM needs an instruction for."""
        used = {x: None for nodes in self._orders.values() for node in nodes for x in node.inputs if not x.inputs}
        for node in used:
            if node.op == ops.SLOT:
                self._emit(f"alloca [{max(node.value, 1)} x i8], align {node.slot_alignment}", self._value(node))
            elif node.op == ops.TYPE_ID:
                self._emit(
                    self._intrinsic("eh.typeid.for.p0", I32, (PTR, self._caught(node.caught_type))), self._value(node)
                )

    # Operands.

    def _emit(self, text: str, name: str = "") -> None:
        self._lines.append(f"  {name} = {text}{self._location}" if name else f"  {text}{self._location}")

    def _temporary(self, text: str) -> str:
        self._temporaries += 1
        name = f"%x{self._temporaries}"
        self._emit(text, name)
        return name

    def _value(self, node: Node) -> str:
        if node.op == ops.CONST:
            return constant(node.type, node.value)
        if node.op == ops.LANES:
            return vector_constant(node.type, values_of(node))
        if node.op == ops.ADDRESS:
            return self._spelling.address(node.symbol)
        if node.op == ops.RESULT and self._type_of(node.inputs[0]).bits:
            return f"%v{node.inputs[0].id}"
        return "undef" if node.op == ops.UNDEF else f"%v{node.id}"

    def _typed(self, *nodes: Node) -> str:
        return ", ".join(f"{node.type} {self._value(node)}" for node in nodes)

    def _arguments(self, nodes: list[Node]) -> list[Argument]:
        return [(node.type, self._value(node)) for node in nodes]

    def _type_of(self, node: Node) -> Type:
        """The type of a node's LLVM value. That of a call is its whole result's."""
        if node.op in (ops.CALL, ops.INVOKE):
            result: Type = node.site.signature.result.type
            return result
        if node.op == ops.MACHINE and isinstance(node.aux, TargetOperation):
            return node.aux.result
        if node.op in (ops.ASSEMBLY, ops.ASSEMBLY_GOTO):
            return node.assembly.result
        return _EXCEPTION if node.op == ops.LANDING_PAD else node.type

    def _intrinsic(self, name: str, result: Type, *arguments: Argument) -> str:
        callee = self._spelling.intrinsic(name, result, [type_ for type_, _ in arguments])
        return f"call {callee}({', '.join(f'{type_} {text}' for type_, text in arguments)})"

    # Aggregates and vectors.

    def _assembled(self, type_: Type, leaves: Iterator[Node]) -> str:
        """Write the instructions that make a value of any type from the next of `leaves`, and give its name."""
        if type_.bits:
            return self._value(next(leaves))
        whole, text = "undef", self._spelling.type(type_)
        for index, member in enumerate(_member_types(type_) if type_.leaf_count else []):
            part = f"{self._spelling.type(member)} {self._assembled(member, leaves)}"
            if isinstance(type_, VectorType):
                whole = self._temporary(f"insertelement {text} {whole}, {part}, i32 {index}")
            else:
                whole = self._temporary(f"insertvalue {text} {whole}, {part}, {index}")
        return whole

    def _leaf(self, type_: Type, whole: str, index: int) -> str:
        """The instruction that gives one leaf of a struct, an array or a vector."""
        text = self._spelling.type(type_)
        if isinstance(type_, VectorType):
            return f"extractelement {text} {whole}, i32 {index}"
        member, number, index = self._members.holding(type_, index)
        extraction = f"extractvalue {text} {whole}, {number}"
        return extraction if member.bits else self._leaf(member, self._temporary(extraction), index)

    # Each of the rest gives a node's last instruction, having emitted any that come before it.

    def binary(self, node: Node) -> str:
        may_wrap = node.op in (ops.ADD, ops.SUB, ops.MUL, ops.SHL)
        known = _WRAP_FLAGS if may_wrap else _ROUNDING_FLAGS if node.type.lane.is_float else {}
        flags = [word for word, flag in known.items() if node.flags & flag]
        name = ops.NAMES[node.op]
        if ops.TRAITS[node.op] & ops.COMPARES:
            name = f"fcmp {name[1:]}" if node.inputs[0].type.lane.is_float else f"icmp {name}"
        return f"{words(name, *flags)} {self._typed(node.inputs[0])}, {self._value(node.inputs[1])}"

    def by_name(self, node: Node) -> str:
        return f"{ops.NAMES[node.op]} {self._typed(*node.inputs)}"

    def conversion(self, node: Node) -> str:
        return f"{self.by_name(node)} to {node.type}"

    def offset(self, node: Node) -> str:
        return f"getelementptr i8, {self._typed(*node.inputs)}"

    def high_product(self, node: Node) -> str:
        bits = node.type.lane.bits
        wide, extend = node.type.with_lane(integer(2 * bits)), "sext" if node.op == ops.SMULH else "zext"
        x, y = (self._temporary(f"{extend} {self._typed(operand)} to {wide}") for operand in node.inputs)
        product = self._temporary(f"mul {wide} {x}, {y}")
        count = vector_constant(wide, [bits] * wide.lanes) if node.type.is_vector else bits
        return f"trunc {wide} {self._temporary(f'lshr {wide} {product}, {count}')} to {node.type}"

    def overloaded(self, node: Node) -> str:
        arguments = self._arguments([node.inputs[0], *node.inputs] if node.op == ops.ROTL else node.inputs)
        if node.op in (ops.CTLZ, ops.CTTZ):
            arguments.append((I1, constant(I1, node.flags & ops.NONZERO)))
        return self._intrinsic(f"{_OVERLOADED[node.op]}.{overloading(node.type)}", node.type, *arguments)

    def approximation(self, node: Node) -> str:
        """Write an intrinsic that every version of LLVM has, or else a call by name for each lane."""
        name, lane = ops.NAMES[node.op], node.type.lane
        if name in _LONG_STANDING_MATHS:
            call = self._intrinsic(f"{name}.{overloading(node.type)}", node.type, *self._arguments(node.inputs))
            return call.replace("call", "call afn", 1)
        callee = self._spelling.library_function(name + MATHS_SUFFIXES[lane], lane, len(node.inputs))
        if not node.type.is_vector:
            return f"call afn {callee}({self._typed(*node.inputs)}) {_PURE_CALL}"
        text = ""
        for index in range(node.type.lanes):
            whole = self._temporary(text) if index else "undef"
            lanes = [self._temporary(f"extractelement {self._typed(x)}, i32 {index}") for x in node.inputs]
            value = self._temporary(f"call afn {callee}({', '.join(f'{lane} {x}' for x in lanes)}) {_PURE_CALL}")
            text = f"insertelement {node.type} {whole}, {lane} {value}, i32 {index}"
        return text

    def across_lanes(self, node: Node) -> str:
        return VectorPrinter(self._value, self._temporary, self._intrinsic).instruction(node)

    def phi(self, node: Node) -> str:
        entries = []
        for operand, pred in zip(node.inputs, node.block.preds, strict=True):
            entries += [f"[ {self._value(operand)}, %{pred} ]"] * self._edge_counts[pred, node.block]
        return f"phi {node.type} {', '.join(entries)}"

    def result(self, node: Node) -> str:
        whole = self._type_of(node.inputs[0])
        return "" if whole.bits else self._leaf(whole, self._value(node.inputs[0]), node.value)

    # Memory.

    def access(self, node: Node) -> str:
        """Write a load or a store. Every atomic one is written as volatile, which is how the graph treats it."""
        ordering = node.name if node.op in (ops.ORDERED_LOAD, ops.ORDERED_STORE) else ""
        kind, ordering = (ordering, "") if ordering in ("", "volatile") else ("atomic volatile", ordering)
        verb, what = ("store", self._typed(node.inputs[1])) if node.type is VOID else ("load", repr(node.type))
        return f"{words(verb, kind, what)}, {words(self._typed(node.inputs[0]), ordering)}, align {node.value}"

    def atomic_update(self, node: Node) -> str:
        return f"atomicrmw volatile {node.name} {self._typed(*node.inputs)} seq_cst, align {node.value}"

    def compare_exchange(self, node: Node) -> str:
        pair = self._temporary(f"cmpxchg volatile {self._typed(*node.inputs)} seq_cst seq_cst, align {node.value}")
        return f"extractvalue {{ {node.type}, i1 }} {pair}, 0"

    def fence(self, node: Node) -> str:
        return f"fence {node.name}"

    def bulk(self, node: Node) -> str:
        arguments = [(t, f"align {node.value} {x}" if t is PTR else x) for t, x in self._arguments(node.inputs)]
        stem = ops.NAMES[node.op] + (".inline" if node.flags & ops.IN_LINE else "")
        name = f"{stem}.{'p0' if node.op == ops.MEMSET else 'p0.p0'}.i64"
        return self._intrinsic(name, VOID, *arguments, (I1, constant(I1, bool(node.aux))))

    def alloca(self, node: Node) -> str:
        return f"alloca i8, {self._typed(*node.inputs)}, align {node.value}"

    def next_argument(self, node: Node) -> str:
        return f"va_arg {self._typed(*node.inputs)}, {node.type}"

    # Calls, and what LLVM writes as calls.

    def call(self, node: Node) -> str:
        signature, attributes, spelling = node.site.signature, node.site.attributes, self._spelling
        leaves = iter(node.inputs[1:])
        arguments = [f"{spelling.parameter(p)} {self._assembled(p.type, leaves)}" for p in signature.parameters]
        arguments += ["..."] if FORWARDS in attributes else []
        head = spelling.result(signature)
        if signature.variadic:
            fixed = [spelling.type(parameter.type) for parameter in signature.parameters[: signature.fixed_count]]
            head += f" ({', '.join([*fixed, '...'])})"
        text = words(f"{head} {self._value(node.inputs[0])}({', '.join(arguments)})", function_attributes(attributes))
        if suspends(node):
            return f"invoke {text} returning to label %{node.block.succs[0]}"  # for dumps: LLVM has no such form
        if node.op == ops.INVOKE:
            return f"invoke {text} to label %{node.block.succs[0]} unwind label %{node.block.succs[1]}"
        marker = next((word for word in ("musttail", "notail", "tail") if word in attributes), "")
        is_approximate = node.flags & ops.APPROXIMATE and signature.result.type.is_float
        return words(marker, "call", "afn" if is_approximate else "", text)

    def plain_intrinsic(self, node: Node) -> str:
        return self._intrinsic(_PLAIN_INTRINSICS[node.op], node.type, *self._arguments(node.inputs))

    def target_intrinsic(self, node: Node) -> str:
        """Write an INTRINSIC or a MACHINE. One that lowering has made is named after its form, for dumps."""
        operation = node.aux
        if not isinstance(operation, TargetOperation):
            return self._intrinsic(node.name, node.type, *self._arguments(node.inputs))
        whole, leaves = operation.result, iter(node.inputs)
        arguments = [(type_, self._assembled(type_, leaves)) for type_ in operation.parameters]
        call = self._intrinsic(operation.name, whole, *arguments)
        if node.op == ops.MACHINE or whole.bits:
            return call
        return self._leaf(whole, self._temporary(call), whole.leaves().index(node.type))

    def frame_walk(self, node: Node) -> str:
        name = "frameaddress.p0" if node.op == ops.FRAME_ADDRESS else "returnaddress"
        return self._intrinsic(name, PTR, (I32, str(node.value)))

    def trap(self, node: Node) -> str:
        return self._intrinsic("debugtrap" if node.value else "trap", VOID)

    def opaque(self, node: Node) -> str:
        if node.type not in _FITS_A_REGISTER:
            return f"freeze {self._typed(*node.inputs)}"
        return f'call {node.type} asm sideeffect "", "=r,0"({self._typed(*node.inputs)})'

    def barrier(self, node: Node) -> str:
        held = [operand for operand in node.inputs if operand.type in _FITS_A_REGISTER]
        return f'call void asm sideeffect "", "{"X," * len(held)}~{{memory}}"({self._typed(*held)})'

    def assembly(self, node: Node) -> str:
        assembly, leaves, spell = node.assembly, iter(node.inputs), self._spelling.type
        arguments = []
        for type_, pointee in assembly.arguments():
            attribute = "" if pointee is VOID else f"elementtype({spell(pointee)})"
            arguments.append(words(spell(type_), attribute, self._assembled(type_, leaves)))
        keywords = [word for word in KEYWORDS if word in assembly.attributes]
        statement = f"{quoted(assembly.template.text)}, {quoted(assembly.constraints())}({', '.join(arguments)})"
        attributes = function_attributes(assembly.attributes | {"nounwind"})
        text = words(spell(assembly.result), "asm", *keywords, statement, attributes)
        if node.op == ops.ASSEMBLY:
            return f"call {text}"
        onward, *labels = map(_label, node.block.succs)
        return f"callbr {text} to {onward} [{', '.join(labels)}]"

    def landing_pad(self, node: Node) -> str:
        handlers = node.clauses.handlers
        clauses = ["cleanup"] if node.clauses.cleanup or not handlers else []
        for handler in handlers:
            if isinstance(handler, tuple):
                permitted = ", ".join(f"ptr {self._caught(type_)}" for type_ in handler)
                clauses.append(f"filter [{len(handler)} x ptr] {f'[{permitted}]' if handler else 'zeroinitializer'}")
            else:
                clauses.append(f"catch ptr {self._caught(handler)}")
        return words(f"landingpad {_EXCEPTION}", *clauses)

    def _caught(self, type_: Symbol | None) -> str:
        return "null" if type_ is None else self._spelling.address(type_)

    # Terminators.

    def branch(self, node: Node) -> str:
        return "br " + ", ".join([*map(self._typed, node.inputs), *map(_label, node.block.succs)])

    def switch(self, node: Node) -> str:
        [subject], succs = node.inputs, node.block.succs
        cases = [f"    {subject.type} {constant(subject.type, v)}, {_label(succs[n])}\n" for v, n in node.cases.items()]
        return f"switch {self._typed(subject)}, {_label(succs[0])} [\n{''.join(cases)}  ]"

    def indirect_branch(self, node: Node) -> str:
        return f"indirectbr {self._typed(*node.inputs)}, [{', '.join(map(_label, node.block.succs))}]"

    def return_(self, node: Node) -> str:
        type_ = self._function.signature.result.type
        if type_ is VOID:
            return "ret void"
        return f"ret {self._spelling.type(type_)} {self._assembled(type_, iter(node.inputs))}"

    def resume(self, node: Node) -> str:
        return f"resume {_EXCEPTION} {self._assembled(_EXCEPTION, iter(node.inputs))}"

    def unreachable(self, _: Node) -> str:
        return "unreachable"


def _label(block: Block) -> str:
    return f"label %{block}"


def _edges(block: Block) -> list[Block]:
    end = block.terminator
    return [block.succs[index] for index in (0, *end.cases.values())] if end.op == ops.SWITCH else block.succs


def _member_types(type_: Type) -> list[Type]:
    if isinstance(type_, SequenceType):
        return [type_.element] * type_.count
    assert isinstance(type_, StructType)
    return type_.fields


_PRINTERS: Final[dict[int, Callable[[BodyPrinter, Node], str]]] = {
    ops.BY_NAME[name]: printer
    for names, printer in [
        ("add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv", BodyPrinter.binary),
        ("eq ne ult ule slt sle foeq fune fone fueq folt fole fult fule ford funo", BodyPrinter.binary),
        ("select freeze fneg", BodyPrinter.by_name),
        ("trunc zext sext bitcast ptrtoint inttoptr", BodyPrinter.conversion),
        ("fpext fptrunc fptosi fptoui sitofp uitofp", BodyPrinter.conversion),
        ("ptradd", BodyPrinter.offset),
        ("umulh smulh", BodyPrinter.high_product),
        ("ctpop ctlz cttz bswap rotl fabs fsqrt", BodyPrinter.overloaded),
        ("floor ceil roundzero round roundeven rint nearbyint fma", BodyPrinter.overloaded),
        (" ".join(ops.APPROXIMATE_MATHS), BodyPrinter.approximation),
        ("splat build lane shuffle any partial_sums", BodyPrinter.across_lanes),
        ("masked_load masked_store compress_store gather scatter", BodyPrinter.across_lanes),
        ("phi", BodyPrinter.phi),
        ("result", BodyPrinter.result),
        ("load store ordered_load ordered_store", BodyPrinter.access),
        ("atomic_update", BodyPrinter.atomic_update),
        ("compare_exchange", BodyPrinter.compare_exchange),
        ("fence", BodyPrinter.fence),
        ("memcpy memmove memset", BodyPrinter.bulk),
        ("alloca", BodyPrinter.alloca),
        ("va_arg", BodyPrinter.next_argument),
        ("call invoke", BodyPrinter.call),
        ("stack_save stack_restore va_start va_copy set_jump long_jump rounding_mode", BodyPrinter.plain_intrinsic),
        ("intrinsic machine", BodyPrinter.target_intrinsic),
        ("frame_address return_address", BodyPrinter.frame_walk),
        ("trap", BodyPrinter.trap),
        ("opaque", BodyPrinter.opaque),
        ("barrier", BodyPrinter.barrier),
        ("assembly assembly_goto", BodyPrinter.assembly),
        ("landing_pad", BodyPrinter.landing_pad),
        ("jump branch", BodyPrinter.branch),
        ("switch", BodyPrinter.switch),
        ("indirect", BodyPrinter.indirect_branch),
        ("return", BodyPrinter.return_),
        ("resume", BodyPrinter.resume),
        ("unreachable", BodyPrinter.unreachable),
    ]
    for name in names.split()
}
