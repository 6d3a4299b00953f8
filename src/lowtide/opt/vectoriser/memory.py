"""The loads and stores of a vector loop.

Consecutive elements take one access for each register. Fields of small records, such as pixels or complex numbers,
are accessed a whole record at a time, and shuffled apart or together. Anything else goes lane by lane.
"""

from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, LANE_TYPES, VOID, vector
from lowtide.opt.loops.accesses import Access
from lowtide.opt.vectoriser.refusal import Refusal


def _field_count(access: Access) -> int:
    """How many elements a record has, if that suits shuffling; and otherwise zero."""
    count, rest = divmod(access.stride, access.size)
    return count if not rest and (count in (2, 4) or (count == 3 and access.size >= 4)) else 0


class Memory:
    def __init__(self, builder: Builder, accesses: list[Access]) -> None:
        self._b = builder
        self._fields: dict[Access, list[Access]] = {}  # for a field, those of its record that are accessed alike
        self.delayed_until: dict[Access, Access] = {}  # a field is stored with the last of its record
        self._stored: dict[Access, Node] = {}
        self._loaded: dict[Access, list[Node]] = {}  # since the last store, by the record's first field
        by_offset = sorted([access for access in accesses if _field_count(access)], key=lambda access: access.offset)
        for first in by_offset:
            if first in self._fields:
                continue
            fields = [other for other in by_offset if other not in self._fields and _shares_record(first, other)]
            if first.is_store:
                if [field.offset for field in fields] != list(_offsets_in_record(first)):
                    continue  # a whole record cannot be stored unless the loop stores each field of it
                self.delayed_until |= dict.fromkeys(fields, max(fields, key=accesses.index))
            self._fields |= dict.fromkeys(fields, fields)

    @property
    def reads_ahead(self) -> bool:
        """Whether it may load fields that the loop does not. They can be read if there is one more trip to come."""
        return not all(access.is_store for access in self._fields)

    def _address(self, access: Access, distance: Node, count: int) -> Node:
        """The lowest for so many trips."""
        if access.type is I1 or access.type not in LANE_TYPES:
            raise Refusal(f"vectors cannot hold {access.type}")
        self._b.line = access.node.line
        return self._b.offset(self._b.offset(access.start, distance), min(access.stride, 0) * (count - 1))

    def load(self, access: Access, distance: Node, width: int) -> Node:
        """`distance` is how far the address has moved since the first trip."""
        b, node = self._b, access.node
        if access in self._fields:
            first = self._fields[access][0]
            if first not in self._loaded:
                self._loaded[first] = self._load_fields(first, self._address(first, distance, width), width)
            return self._loaded[first][(access.offset - first.offset) // access.size]
        address = self._address(access, distance, width)
        if abs(access.stride) == access.size:
            return self._in_order(access, b.pinned(ops.LOAD, vector(node.type, width), [address], node.value, node.tag))
        loads = [b.load(node.type, b.offset(address, abs(access.stride) * n), node.value) for n in range(width)]
        return vectors.build(b.graph, loads if access.stride > 0 else loads[::-1])

    def store(self, access: Access, distance: Node, value: Node) -> None:
        b, node = self._b, access.node
        if access in self._fields:
            self._stored[access], fields = value, self._fields[access]
            if self.delayed_until[access] is not access:
                return
            address = self._address(fields[0], distance, value.type.lanes)
            self._store_fields(fields[0], address, [self._stored[field] for field in fields])
        elif abs(access.stride) == access.size:
            address = self._address(access, distance, value.type.lanes)
            b.pinned(ops.STORE, VOID, [address, self._in_order(access, value)], node.value, node.tag)
        else:
            address = self._address(access, distance, 1)
            for lane, scalar in enumerate(vectors.scalars(b.graph, [value])):
                b.store(b.offset(address, access.stride * lane), scalar, node.value)
        self._loaded.clear()

    def _in_order(self, access: Access, value: Node) -> Node:
        return value if access.stride > 0 else vectors.rearrange(self._b.graph, value, range(value.type.lanes)[::-1])

    def _load_fields(self, first: Access, address: Node, width: int) -> list[Node]:
        count = _field_count(first)
        records = self._b.load(vector(first.type, count * width), address, min(first.node.value, first.size))
        return [vectors.rearrange(self._b.graph, records, range(field, count * width, count)) for field in range(count)]

    def _store_fields(self, first: Access, address: Node, fields: list[Node]) -> None:
        graph, width = self._b.graph, fields[0].type.lanes
        picks = [field * width + lane for lane in range(width) for field in range(len(fields))]
        records = vectors.rearrange(graph, vectors.concatenate(graph, fields), picks)
        self._b.store(address, records, min(first.node.value, first.size))


def _offsets_in_record(first: Access) -> range:
    return range(first.offset, first.offset + first.stride, first.size)


def _shares_record(first: Access, other: Access) -> bool:
    is_alike = first.is_store == other.is_store and first.type is other.type and first.keeps_pace_with(other)
    return is_alike and other.offset in _offsets_in_record(first)
