"""Answer small questions about single nodes."""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.walks import post_order

RARE: Final = 0.01

_ONLY_READS: Final = ("readonly", "readnone")
_SURELY_POSITIVE: Final = 1 << 29


def callee_of(call: Node) -> Function | None:
    """The function that a direct call names."""
    callee = call.inputs[0].aux
    return callee if isinstance(callee, Function) and not suspends(call) else None


def direct_callee(call: Node) -> Function:
    """The callee of a call that is known to be direct."""
    callee = callee_of(call)
    assert callee is not None, call
    return callee


def suspends(node: Node) -> bool:
    """Whether a node is a call that comes back to a return point. Nothing is known of what runs meanwhile."""
    return node.op == ops.INVOKE and len(node.block.succs) == 1


def has_return_points(graph: Graph) -> bool:
    for block in graph.blocks:
        if block.terminator.op == ops.INVOKE and suspends(block.terminator):
            return True
    return False


def call_is(call: Node, attribute: str) -> bool:
    """Whether the call site or its callee has a function attribute."""
    if attribute in call.site.attributes:
        return True
    callee = call.inputs[0].aux
    return isinstance(callee, Function) and attribute in callee.attributes and not suspends(call)


def writes_nothing(call: Node) -> bool:
    """Whether a call leaves memory alone. In strict code the float environment counts as memory that it may change."""
    marks, callee = call.site.attributes, call.inputs[0].aux
    if not marks.isdisjoint(_ONLY_READS):
        return "strictfp" not in marks
    if isinstance(callee, Function) and not callee.attributes.isdisjoint(_ONLY_READS):
        return "strictfp" not in marks and not suspends(call)
    return False


def is_removable_call(call: Node) -> bool:
    """Whether a call does nothing but give its results."""
    return writes_nothing(call) and call_is(call, "willreturn") and call_is(call, "nounwind")


def calls_in(block: Block) -> list[Node]:
    calls = []
    for node in block.body:
        if node.op == ops.CALL:
            calls.append(node)
    if block.terminator.op == ops.INVOKE:
        calls.append(block.terminator)
    return calls


def all_calls(graph: Graph) -> list[Node]:
    calls = []
    for block in graph.blocks:
        for node in block.body:
            if node.op == ops.CALL:
                calls.append(node)
        if block.terminator.op == ops.INVOKE:
            calls.append(block.terminator)
    return calls


def is_failure(block: Block, way: int) -> bool:
    """Whether the successor of this index is one that a block's branch is not expected ever to take."""
    beyond, chance = block.succs[way], block.terminator.probability
    if beyond.unlikely or (chance is not None and (1 - chance if way else chance) < RARE):
        return True
    last = beyond.succs[0] if beyond.terminator.op == ops.INVOKE else beyond
    return last.terminator.op == ops.UNREACHABLE


def all_assembly(graph: Graph) -> list[Node]:
    """The statements of inline assembly."""
    found = []
    for block in graph.blocks:
        for node in block.body:
            if node.op == ops.ASSEMBLY:
                found.append(node)
        if block.terminator.op == ops.ASSEMBLY_GOTO:
            found.append(block.terminator)
    return found


def results_of(producer: Node) -> list[Node]:
    return [user for user in producer.uses if user.op == ops.RESULT]


def split_offset(address: Node) -> tuple[Node, int]:
    """An address as a base and a constant offset."""
    offset = 0
    while address.op == ops.PTRADD and address.inputs[1].op == ops.CONST:
        offset += address.inputs[1].value
        address = address.inputs[0]
    return address, offset if offset < _SURELY_POSITIVE else signed(offset & address.type.mask, 64)


def is_never_null(node: Node) -> bool:
    if node.op == ops.PARAM:
        return "nonnull" in node.parameter.attributes
    return node.op == ops.SLOT or (node.op == ops.ADDRESS and node.symbol.linkage != "extern_weak")


def derived_uses(root: Node) -> list[tuple[Node, Node]]:
    """The users of a pointer, and of those made from it by addition, each with the pointer that it names."""
    pointers, found = [root], []
    for pointer in pointers:
        for user in pointer.uses:
            if user.op == ops.PTRADD:
                pointers.append(user)
            else:
                found.append((user, pointer))
    return found


def is_floating(node: Node) -> bool:
    """Whether this is a pure operation that is computed wherever it is needed."""
    return not node.pinned and bool(node.inputs)


def floating_inputs_first(root: Node, done: dict[Node, Node]) -> list[Node]:
    """The floating nodes of an expression that are not in `done`, each after its inputs."""
    if root in done or not is_floating(root):
        return []
    return post_order([root], lambda node: [x for x in node.inputs if x not in done and is_floating(x)])
