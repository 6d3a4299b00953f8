"""Give phis the type that their values really have, and not that of the memory which they were promoted from.

A `bool` is kept in a byte, and a float that is copied as part of a struct is an integer on the way. A web is a set
of phis and selects that feed each other. If all that enters one is converted from another type, the web takes that
type, and the conversion moves to what leaves it, where it mostly cancels. The test of a three-way comparison
moves the other way, to what enters. Linear in the graph.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node, latest
from lowtide.ir.module import Function
from lowtide.ir.types import I1, Type
from lowtide.opt.context import Context

LARGEST_WEB: Final = 64
MOST_NEW_TESTS: Final = 1


def retype_phis(function: Function, context: Context) -> bool:
    builder, changed = context.builder(function), False
    seen: set[Node] = set()
    for phi in [phi for block in function.body.blocks for phi in block.phis]:
        if phi.op != ops.PHI or not phi.type.is_integer:
            continue
        if _is_only_tested(phi) and (web := _Web(phi)).suits_a_test() and context.fuel.spend():
            web.move_test(builder, phi.uses[0])
            changed = True
        elif phi not in seen and _meets_a_conversion(phi):
            web = _Web(phi)
            seen.update(web.members)
            type_ = web.better_type()
            if type_ is not None and context.fuel.spend():
                web.convert(builder, type_)
                changed = True
    return changed


def _is_only_tested(phi: Node) -> bool:
    """Whether a phi's one use is a comparison with a constant, and some input of it is a three-way comparison."""
    if len(phi.uses) != 1 or not ops.TRAITS[phi.uses[0].op] & ops.COMPARES:
        return False
    return any(x.op == ops.CONST for x in phi.uses[0].inputs) and any(
        _is_ordering(x) or _is_merge(x) for x in phi.inputs
    )


def _is_ordering(node: Node) -> bool:
    return node.op == ops.SUB and _is_bit(node.inputs[0]) and _is_bit(node.inputs[1])


def _meets_a_conversion(phi: Node) -> bool:
    for node in (*phi.inputs, *phi.uses):
        if node.op == ops.BITCAST or (node.op == ops.ZEXT and node.inputs[0].type is I1):
            return True
        if node.op == ops.TRUNC and node.type is I1:
            return True
    return False


def _choices(merge: Node) -> list[Node]:
    return merge.inputs if merge.op == ops.PHI else merge.inputs[1:]


def _is_merge(node: Node) -> bool:
    return node.op == ops.PHI or node.op == ops.SELECT


class _Web:
    """A phi, the phis and selects that its value may come through, and the other values that enter those."""

    def __init__(self, root: Node) -> None:
        self.members = {root: None}
        self.sources: dict[Node, None] = {}
        pending = [root]
        for merge in pending:
            for node in _choices(merge):
                if not _is_merge(node) or (len(pending) == LARGEST_WEB and node not in self.members):
                    self.sources[node] = None
                elif node not in self.members:
                    self.members[node] = None
                    pending.append(node)

    def better_type(self) -> Type | None:
        if all(map(_is_bit, self.sources)):
            return I1
        casts = [x.inputs[0].type for x in self.sources if x.op == ops.BITCAST]
        users = [user for member in self.members for user in member.uses if user not in self.members]
        casts += [user.type for user in users if user.op == ops.BITCAST]
        if not casts or not casts[0].is_float or casts.count(casts[0]) < len(casts):
            return None
        for source in self.sources:
            is_loaded = source.op == ops.LOAD and all(map(self._only_moves, source.uses))
            if not is_loaded and source.op not in (ops.BITCAST, ops.CONST, ops.UNDEF):
                return None
        has_select = any(member.op == ops.SELECT for member in self.members)  # which is dearer on floats
        return casts[0] if not has_select and all(map(self._only_moves, users)) else None

    def _only_moves(self, user: Node) -> bool:
        return user in self.members or user.op in (ops.BITCAST, ops.STORE, ops.PHI)

    def suits_a_test(self) -> bool:
        """Whether only its root leaves the web, and a test of most that enters it would be simpler than the value."""
        inner = list(self.members)[1:]
        if not all(user in self.members for member in inner for user in member.uses):
            return False
        others = [x for x in self.sources if x.op != ops.CONST and not _is_ordering(x)]
        return any(map(_is_ordering, self.sources)) and len(others) <= MOST_NEW_TESTS

    def move_test(self, b: Builder, test: Node) -> None:
        """Compare each value as it enters the web, and pass on the outcome."""
        root = next(iter(self.members))
        new = {x: b.graph.pure_like(test, [x if y is root else y for y in test.inputs]) for x in self.sources}
        self._copy(b, I1, new)
        b.graph.replace(test, new[root])

    def convert(self, b: Builder, type_: Type) -> None:
        new = {x: b.extract(x, 0, type_) if type_.is_float else b.resize(x, I1) for x in self.sources}
        self._copy(b, type_, new)
        for member in self.members:
            if member.op != ops.DEAD:
                value = latest(new[member])
                b.graph.replace(member, b.to_bits(value) if type_.is_float else b.resize(value, member.type))

    def _copy(self, b: Builder, type_: Type, new: dict[Node, Node]) -> None:
        """Add to `new`, which has what stands for each source, a copy of each member in another type."""
        phis = [member for member in self.members if member.op == ops.PHI]
        for phi in phis:
            new[phi] = b.graph.phi(phi.block, type_, [])
        for phi in phis:
            for operand in phi.inputs:
                b.graph.add_input(new[phi], _converted(b, operand, new))


def _is_bit(node: Node) -> bool:
    """Whether an integer is evidently zero or one."""
    if node.op == ops.ZEXT:
        return node.inputs[0].type is I1
    return node.op == ops.UNDEF or (node.op == ops.CONST and node.value <= 1)


def _converted(b: Builder, node: Node, new: dict[Node, Node]) -> Node:
    """A member or a source of a web, in the new type. The recursion, through selects, is bounded by LARGEST_WEB."""
    if node not in new:
        condition, if_true, if_false = node.inputs
        new[node] = b.select(condition, _converted(b, if_true, new), _converted(b, if_false, new))
    return new[node]
