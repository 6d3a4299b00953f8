"""Decide whether two accesses may touch the same bytes.

The tests, in order, are: one base with disjoint offsets or small indices; distinct objects; `noalias`; and objects
whose address has not been captured yet. The front end's type-based tags answer only the narrower question of
`may_feed`.

Note [Tags and changes of type]
A store may give memory a new type, as it does to C's allocated memory and by C++'s placement `new`. So two accesses
with unlike tags may well touch the same bytes. All that the tags promise is that a load never reads what a store of an
unlike type was the last to write. A load may thus move up past such a store, but a store may move up past
neither a load nor a store. The promise is also the load's own: what follows from its tag does not hold for a load with
another.
"""

from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.analysis.captures import PointerUses, promises_for
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import ONLY_WRITES_ARGUMENTS, AccessTag, AccessType, TargetOperation
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.queries import call_is, derived_uses, split_offset, suspends, writes_nothing
from lowtide.ir.symbols import Variable
from lowtide.ir.types import PTR
from lowtide.ir.walks import reachable

UNBOUNDED: Final = 1 << 62
LONGEST_CHAIN: Final = 32
MOST_SEARCHES: Final = 24  # of the whole graph, for the blocks that follow captures

_UNCHANGING: Final = frozenset(["noalias", "readonly"])

# What a call may write.
_NOTHING: Final = 0
_ARGUMENTS: Final = 1
_ANYTHING: Final = 2


class Location:
    """A range of memory: `size` bytes at `base + offset`, somewhere inside the object that `root` points into."""

    __slots__ = ("base", "is_in_object", "is_unchanging", "offset", "root", "size", "tag")

    def __init__(self, address: Node, size: int, tag: AccessTag | None = None) -> None:
        base, self.offset = split_offset(address)
        self.base = base
        self.size = size
        self.tag = tag
        self.root = root = root_of(base) if base.op == ops.PTRADD else base
        may_start_object = root.op != ops.LOAD and root.op != ops.PHI
        self.is_in_object = may_start_object and _is_object(root)
        self.is_unchanging = self.is_in_object and _is_unchanging(root)

    def covers(self, other: "Location") -> bool:
        inside = self.offset <= other.offset and other.offset + other.size <= self.offset + self.size
        return self.base is other.base and inside and self.size != UNBOUNDED


def _bounds_may_overlap(a: Location, b: Location) -> bool:
    """Whether two locations may overlap, given that a small index keeps within its own part of a struct."""
    if a.offset > b.offset:
        a, b = b, a
    if a.offset + a.size > b.offset:
        return True
    (below_a, reach), (below_b, _) = _without_small_index(a.base), _without_small_index(b.base)
    if a.base is below_b:  # an index can only take `b` further up
        return False
    if below_a is below_b or below_a is b.base:
        return a.offset + reach + a.size > b.offset
    return True


def _without_small_index(base: Node) -> tuple[Node, int]:
    """The pointer that a base lies a short way above, and at most how far."""
    reach = possible_bits(base.inputs[1]) if base.op == ops.PTRADD else UNBOUNDED
    return (base.inputs[0], reach) if reach < UNBOUNDED else (base, 0)


def root_of(address: Node) -> Node:
    """The pointer that an address is derived from. It is itself a PTRADD only past a very long chain."""
    for _ in range(LONGEST_CHAIN):
        if address.op != ops.PTRADD:
            break
        address = address.inputs[0]
    return address


def location_of(access: Node) -> Location:
    """What a load reads, or what a store or a bulk operation writes."""
    if access.op == ops.LOAD or access.op == ops.STORE:
        type_, tag = access.type if access.op == ops.LOAD else access.inputs[1].type, access.aux
        return Location(access.inputs[0], store_size(type_), tag if isinstance(tag, AccessTag) else None)
    length = access.inputs[2]
    return Location(access.inputs[0], length.value if length.op == ops.CONST else UNBOUNDED)


def is_plain_write(node: Node) -> bool:
    return node.op == ops.STORE or (node.op in ops.BULK and not node.aux)


def is_constant_memory(root: Node) -> bool:
    return root.op == ops.ADDRESS and isinstance(root.aux, Variable) and root.aux.constant


def _is_unchanging(root: Node) -> bool:
    """Whether nothing writes what is read through a pointer while this function runs, as with Rust's `&T`."""
    return is_constant_memory(root) or (root.op == ops.PARAM and _UNCHANGING <= root.parameter.attributes)


def is_always_readable(location: Location, alignment: int) -> bool:
    """Whether a load from here cannot fault, wherever in the function it is put."""
    base = location.base
    if base.op == ops.SLOT:
        size, aligned_to = base.value, base.slot_alignment
    elif base.op == ops.ADDRESS and isinstance(base.aux, Variable) and base.symbol.linkage != "extern_weak":
        size, aligned_to = base.aux.size, base.aux.alignment
    elif base.op == ops.PARAM and location.is_in_object and location.tag is None:  # so that nothing else frees it
        size, aligned_to = base.parameter.dereferenceable, base.parameter.alignment or 1
    else:
        return False
    return 0 <= location.offset <= size - location.size and alignment_at(aligned_to, location.offset) >= alignment


class _Exposure:
    """Where an object may be reached other than through the pointer that starts it.

    Nodes and blocks that are made later are unknown, and so may reach it.
    """

    __slots__ = ("blocks", "block_count", "node_count", "uses")

    def __init__(self, graph: Graph, uses: PointerUses, blocks: dict[Block, None]) -> None:
        self.uses = uses
        self.blocks = blocks  # those that have a capture or follow one
        self.node_count = graph.node_count
        self.block_count = graph.block_count

    def includes(self, node: Node) -> bool:
        """Whether the object may have been captured by the time that a node runs."""
        if not self.blocks:
            return False
        return not node.pinned or node.block in self.blocks or node.block.id >= self.block_count

    def may_be_behind(self, pointer: Node) -> bool:
        is_new_merge = pointer.id >= self.node_count and pointer.op != ops.LOAD
        return is_new_merge or pointer in self.uses.merges or self.includes(pointer)


class Aliasing:
    """Answers alias queries about one function, and remembers where its objects are captured.

    It does not outlast a pass that joins blocks.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._exposures: dict[Node, _Exposure | None] = {}
        self._locations: dict[Node, Location] = {}
        self._reaches: dict[Node, int] = {}
        self._steps_left = MOST_SEARCHES * len(graph.blocks)

    def location(self, access: Node) -> Location:
        known = self._locations.get(access)
        if known is None or known.base.op == ops.DEAD or known.root.op == ops.DEAD:
            known = self._locations[access] = location_of(access)
        return known

    def may_overlap(self, a: Location, b: Location) -> bool:
        """Whether two locations may share a byte, by their addresses alone."""
        if a.base is b.base:
            return a.offset < b.offset + b.size and b.offset < a.offset + a.size
        if a.root is b.root:
            return a.size == UNBOUNDED or b.size == UNBOUNDED or _bounds_may_overlap(a, b)
        if a.is_in_object:
            return not (b.is_in_object or self._apart(a.root, b.root))
        return not (b.is_in_object and self._apart(b.root, a.root))

    def may_feed(self, written: Location, read: Location) -> bool:
        """Whether a load may read what an earlier write left. See Note [Tags and changes of type]."""
        if read.is_unchanging or not self.may_overlap(written, read):
            return False
        if written.base is read.base or written.tag is None or read.tag is None:
            return True
        return _tags_may_alias(written.tag, read.tag)

    def may_write(self, effect: Node, location: Location) -> bool:
        """Whether an effect may change what a later load of the location gives."""
        if location.is_unchanging:
            return suspends(effect)  # which no loaded value may cross
        if effect.op == ops.CALL or effect.op == ops.INVOKE:
            reach = self._reach_of(effect)
            if reach == _NOTHING:
                return False
            if reach == _ARGUMENTS:
                return self._may_share_object(written_roots(effect), location)
        elif is_plain_write(effect):
            return self.may_feed(self.location(effect), location)
        elif effect.op == ops.ORDERED_LOAD and effect.aux == "volatile":
            return False
        elif isinstance(effect.aux, TargetOperation) and not effect.aux.writes_memory:
            return False
        elif effect.op == ops.ASSEMBLY and effect.assembly.is_pure:
            return False
        exposure = self._exposure(location.root) if location.is_in_object else None
        return exposure is None or exposure.includes(effect) or exposure.uses.loans.get(effect, False)

    def _reach_of(self, call: Node) -> int:
        reach = self._reaches.get(call)
        if reach is None:
            if writes_nothing(call):
                reach = _NOTHING
            else:
                reach = _ARGUMENTS if call_is(call, ONLY_WRITES_ARGUMENTS) and not suspends(call) else _ANYTHING
            self._reaches[call] = reach
        return reach

    def _may_share_object(self, roots: list[Node], location: Location) -> bool:
        for root in roots:
            if root is location.root or self.may_overlap(Location(root, UNBOUNDED), location):
                return True
        return False

    def _apart(self, start: Node, other: Node) -> bool:
        """Whether no pointer derived from `other`, which starts no object, reaches the object at `start`."""
        if other.op == ops.PTRADD:
            return False
        if other.op == ops.PARAM:
            return start.op != ops.ADDRESS
        exposure = self._exposure(start)
        return exposure is not None and not exposure.may_be_behind(other)

    def _exposure(self, root: Node) -> _Exposure | None:
        """Where an object is exposed, or None if that may be everywhere."""
        if root not in self._exposures:
            is_fresh = root.op != ops.ADDRESS and _is_object(root) and not self._graph.calls_setjmp
            self._exposures[root] = self._find_exposure(PointerUses(root)) if is_fresh else None
        return self._exposures[root]

    def _find_exposure(self, uses: PointerUses) -> _Exposure | None:
        if uses.is_lost or (uses.captures and (self._steps_left < 0 or self._graph.entry in uses.captures)):
            return None
        blocks = reachable(uses.captures, cfg.successors)
        self._steps_left -= len(blocks)
        return _Exposure(self._graph, uses, blocks)


def written_roots(call: Node) -> list[Node]:
    """The roots of the pointers that a call is given, and has not promised only to read through."""
    pointers = [(index, x) for index, x in enumerate(call.inputs[1:]) if x.type.lane is PTR]
    return [root_of(x) for index, x in pointers if "readonly" not in promises_for(call, index)]


def _is_object(root: Node) -> bool:
    """Whether this pointer starts an object that no other such pointer reaches."""
    if root.op == ops.ADDRESS:
        return isinstance(root.aux, Variable)
    if root.op == ops.PARAM:
        return "noalias" in root.parameter.attributes or bool(root.parameter.by_value)
    if root.op == ops.RESULT:
        call = root.inputs[0]
        return call.op in (ops.CALL, ops.INVOKE) and "noalias" in call.site.signature.result.attributes
    return root.op == ops.SLOT


def escapes(root: Node) -> bool:
    """Whether the pointer is used for anything but plain accesses and comparisons."""
    return not all(_keeps_private(user, pointer) for user, pointer in derived_uses(root))


def _keeps_private(user: Node, pointer: Node) -> bool:
    if user.op == ops.STORE:
        return user.inputs[1] is not pointer
    return user.op == ops.LOAD or is_plain_write(user) or bool(ops.TRAITS[user.op] & ops.COMPARES)


def _tags_may_alias(a: AccessTag, b: AccessTag) -> bool:
    verdict = a.verdicts.get(b)
    if verdict is None:
        verdict = a.verdicts[b] = _compare_tags(a, b)
    return verdict


def _compare_tags(a: AccessTag, b: AccessTag) -> bool:
    above_b = _ancestors(b.scalar)
    common = next((ancestor for ancestor in _ancestors(a.scalar) if ancestor in above_b), None)
    if common is None:
        return True
    for outer, inner in ((a, b), (b, a)):
        if outer.base is outer.scalar is common:
            return True
        offset = _offset_within(outer, inner.base)
        if offset is not None:
            return offset == inner.offset
    return False


def _ancestors(scalar: AccessType) -> list[AccessType]:
    chain = [scalar]
    while chain[-1].members:
        chain.append(chain[-1].members[0][1])
    return chain


def _offset_within(tag: AccessTag, wanted: AccessType) -> int | None:
    """The offset of an access within an object of the wanted type, if its path passes through one."""
    current, offset = tag.base, tag.offset
    while current is not wanted:
        before = [member for member in current.members if member[0] <= offset]
        if not before:
            return None
        start, current = before[-1]
        offset -= start
    return offset
