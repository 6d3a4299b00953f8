"""Read the blocks and instructions of a function into its graph."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from lowtide.errors import InputError
from lowtide.ir import ops
from lowtide.ir.attributes import CallSite, Cases, Clauses, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function, Symbol
from lowtide.ir.queries import call_is
from lowtide.ir.types import I1, I32, I64, PTR, VOID, ArrayType, Type, VectorType
from lowtide.llvm import flatten
from lowtide.llvm.locals import Locals, PendingPhi
from lowtide.llvm.scope import Scope
from lowtide.llvm.tokens import Statement, name_of
from lowtide.llvm.type_parser import LARGEST_OBJECT, METADATA, FunctionType
from lowtide.llvm.value_parser import OPERATIONS, Value, ValueParser, describe

if TYPE_CHECKING:
    from lowtide.llvm.packing import Packing

LIKELY: Final = 2000 / 2001

_NO_VALUE: Final[Value] = (VOID, [])
_ACCESS_KINDS: Final = frozenset(["atomic", "volatile"])
_ORDERINGS: Final = frozenset("unordered monotonic acquire release acq_rel seq_cst".split())
_INTEGER_UPDATES: Final = frozenset("add sub and nand or xor max min umax umin uinc_wrap udec_wrap".split())
_FLOAT_UPDATES: Final = frozenset("fadd fsub fmax fmin".split())
_UNSUPPORTED: Final = frozenset("callbr catchswitch catchpad catchret cleanuppad cleanupret".split())


class BodyParser(ValueParser):
    __deletable__ = ["locals"]  # for mypyc

    def __init__(self, scope: Scope, statement: Statement, function: Function) -> None:
        super().__init__(scope, statement, Builder(scope.module, Graph(function.signature, scope.module.layout)))
        self.function = function
        self.graph = self.builder.graph
        self._packing: Packing | None = None
        self.locals = Locals(self, self.graph)
        self._in_phi = False
        self._expected: dict[Node, Node] = {}  # what `llvm.expect` said
        self._unlikely: list[Block] = []

    def value(self, type_: Type) -> list[Node]:
        if self.tokens[self.at][:1] != "%" or self._in_parentheses:
            return self.constant(type_)
        return self.locals.use(type_, None if self._in_phi else self.builder.block)

    def changeable(self, leaves: list[Node]) -> list[Node]:
        return self.locals.changeable(leaves)

    def packing(self) -> "Packing":
        if self._packing is None:
            from lowtide.llvm.packing import Packing

            self._packing = Packing(self.builder)
        return self._packing

    def reinterpreted(self, leaves: list[Node], types: list[Type]) -> list[Node]:
        packed = self.packing().reinterpret(leaves, types) if len(leaves) + len(types) > 2 else None
        return packed or self.builder.reinterpret(leaves, types)

    def shuffled(self, type_: VectorType, lanes: list[Node], picks: list[int | None]) -> list[Node]:
        if self.packing().suits(type_) and self.packing().packer.holds(type_.element, len(picks)):
            return self.packing().shuffle(lanes[: type_.count], lanes[type_.count :], picks)
        return super().shuffled(type_, lanes, picks)

    def body(self, parameter_names: list[str | None]) -> None:
        graph, names = self.graph, self.locals
        start = 0
        for token, parameter in zip(parameter_names, self.function.signature.parameters, strict=True):
            leaves = graph.params[start : start + parameter.type.leaf_count]
            names.define(names.name(token), parameter.type, leaves, graph.entry, self.at - 1)
            start += len(leaves)
        self.expect("{")
        self._block(graph.entry)
        while not self.accept("}"):
            self._block(None)
        self.expect_end()
        self.scope.blocks[self.function] = names.blocks
        for block in names.blocks.values():
            is_pad = block.is_landing_pad
            for pred in block.preds:
                if (pred.terminator.op == ops.INVOKE) != is_pad and block.end is not None:
                    cause = "a block starts with a landingpad if, and only if, invokes unwind to it"
                    self.fail(cause, names.first_mention[block])
        names.finish()
        for block in self._unlikely:
            block.unlikely = len(block.preds) == 1
        self.function.graph = graph
        del self.locals  # it names this parser too, and the cyclic collector is paused

    def _block(self, block: Block | None) -> None:
        label = "%" + self.next()[:-1] if self.tokens[self.at][-1:] == ":" else None
        name = self.locals.name(label)
        if block is None:
            block = self.locals.block_named(name)
        else:
            self.locals.blocks[name] = block
        is_defined = block.end is not None  # tested in place, mypyc would take `end` to be None for good
        if is_defined:
            self.fail(f"the block %{name} is defined twice")
        self.builder.block = block
        while block.end is None:
            self._instruction(block)

    def _instruction(self, block: Block) -> None:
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
        first_new, first_id = len(block.body), self.graph.node_count
        type_, leaves = read(self, word)
        if type_.depth and isinstance(type_, VectorType) and self.packing().suits(type_):
            leaves = self.packing().repacked(leaves, first_id)
        if tokens[self.at] == ",":
            self._attachments(block, first_new)
        if type_ is not VOID:
            self.locals.define(self.locals.name(name), type_, leaves, self.builder.block, start)
        elif name is not None:
            self.fail("this instruction gives no value to name", start)

    def _attachments(self, block: Block, first_new: int) -> None:
        metadata = self.scope.metadata
        nodes = block.body[first_new:] if block.end is None else [*block.body[first_new:], block.end]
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
                cases, weights = nodes[-1].aux, metadata.branch_weights(name)
                if len(weights) == len(cases) + 1:
                    nodes[-1].aux = Cases(cases, dict(zip([None, *cases], weights, strict=True)))
            elif kind == "!llvm.loop" and block.end is not None and metadata.forbids_vectorising(name):
                block.end.flags = ops.KEEP_ROLLED
            elif kind == "!dbg":
                for node in nodes:
                    node.line = metadata.source_line(name)

    # Memory.

    def _pointer(self) -> Node:
        return self.value_of_type(PTR)[0]

    def _next_pointer(self) -> Node:
        """After a comma. Half of all instructions come this way."""
        at, tokens = self.at, self.tokens
        if tokens[at] == "," and tokens[at + 1] == "ptr" and tokens[at + 2][:1] == "%":
            self.at = at + 2
            return self.locals.use(PTR, self.builder.block)[0]
        self.expect(",")
        return self._pointer()

    def _alignment(self, natural: int) -> int:
        if self.tokens[self.at] == "," and self.tokens[self.at + 1] == "align":
            self.at += 2
            return self.alignment()
        return natural

    def _ordering(self) -> str:
        if self.accept("syncscope"):
            self.skip_brackets()
        if self.peek() not in _ORDERINGS:
            self.expected("an atomic ordering")
        return self.next()

    def _atomic_type(self, type_: Type, index: int) -> None:
        if type_.bits not in (8, 16, 32, 64, 128):
            self.fail(f"an atomic access to {describe(type_)} is not supported", index)

    def _access_kind(self) -> str:
        """An access that is both is atomic."""
        kind = self.next()
        if kind == "atomic":
            self.accept("volatile")
        return kind

    def _access_ordering(self, kind: str, type_: Type, index: int) -> str:
        if kind == "volatile":
            return kind
        self._atomic_type(type_, index)
        return self._ordering()

    def load(self, _: str) -> Value:
        kind = self._access_kind() if self.tokens[self.at] in _ACCESS_KINDS else ""
        start = self.at
        type_ = self.value_type()
        address = self._next_pointer()
        ordering = self._access_ordering(kind, type_, start) if kind else None
        alignment = self._alignment(0) or self.graph.layout.alignment(type_)
        if type_.bits and ordering is None:
            return type_, [self.builder.load(type_, address, alignment)]
        if ordering is None and isinstance(type_, VectorType) and self.packing().suits(type_):
            return type_, self.packing().load(type_, address, alignment)
        return type_, flatten.load(self.builder, type_, address, alignment, ordering)

    def store(self, _: str) -> Value:
        kind = self._access_kind() if self.tokens[self.at] in _ACCESS_KINDS else ""
        start = self.at
        type_, leaves = self.typed_value()
        address = self._next_pointer()
        ordering = self._access_ordering(kind, type_, start) if kind else None
        alignment = self._alignment(0) or self.graph.layout.alignment(type_)
        if type_.bits and ordering is None:
            self.builder.store(address, leaves[0], alignment)
        elif ordering is None and isinstance(type_, VectorType) and self.packing().suits(type_):
            self.packing().store(type_, leaves, address, alignment)
        else:
            flatten.store(self.builder, type_, leaves, address, alignment, ordering)
        return _NO_VALUE

    def alloca(self, _: str) -> Value:
        builder, layout, start = self.builder, self.graph.layout, self.at
        type_ = self.object_type()
        size = builder.const(I64, layout.size(type_))
        following = self.peek(1)
        if following not in ("align", "addrspace") and following[:1] != "!" and self.peek() == ",":
            self.next()
            size = builder.mul(builder.resize(self.integer_operand(), I64), size)
        alignment = self._alignment(0) or layout.alignment(type_)
        if self.peek(1) == "addrspace" and self.accept(","):
            self.address_space()
        if size.op != ops.CONST or builder.block is not self.graph.entry:
            return PTR, [builder.pinned(ops.ALLOCA, PTR, [size], alignment)]
        if size.value > LARGEST_OBJECT:
            self.fail("an object of 2 GiB or more is not supported", start)
        return PTR, [self.graph.slot(size.value, alignment)]

    def fence(self, _: str) -> Value:
        if self.peek() == "syncscope" and self.peek(2) == '"singlethread"':
            self._ordering()
            self.builder.pinned(ops.BARRIER, VOID, [])
        else:
            self.builder.pinned(ops.FENCE, VOID, [], aux=self._ordering())
        return _NO_VALUE

    def _atomic_operands(self) -> tuple[Node, Type, Node]:
        address = self._pointer()
        self.expect(",")
        start = self.at
        type_, leaves = self.typed_value()
        self._atomic_type(type_, start)
        return address, type_, leaves[0]

    def compare_exchange(self, _: str) -> Value:
        self.accept("weak")
        self.accept("volatile")
        address, type_, expected = self._atomic_operands()
        if type_.is_float:
            self.fail("'cmpxchg' cannot take a float")
        self.expect(",")
        [new] = self.value_of_type(type_)
        self._ordering()
        self._ordering()
        old = self.builder.pinned(
            ops.COMPARE_EXCHANGE, type_, [address, expected, new], self._alignment(type_.bits // 8)
        )
        return self.struct_of([type_, I1]), [old, self.builder.binary(ops.EQ, old, expected)]

    def atomic_update(self, _: str) -> Value:
        self.accept("volatile")
        kind, start = self.next(), self.at - 1
        address, type_, value = self._atomic_operands()
        if kind != "xchg" and kind not in (
            _FLOAT_UPDATES if type_.is_float else _INTEGER_UPDATES if type_.is_integer else ()
        ):
            self.fail(f"'atomicrmw {kind}' on {type_} is not supported", start)
        self._ordering()
        return type_, [
            self.builder.pinned(ops.ATOMIC_UPDATE, type_, [address, value], self._alignment(type_.bits // 8), kind)
        ]

    def next_argument(self, _: str) -> Value:
        arguments = self._pointer()
        self.expect(",")
        start = self.at
        type_ = self.value_type()
        if not 0 < type_.bits <= 64:
            self.fail(f"'va_arg' of {describe(type_)} is not supported", start)
        return type_, [self.builder.pinned(ops.VA_ARG, type_, [arguments])]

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
        if isinstance(type_, VectorType) and self.packing().suits(type_):
            leaves, feed = self.packing().phi(block, type_)
            pending = PendingPhi(block, leaves, start)
            pending.feed = feed
        else:
            pending = PendingPhi(block, [self.graph.phi(block, leaf, []) for leaf in type_.leaves()], start)
        self.locals.phis.append(pending)
        self._in_phi = True
        opening = ["["]
        while self.tokens[self.at : self.at + len(opening)] == opening:
            at = self.at = self.at + len(opening)
            opening = [",", "["]
            leaves = self.value(type_)
            self.expect(",")
            pending.incoming[self.locals.block()] = (leaves, at)
            self.expect("]")
        self._in_phi = False
        if block.body:
            self.fail("a constant that can trap is not supported in a phi", start)
        return type_, pending.leaves

    # Calls.

    def call(self, word: str) -> Value:
        markers = frozenset() if word in ("call", "invoke") else frozenset([word])
        if markers:
            self.expect("call")
        self.flags()
        convention = self.convention()
        result = self.parameter_attributes(VOID)
        start = self.at
        declared = self.type()
        type_ = self.check_leaf_count(declared.result if isinstance(declared, FunctionType) else declared, start)
        if type_ is not VOID and not type_.bits and not type_.depth:
            self.fail(f"a call cannot give {type_}", start)
        token = self.tokens[self.at]
        if token == "asm" or token.startswith(("@llvm.", '@"llvm.')):
            if word == "invoke":
                self.fail("an invoke of an intrinsic or of inline assembly is not supported", self.at)
            return type_, self._assembly(type_) if self.accept("asm") else self._intrinsic(type_)
        [callee] = self.value(PTR)
        parameters, arguments = self._arguments()
        attributes = self.function_attributes() | markers
        if self.peek() == "[":
            self.fail(f"the operand bundle {self.peek(1)} is not supported", self.at)
        fixed_count = self._fixed_count(declared, parameters, start)
        result = result.with_type(type_)
        site = CallSite(Signature(result, tuple(parameters), fixed_count, convention), attributes)
        self.check_passable(site.signature, self.function.attributes, start)
        inputs = [callee, *(leaf for _, leaves in arguments for leaf in leaves)]
        node = self._invoke(inputs) if word == "invoke" else self.builder.pinned(ops.CALL, VOID, inputs)
        node.aux = site
        self.graph.calls_setjmp |= call_is(node, "returns_twice")
        return type_, self.builder.results(node, type_.leaves())

    def _fixed_count(self, declared: Type, parameters: list[Parameter], index: int) -> int | None:
        given = [parameter.type for parameter in parameters]
        if METADATA in given:
            self.fail("only an intrinsic can take metadata", index)
        if not isinstance(declared, FunctionType):
            return None
        count = len(declared.parameters)
        if (given[:count] if declared.variadic else given) != declared.parameters:
            self.fail("the arguments do not match this function type", index)
        return count if declared.variadic else None

    def _arguments(self) -> tuple[list[Parameter], list[Value]]:
        parameters: list[Parameter] = []
        arguments: list[Value] = []
        self.expect("(")
        while self.more(")", not arguments):
            token = self.tokens[self.at]
            if token == "...":
                self.fail("passing on variadic arguments with 'musttail' is not supported", self.at)
            if token == "metadata":
                self.at += 1
                while self.peek() not in (",", ")"):
                    self.skip_brackets()
                parameters.append(Parameter(METADATA))
                arguments.append((METADATA, []))
                continue
            type_ = self.value_type()
            parameters.append(self.parameter_attributes(type_))
            arguments.append((type_, self.value(type_)))
        return parameters, arguments

    def _intrinsic(self, result: Type) -> list[Node]:
        start, name = self.at, name_of(self.next())
        parameters, arguments = self._arguments()
        note = ""
        if (METADATA, []) in arguments:
            note = next((name_of(token) for token in self.tokens[start : self.at] if token.startswith('!"')), "")
            arguments = [argument for argument in arguments if argument[0] is not METADATA]
        self.function_attributes()
        if self.peek() == "[":
            self.skip_brackets()
        try:
            intrinsic = self.scope.intrinsic(name, note)
            if not intrinsic.accepts(arguments, result):
                raise InputError("this intrinsic cannot take these types")
            if name.startswith("llvm.va_start") and not self.function.signature.variadic:
                raise InputError("this intrinsic needs a variadic function")
            leaves = intrinsic.expand(self.builder, [leaves for _, leaves in arguments], result)
        except InputError as error:
            self.fail(f"@{name}: {error.cause}", start)
        if name.startswith("llvm.expect") and leaves[0].op != ops.CONST and "probability" not in name:
            self._expected[leaves[0]] = arguments[1][1][0]
        elif name.startswith("llvm.mem"):
            self.builder.block.body[-1].value = min(p.alignment or 1 for p in parameters if p.type is PTR)
        return leaves

    def _assembly(self, result: Type) -> list[Node]:
        from lowtide.llvm.inline_assembly import expand_empty_assembly

        while self.peek() in ("sideeffect", "alignstack", "inteldialect", "unwind"):
            self.next()
        if self.string().strip():
            self.fail("inline assembly with a template that is not empty is not supported")
        self.expect(",")
        start, constraints = self.at, self.string()
        leaves = expand_empty_assembly(self.builder, constraints, *self._arguments(), result)
        if leaves is None:
            self.fail("these inline assembly constraints are not supported with these operands", start)
        self.function_attributes()
        return leaves

    def _invoke(self, inputs: list[Node]) -> Node:
        """End the block, and go on in a new one that will hold the results."""
        builder = self.builder
        normal, unwind = self._label_after("to"), self._label_after("unwind")
        if self.function.personality is None:
            self.fail("a function with an invoke needs a personality")
        returned = self.graph.new_block()
        self.locals.written_as[returned] = builder.block
        node = builder.terminate(ops.INVOKE, inputs, [returned, unwind])
        builder.block = returned
        builder.jump(normal)
        return node

    def landing_pad(self, _: str) -> Value:
        start = self.at - 1
        type_ = self.value_type()
        if self.builder.block.body or type_.leaves() != [PTR, I32] or self.builder.block is self.graph.entry:
            self.fail("a landingpad must open a block, and give a pointer and an i32", start)
        cleanup = self.accept("cleanup")
        handlers: list[Symbol | tuple[Symbol | None, ...] | None] = []
        while self.peek() in ("catch", "filter"):
            is_filter, at = self.next() == "filter", self.at
            given, leaves = self.typed_value()
            named = all(leaf.type is PTR and (leaf.op == ops.ADDRESS or leaf.is_const(0)) for leaf in leaves)
            if not named or not (isinstance(given, ArrayType) if is_filter else given is PTR):
                self.fail("a clause must name global type descriptions", at)
            handlers.append(tuple(leaf.aux for leaf in leaves) if is_filter else leaves[0].aux)
        pad = self.builder.pinned(ops.LANDING_PAD, VOID, [], aux=Clauses(tuple(handlers), cleanup))
        return type_, self.builder.results(pad, [PTR, I32])

    # Terminators.

    def _label_operand(self) -> Block:
        self.expect("label")
        return self.locals.block()

    def _label_after(self, token: str) -> Block:
        if self.tokens[self.at] == token and self.tokens[self.at + 1] == "label":
            self.at += 2
            return self.locals.block()
        self.expect(token)
        return self._label_operand()

    def branch(self, _: str) -> Value:
        if self.accept("label"):
            self.builder.jump(self.locals.block())
            return _NO_VALUE
        [condition] = self.value_of_type(I1)
        if_true, if_false = self._label_after(","), self._label_after(",")
        expected = self._expectation(condition) if self._expected else None
        if expected is not None:
            self._unlikely.append(if_false if expected else if_true)
        self.builder.branch(
            condition, if_true, if_false, None if expected is None else LIKELY if expected else 1 - LIKELY
        )
        return _NO_VALUE

    def _expectation(self, condition: Node) -> bool | None:
        value = self._expected.pop(condition, None)
        if value is None and ops.TRAITS[condition.op] & ops.COMPARES:
            value = self.graph.fold(condition.op, I1, [self._expected.pop(x, x) for x in condition.inputs])
        return bool(value.value) if value is not None and value.op == ops.CONST else None

    def switch(self, _: str) -> Value:
        subject = self.integer_operand()
        succs = {self._label_after(","): 0}
        cases: dict[int, int] = {}
        self.expect("[")
        while not self.accept("]"):
            [value] = self.value_of_type(subject.type)
            if value.op != ops.CONST or value.value in cases:
                self.fail("the cases of a switch must be distinct integer constants")
            cases[value.value] = succs.setdefault(self._label_after(","), len(succs))
        expected = self._expected.pop(subject, None)
        if expected is not None and expected.op == ops.CONST:
            weights: dict[int | None, float] = dict.fromkeys([None, *cases], 1.0)
            weights[expected.value if expected.value in cases else None] = LIKELY / (1 - LIKELY)
            cases = Cases(cases, weights)
        self.builder.terminate(ops.SWITCH, [subject], list(succs), cases)
        return _NO_VALUE

    def indirect_branch(self, _: str) -> Value:
        address = self._pointer()
        self.expect(",")
        self.expect("[")
        succs: dict[Block, None] = {}
        while self.more("]", not succs):
            succs[self._label_operand()] = None
        self.builder.terminate(ops.INDIRECT, [address], list(succs))
        return _NO_VALUE

    def return_(self, _: str) -> Value:
        wanted = self.function.signature.result.type
        self.expect_type(wanted)
        self.builder.terminate(ops.RETURN, [] if wanted is VOID else list(self.value(wanted)), [])
        return _NO_VALUE

    def resume(self, _: str) -> Value:
        start = self.at
        type_, leaves = self.typed_value()
        if type_.leaves() != [PTR, I32]:
            self.fail("'resume' takes what a landingpad gives", start)
        self.builder.terminate(ops.RESUME, list(leaves), [])
        return _NO_VALUE

    def unreachable(self, _: str) -> Value:
        self.builder.terminate(ops.UNREACHABLE, [], [])
        return _NO_VALUE


_INSTRUCTIONS: Final[dict[str, Callable[[BodyParser, str], Value]]] = {
    **OPERATIONS,
    **dict.fromkeys(["call", "tail", "musttail", "notail", "invoke"], BodyParser.call),
    "load": BodyParser.load,
    "store": BodyParser.store,
    "alloca": BodyParser.alloca,
    "fence": BodyParser.fence,
    "cmpxchg": BodyParser.compare_exchange,
    "atomicrmw": BodyParser.atomic_update,
    "va_arg": BodyParser.next_argument,
    "freeze": BodyParser.freeze,
    "phi": BodyParser.phi,
    "landingpad": BodyParser.landing_pad,
    "br": BodyParser.branch,
    "switch": BodyParser.switch,
    "indirectbr": BodyParser.indirect_branch,
    "ret": BodyParser.return_,
    "resume": BodyParser.resume,
    "unreachable": BodyParser.unreachable,
}
