"""Read calls of every kind, and the instructions that take and pass on what a call throws."""

from collections.abc import Callable
from typing import Final

from lowtide.frontends.llvm.operand_parser import OperandParser
from lowtide.frontends.llvm.tokens import name_of
from lowtide.frontends.llvm.type_parser import METADATA, FunctionType
from lowtide.frontends.llvm.value_parser import Value
from lowtide.ir import cfg, ops, requests
from lowtide.ir.attributes import FORWARDS, CallSite, Clauses, Parameter, Signature
from lowtide.ir.graph import Block, Node
from lowtide.ir.idioms import hidden
from lowtide.ir.intrinsic import wrong_types
from lowtide.ir.queries import call_is
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import I32, PTR, VOID, ArrayType, Type
from lowtide.support.errors import InputError

_IGNORES_SIGNED_ZEROS: Final = frozenset(["nsz", "fast"])


_REASSOCIATES: Final = frozenset(["reassoc", "fast"])
_APPROXIMATES: Final = frozenset(["afn", "fast"])
_THROWING_INTRINSICS: Final = ("@llvm.coro.resume", "@llvm.coro.destroy", "@llvm.coro.await.suspend.")
_REGISTER_ACCESSES: Final = ("@llvm.read_register.", "@llvm.read_volatile_register.", "@llvm.write_register.")
_TRAPS: Final = ("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap")


def _call(parser: OperandParser, word: str) -> Value:
    markers = frozenset() if word in ("call", "invoke") else frozenset([word])
    if markers:
        parser.expect("call")
    flags_at = parser.at
    parser.flags()
    may_approximate = parser.at > flags_at and not _APPROXIMATES.isdisjoint(parser.tokens[flags_at : parser.at])
    convention = parser.convention()
    result = parser.parameter_attributes(VOID)
    start = parser.at
    declared = parser.type()
    type_ = parser.check_leaf_count(declared.result if isinstance(declared, FunctionType) else declared, start)
    if type_ is not VOID and not type_.bits and not type_.depth:
        parser.fail(f"a call cannot give {type_}", start)
    token = parser.tokens[parser.at]
    if token.startswith(_REGISTER_ACCESSES) and word != "invoke":
        from lowtide.frontends.llvm.inline_assembly import read_register_access

        return type_, read_register_access(parser, type_)
    if token == "asm" or token.startswith(("@llvm.", '@"llvm.')):
        if word == "invoke" and token.startswith(_THROWING_INTRINSICS):
            return type_, _invoked_intrinsic(parser, type_, flags_at)
        if word == "invoke":
            parser.fail("an invoke of an intrinsic or of inline assembly is not supported", parser.at)
        return type_, _assembly(parser, type_) if parser.accept("asm") else _intrinsic(parser, type_, flags_at)
    [callee] = parser.value(PTR)
    parameters, arguments = _arguments(parser, word == "musttail" and parser.function.signature.variadic)
    if parser.tokens[parser.at - 2] == "...":
        markers |= {FORWARDS}
    attributes = parser.function_attributes() | markers
    if parser.pins_floats:
        attributes |= {"strictfp"}
    if _forbids_builtin(parser.no_builtins, callee):
        attributes |= {"nobuiltin"}
    if (
        "nocf_check" in attributes
        and callee.op != ops.ADDRESS
        and requests.BRANCH_TARGETS in parser.function.attributes
    ):
        parser.fail("the attribute 'nocf_check' is not supported on an indirect call", start)
    if parser.peek() == "[":
        parser.fail(f"the operand bundle {parser.peek(1)} is not supported", parser.at)
    fixed_count = _fixed_count(parser, declared, parameters, start)
    result = result.with_type(type_)
    site = CallSite(Signature(result, tuple(parameters), fixed_count, convention), attributes)
    if FORWARDS in markers and not site.signature.agrees_with(parser.function.signature):
        parser.fail("a call that passes on '...' must have its caller's type", start)
    inputs = [callee, *(leaf for _, leaves in arguments for leaf in leaves)]
    node = _invoke(parser, inputs) if word == "invoke" else parser.builder.pinned(ops.CALL, VOID, inputs)
    return type_, finish_call(parser, node, site, ops.APPROXIMATE if may_approximate else 0)


def finish_call(parser: OperandParser, call: Node, site: CallSite, flags: int) -> list[Node]:
    """Give a new call or invoke its site, and make its results."""
    call.aux, call.flags = site, flags
    parser.graph.calls_setjmp |= call_is(call, "returns_twice")
    type_ = site.signature.result.type
    return [] if type_ is VOID else parser.builder.results(call, type_.leaves())


def _forbids_builtin(no_builtins: list[str], callee: Node) -> bool:
    """Whether the caller's attributes forbid taking this callee for the library's. An indirect one may prove to be any.

    The call is marked, since it may be inlined into a function that has no such attributes.
    """
    if not no_builtins or callee.op != ops.ADDRESS:
        return bool(no_builtins)
    return "no-builtins" in no_builtins or f"no-builtin-{callee.symbol.name}" in no_builtins


def _fixed_count(parser: OperandParser, declared: Type, parameters: list[Parameter], index: int) -> int | None:
    given = [parameter.type for parameter in parameters]
    if METADATA in given:
        parser.fail("only an intrinsic can take metadata", index)
    if not isinstance(declared, FunctionType):
        return None
    count = len(declared.parameters)
    if (given[:count] if declared.variadic else given) != declared.parameters:
        parser.fail("the arguments do not match this function type", index)
    return count if declared.variadic else None


def _arguments(parser: OperandParser, may_forward: bool = False) -> tuple[list[Parameter], list[Value]]:
    parameters: list[Parameter] = []
    arguments: list[Value] = []
    parser.expect("(")
    while parser.more(")", not arguments):
        token = parser.tokens[parser.at]
        if token == "..." and may_forward and parser.peek(1) == ")":
            parser.at += 1
            continue
        if token == "metadata":
            parser.at += 1
            while parser.peek() not in (",", ")"):
                parser.skip_brackets()
            parameters.append(Parameter(METADATA))
            arguments.append((METADATA, []))
            continue
        type_ = parser.value_type()
        parameters.append(parser.parameter_attributes(type_))
        arguments.append((type_, parser.value(type_)))
    return parameters, arguments


def _intrinsic(parser: OperandParser, result: Type, flags_at: int) -> list[Node]:
    start, name = parser.at, name_of(parser.next())
    parameters, arguments = _arguments(parser)
    notes = []
    if (METADATA, []) in arguments:
        notes = [name_of(token) for token in parser.tokens[start : parser.at] if token.startswith('!"')]
        arguments = [argument for argument in arguments if argument[0] is not METADATA]
    if not _IGNORES_SIGNED_ZEROS.isdisjoint(parser.tokens[flags_at:start]):
        notes.append("nsz")
    if not _APPROXIMATES.isdisjoint(parser.tokens[flags_at:start]):
        notes.append("afn")
    if not _REASSOCIATES.isdisjoint(parser.tokens[flags_at:start]):
        notes.append("reassoc")
    if "strictfp" in parser.function.attributes:
        notes.append("strictfp")
    trap_function = requests.value_of(parser.function_attributes(), "trap-func-name")
    if parser.peek() == "[":
        parser.skip_brackets()
    try:
        intrinsic = parser.scope.intrinsic(name, tuple(notes), parser.function.attributes)
        if not intrinsic.accepts(arguments, result):
            raise wrong_types()
        if name.startswith("llvm.va_start") and not parser.function.signature.variadic:
            raise InputError("this intrinsic needs a variadic function")
        if trap_function and name in _TRAPS:
            return _call_trap_function(parser, trap_function, [code for _, [code] in arguments])
        if name == "llvm.eh.sjlj.longjmp" and requests.SHADOW_STACK in parser.function.attributes:
            raise InputError("this is not supported with a shadow stack: call the C library's longjmp")
        leaves = intrinsic.build(parser.builder, [leaves for _, leaves in arguments], result)
    except InputError as error:
        parser.fail(f"@{name}: {error.cause}", start)
    if name.startswith("llvm.expect") and "probability" not in name:
        parser.note_expectation(leaves[0], arguments[1][1][0])
    elif name.startswith("llvm.mem"):
        parser.builder.block.body[-1].value = min(p.alignment or 1 for p in parameters if p.type is PTR)
    elif name.startswith("llvm.coro."):
        parser.function.attributes |= {requests.COROUTINE}
    elif name.startswith("llvm.threadlocal.") and requests.COROUTINE in parser.function.attributes:
        return [hidden(parser.builder, leaves[0])]  # it is this thread's, wherever the coroutine is later resumed
    return leaves


def _invoked_intrinsic(parser: OperandParser, result: Type, flags_at: int) -> list[Node]:
    """Expand an intrinsic that makes a call, and turn that into an invoke."""
    block, first = parser.builder.block, len(parser.builder.block.body)
    leaves = _intrinsic(parser, result, flags_at)
    call = next(node for node in block.body[first:] if node.op == ops.CALL)
    following = block.body[block.body.index(call, first) + 1 :]
    del block.body[-1 - len(following) :]
    invoke = _invoke(parser, list(call.inputs))
    invoke.aux = call.aux
    parser.graph.replace(call, invoke)
    cfg.append_nodes(parser.builder.block, following)
    return leaves


def _call_trap_function(parser: OperandParser, name: str, codes: list[Node]) -> list[Node]:
    """Call the function that takes the place of a trap. It may be the module's own."""
    builder, module = parser.builder, parser.scope.module
    site = CallSite(Signature.of(VOID, *[I32 for _ in codes]), frozenset(["nounwind", "cold"]))
    callee = builder.graph.address(module.symbols.get(name) or module.library_function(name))
    return builder.call(site, callee, [builder.resize(code, I32) for code in codes])


def _assembly(parser: OperandParser, result: Type, is_goto: bool = False) -> list[Node]:
    from lowtide.frontends.llvm.inline_assembly import AssemblyReader

    reader = AssemblyReader(parser)
    return reader.finish(*_arguments(parser), result, is_goto)


def _assembly_goto(parser: OperandParser, _: str) -> Value:
    parser.parameter_attributes(VOID)
    start = parser.at
    declared = parser.type()
    type_ = parser.check_leaf_count(declared.result if isinstance(declared, FunctionType) else declared, start)
    if not parser.accept("asm"):
        parser.fail("a 'callbr' of anything but inline assembly is not supported", parser.at)
    return type_, _assembly(parser, type_, is_goto=True)


def _invoke(parser: OperandParser, inputs: list[Node]) -> Node:
    return start_invoke(parser, inputs, parser.label_after("to"), parser.label_after("unwind"))


def start_invoke(parser: OperandParser, inputs: list[Node], normal: Block, unwind: Block) -> Node:
    """End the block with an invoke, and go on in a new one that will hold its results."""
    builder = parser.builder
    if parser.function.personality is None:
        parser.fail("a function with an invoke needs a personality")
    returned = parser.graph.new_block()
    parser.locals.written_as[returned] = builder.block
    node = builder.terminate(ops.INVOKE, inputs, [returned, unwind])
    builder.block = returned
    builder.jump(normal)
    return node


def _landing_pad(parser: OperandParser, _: str) -> Value:
    start = parser.at - 1
    type_ = parser.value_type()
    if parser.builder.block.body or type_.leaves() != [PTR, I32] or parser.builder.block is parser.graph.entry:
        parser.fail("a landingpad must open a block, and give a pointer and an i32", start)
    cleanup = parser.accept("cleanup")
    handlers: list[Symbol | tuple[Symbol | None, ...] | None] = []
    while parser.peek() in ("catch", "filter"):
        is_filter, at = parser.next() == "filter", parser.at
        given, leaves = parser.typed_value()
        named = all(leaf.type is PTR and (leaf.op == ops.ADDRESS or leaf.is_const(0)) for leaf in leaves)
        if not named or not (isinstance(given, ArrayType) if is_filter else given is PTR):
            parser.fail("a clause must name global type descriptions", at)
        handlers.append(tuple(leaf.caught_type for leaf in leaves) if is_filter else leaves[0].caught_type)
    pad = parser.builder.pinned(ops.LANDING_PAD, VOID, [], aux=Clauses(tuple(handlers), cleanup))
    return type_, parser.builder.results(pad, [PTR, I32])


def _resume(parser: OperandParser, _: str) -> Value:
    start = parser.at
    type_, leaves = parser.typed_value()
    if type_.leaves() != [PTR, I32]:
        parser.fail("'resume' takes what a landingpad gives", start)
    parser.builder.terminate(ops.RESUME, list(leaves), [])
    return VOID, []


CALLS_AND_EXCEPTIONS: Final[dict[str, Callable[[OperandParser, str], Value]]] = {
    **dict.fromkeys(["call", "tail", "musttail", "notail", "invoke"], _call),
    "callbr": _assembly_goto,
    "landingpad": _landing_pad,
    "resume": _resume,
}
