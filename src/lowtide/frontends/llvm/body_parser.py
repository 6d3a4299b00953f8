"""Read the blocks and instructions of a function into its graph.

Here are the blocks, memory, phis and terminators. Pure operations, calls and atomics each have a file.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from lowtide.frontends.llvm.atomic_parser import ATOMIC_INSTRUCTIONS, ordering_of_access
from lowtide.frontends.llvm.call_parser import CALLS_AND_EXCEPTIONS
from lowtide.frontends.llvm.locals import PendingPhi
from lowtide.frontends.llvm.operand_parser import OperandParser
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import Statement
from lowtide.frontends.llvm.type_parser import LARGEST_OBJECT
from lowtide.frontends.llvm.value_parser import OPERATIONS, Value, describe
from lowtide.ir import ops, requests
from lowtide.ir.attributes import Cases
from lowtide.ir.graph import OPEN, Block, Node
from lowtide.ir.idioms import hidden
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.ir.types import F32, I1, I8, I64, PTR, VOID, ArrayType, Type, VectorType, integer

if TYPE_CHECKING:
    from lowtide.frontends.llvm.debug_records import DebugRecords

LIKELY: Final = 2000 / 2001

_NO_VALUE: Final[Value] = (VOID, [])
_FLOAT_ARITHMETIC: Final = frozenset("fadd fsub fmul fdiv frem fcmp fptrunc fpext fptosi fptoui sitofp uitofp".split())
_ACCESS_KINDS: Final = frozenset(["atomic", "volatile"])
_UNSUPPORTED: Final = frozenset("catchswitch catchpad catchret cleanuppad cleanupret".split())


class BodyParser(OperandParser):
    """Reads one function's body. Each instruction's method starts after its keyword, and gives its result."""

    def __init__(self, scope: Scope, statement: Statement, function: Function) -> None:
        super().__init__(scope, statement, function)
        self._unlikely: list[Block] = []
        self.records: DebugRecords | None = None

    def body(self, parameter_names: list[str | None]) -> None:
        """Read a body whose opening brace comes next."""
        self.begin(self.statement, parameter_names)
        if self.records is not None:
            self.records.find_among(self)
        self.expect("{")
        self._block(self.graph.entry)
        while not self.accept("}"):
            self._block(None)
        self.expect_end()
        self.end()

    def begin(self, definition: Statement, parameter_names: list[str | None]) -> None:
        graph, function, start = self.graph, self.function, 0
        for token, parameter in zip(parameter_names, function.signature.parameters, strict=True):
            leaves = graph.params[start : start + parameter.type.leaf_count]
            self.locals.define(self.locals.name(token), parameter.type, leaves, graph.entry, self.at - 1)
            start += len(leaves)
        if function.source_line is not None:
            from lowtide.frontends.llvm import debug_records

            self.records = debug_records.DebugRecords(self.scope, self.scope.subprograms[function], definition, graph)

    def end(self) -> None:
        """Check the whole body, and give it to the function."""
        graph, names = self.graph, self.locals
        self.scope.blocks[self.function] = names.blocks
        self._check_landing_pads()
        names.finish()
        if self.twins:
            from lowtide.frontends.llvm.inline_assembly import join_twins

            join_twins(graph, self.twins)
        for block in self._unlikely:
            block.unlikely = len(block.preds) == 1
        if self.records is not None:
            self.records.finish(names)
        self.function.graph = graph
        del self.locals  # it names this parser too, and the cyclic collector is paused

    def _check_landing_pads(self) -> None:
        for block in self.locals.blocks.values():
            is_pad = block.is_landing_pad
            for pred in block.preds:
                if (pred.terminator.op == ops.INVOKE) != is_pad and block.terminator is not OPEN:
                    cause = "a block starts with a landingpad if, and only if, invokes unwind to it"
                    self.fail(cause, self.locals.first_mention.get(block, 0))

    def _block(self, block: Block | None) -> None:
        label = "%" + self.next()[:-1] if self.tokens[self.at][-1:] == ":" else None
        name = self.locals.name(label)
        if block is None:
            block = self.locals.block_named(name)
        else:
            self.locals.blocks[name] = block
        is_defined = block.terminator is not OPEN
        if is_defined:
            self.fail(f"the block %{name} is defined twice")
        self.builder.block = block
        while block.terminator is OPEN:
            self.instruction(block)

    def instruction(self, block: Block) -> None:
        start, tokens = self.at, self.tokens
        word, name = tokens[start], None
        if word[:1] == "%":
            if tokens[start + 1] != "=":
                self.at += 1
                self.expected("'='")
            self.at = start + 2
            name, word = word, tokens[start + 2]
        read = _INSTRUCTIONS.get(word)
        if read is None:
            if word in _UNSUPPORTED:
                self.fail(f"the instruction '{word}' is not supported", self.at)
            self.expected("a terminator" if word == "}" or word.endswith(":") else "an instruction")
        self.at += 1
        first_new, records = len(block.body), self.records
        if records is not None:
            records.before_instruction(start, block)
        type_, leaves = read(self, word)
        if self.pins_floats and (word in _FLOAT_ARITHMETIC or (word == "call" and type_.is_float)):
            leaves = [hidden(self.builder, leaf) for leaf in leaves]
        if tokens[self.at] == ",":
            self._attachments(block, first_new)
        if records is not None:
            records.after_instruction(block, first_new, leaves)
        if type_ is not VOID:
            self.define(name, type_, leaves, start)
        elif name is not None:
            self.fail("this instruction gives no value to name", start)

    def _attachments(self, block: Block, first_new: int) -> None:
        metadata = self.scope.metadata
        nodes = block.body[first_new:] if block.terminator is OPEN else [*block.body[first_new:], block.terminator]
        while self.tokens[self.at] == ",":
            kind = self.tokens[self.at + 1]
            if kind[:1] != "!":
                self.at += 1
                self.expected("a metadata attachment")
            self.at += 2
            name = self.metadata_operand()
            if kind == "!tbaa" and len(nodes) == 1 and nodes[0].op in (ops.LOAD, ops.STORE):
                nodes[0].aux = metadata.access_tag(name)
            elif kind == "!prof" and nodes and nodes[-1].op == ops.BRANCH:
                nodes[-1].aux = metadata.branch_probability(name)
            elif kind == "!prof" and nodes and nodes[-1].op == ops.SWITCH:
                cases, weights = nodes[-1].cases, metadata.branch_weights(name)
                if len(weights) == len(cases) + 1:
                    nodes[-1].aux = Cases(cases, dict(zip([None, *cases], weights, strict=True)))
            elif kind == "!llvm.loop" and block.terminator is not OPEN and metadata.forbids_vectorising(name):
                block.terminator.flags = ops.KEEP_ROLLED
            elif kind == "!coro.outside.frame" and requests.COROUTINE in self.function.attributes and not nodes:
                for slot in self.graph.slots[-1:]:
                    slot.flags |= ops.OUTSIDE_FRAME
            elif kind == "!dbg" and self.records is not None:
                self.records.locate(name)

    # Memory.

    def _next_pointer(self) -> Node:
        self.expect(",")
        return self.pointer()

    def _access_kind(self) -> str:
        """Read `atomic` or `volatile`. An access that is both counts as atomic."""
        kind = self.next()
        if kind == "atomic":
            self.accept("volatile")
        return kind

    def _access_ordering(self, kind: str, type_: Type, index: int) -> str:
        return kind if kind == "volatile" else ordering_of_access(self, type_, index)

    def load(self, _: str) -> Value:
        kind = self._access_kind() if self.tokens[self.at] in _ACCESS_KINDS else ""
        start = self.at
        type_ = self.value_type()
        address = self._next_pointer()
        ordering = self._access_ordering(kind, type_, start) if kind else None
        alignment = self.stated_alignment() or self.graph.layout.alignment(type_)
        if type_.bits and ordering is None and not type_.is_vector:
            return type_, [self.builder.load(type_, address, alignment)]
        if ordering is None and (fields := _as_small_struct(type_, address)):
            return self.assembled(type_, self.builder.load_leaves(fields, address, alignment))
        return type_, self.builder.load_leaves(type_, address, alignment, ordering)

    def store(self, _: str) -> Value:
        kind = self._access_kind() if self.tokens[self.at] in _ACCESS_KINDS else ""
        start = self.at
        type_, leaves = self.typed_value()
        address = self._next_pointer()
        ordering = self._access_ordering(kind, type_, start) if kind else None
        alignment = self.stated_alignment() or self.graph.layout.alignment(type_)
        if type_.bits and ordering is None and not type_.is_vector:
            self.builder.store(address, leaves[0], alignment)
        elif ordering is None and (fields := _as_small_struct(type_, address)):
            self.builder.store_leaves(fields, self.scalars(leaves), address, alignment)
        else:
            self.builder.store_leaves(type_, leaves, address, alignment, ordering)
        return _NO_VALUE

    def alloca(self, _: str) -> Value:
        builder, layout, start = self.builder, self.graph.layout, self.at
        type_ = self.object_type()
        size = builder.const(I64, layout.size(type_))
        following = self.peek(1)
        if following not in ("align", "addrspace") and following[:1] != "!" and self.peek() == ",":
            self.next()
            size = builder.mul(builder.resize(self.integer_operand(), I64), size)
        alignment = self.stated_alignment() or layout.alignment(type_)
        if self.peek(1) == "addrspace" and self.accept(","):
            self.address_space()
        if size.op != ops.CONST or builder.block is not self.graph.entry:
            return PTR, [builder.pinned(ops.ALLOCA, PTR, [size], alignment)]
        if size.value > LARGEST_OBJECT:
            self.fail("an object of 2 GiB or more is not supported", start)
        slot = self.graph.slot(size.value, alignment)
        if requests.protector_strength(self.function.attributes):
            is_counted = size.value != layout.size(type_)  # as `alloca` in C is, which LLVM takes for a buffer
            whole = ArrayType(I8, size.value) if is_counted else type_
            slot.flags = self.scope.arrays.flags_for(whole, self.function.attributes)
        return PTR, [slot]

    def next_argument(self, _: str) -> Value:
        arguments = self.pointer()
        self.expect(",")
        start = self.at
        type_ = self.value_type()
        widest = self.scope.module.processor.widest_variadic
        is_vector = isinstance(type_, VectorType)
        bits = type_.lane.bits * type_.lanes if is_vector else type_.bits
        if not 0 < bits <= widest or (is_vector and (widest == 64 or bits not in (64, 128))):
            self.fail(f"'va_arg' of {describe(type_)} is not supported", start)
        taken = self.builder.pinned(ops.VA_ARG, integer(bits) if is_vector else type_, [arguments])
        return type_, self.builder.reinterpret([taken], type_.leaves()) if is_vector else [taken]

    # Values.

    def freeze(self, _: str) -> Value:
        type_, leaves = self.typed_value()
        return type_, [self.builder.unary(ops.FREEZE, leaf) for leaf in leaves]

    def phi(self, _: str) -> Value:
        block, start = self.builder.block, self.at - 1
        if block.body:
            self.fail("a phi must come before the other instructions of its block")
        self.flags()
        type_ = self.value_type()
        pending = PendingPhi(block, [self.graph.phi(block, leaf, []) for leaf in type_.leaves()], start)
        self.locals.phis.append(pending)
        opening = ["["]
        while self.tokens[self.at : self.at + len(opening)] == opening:
            at = self.at = self.at + len(opening)
            opening = [",", "["]
            local = self.locals.use_next(type_, None) if self.tokens[at][:1] == "%" else None
            leaves = self.constant(type_) if local is None else local.leaves
            self.expect(",")
            pending.incoming[self.locals.block()] = (leaves, local, at)
            self.expect("]")
        if block.body:
            self.fail("a constant that can trap is not supported in a phi", start)
        return type_, pending.leaves

    # Terminators.

    def branch(self, _: str) -> Value:
        if self.accept("label"):
            self.builder.jump(self.block_operand())
            return _NO_VALUE
        [condition] = self.value_of_type(I1)
        self.branch_on(condition, self.label_after(","), self.label_after(","))
        return _NO_VALUE

    def branch_on(self, condition: Node, if_true: Block, if_false: Block) -> None:
        expected = self._expectation(condition) if self.expectations else None
        if expected is not None:
            self._unlikely.append(if_false if expected else if_true)
        probability = None if expected is None else LIKELY if expected else 1 - LIKELY
        self.builder.branch(condition, if_true, if_false, probability)

    def _expectation(self, condition: Node) -> bool | None:
        value = self.expectations.pop(condition, None)
        if value is None and ops.TRAITS[condition.op] & ops.COMPARES:
            value = self.graph.fold(condition.op, I1, [self.expectations.pop(x, x) for x in condition.inputs])
        return bool(value.value) if value is not None and value.op == ops.CONST else None

    def switch(self, _: str) -> Value:
        subject = self.integer_operand()
        succs = {self.label_after(","): 0}
        cases: dict[int, int] = {}
        self.expect("[")
        while not self.accept("]"):
            [value] = self.value_of_type(subject.type)
            if value.op != ops.CONST or value.value in cases:
                self.fail("the cases of a switch must be distinct integer constants")
            cases[value.value] = succs.setdefault(self.label_after(","), len(succs))
        expected = self.expectations.pop(subject, None)
        if expected is not None and expected.op == ops.CONST:
            weights: dict[int | None, float] = dict.fromkeys([None, *cases], 1.0)
            weights[expected.value if expected.value in cases else None] = LIKELY / (1 - LIKELY)
            cases = Cases(cases, weights)
        self.builder.terminate(ops.SWITCH, [subject], list(succs), cases)
        return _NO_VALUE

    def indirect_branch(self, _: str) -> Value:
        address = self.pointer()
        self.expect(",")
        self.expect("[")
        succs: dict[Block, None] = {}
        while self.more("]", not succs):
            succs[self.label_operand()] = None
        self.builder.terminate(ops.INDIRECT, [address], list(succs))
        return _NO_VALUE

    def return_(self, _: str) -> Value:
        wanted = self.function.signature.result.type
        self.expect_type(wanted)
        self.builder.terminate(ops.RETURN, [] if wanted is VOID else list(self.value(wanted)), [])
        return _NO_VALUE

    def unreachable(self, _: str) -> Value:
        self.builder.terminate(ops.UNREACHABLE, [], [])
        return _NO_VALUE


def is_pair_of_floats(type_: Type) -> bool:
    return type_.lanes == 2 and type_.lane is F32


def _as_small_struct(type_: Type, address: Node) -> Type | None:
    """A pair of floats in a slot is mostly a struct, as the ABI passes it. Its fields are promoted one by one."""
    if is_pair_of_floats(type_) and split_offset(address)[0].op == ops.SLOT:
        return _TWO_FLOATS
    return None


_TWO_FLOATS: Final = ArrayType(F32, 2)
_INSTRUCTIONS: Final[dict[str, Callable[[BodyParser, str], Value]]] = {
    **OPERATIONS,
    **CALLS_AND_EXCEPTIONS,
    "load": BodyParser.load,
    "store": BodyParser.store,
    "alloca": BodyParser.alloca,
    **ATOMIC_INSTRUCTIONS,
    "va_arg": BodyParser.next_argument,
    "freeze": BodyParser.freeze,
    "phi": BodyParser.phi,
    "br": BodyParser.branch,
    "switch": BodyParser.switch,
    "indirectbr": BodyParser.indirect_branch,
    "ret": BodyParser.return_,
    "unreachable": BodyParser.unreachable,
}
