"""Emit loads and stores with lanes.

Consecutive elements take one access. Fields of small records, such as pixels or complex numbers, are accessed a whole
record at a time, and shuffled apart or together. Anything else is gathered or scattered, or goes lane by lane. No
store touches a byte that the source does not, and no load goes beyond the first and the last that the source reads.
"""

from typing import Final

from lowtide.analysis.forms import Form
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor, held_lane
from lowtide.ir.types import I1, I32, I64, PTR, VOID, Type, vector
from lowtide.opt.vectoriser.masks import any_lane, leading_lanes
from lowtide.opt.vectoriser.refusal import SAME_ADDRESS, Refusal
from lowtide.opt.vectoriser.tree import Access, Statement
from lowtide.opt.vectoriser.values import Values

MOST_FIELDS: Final = 8


def field_count(access: Access, stride: Form) -> int:
    """How many elements a record has, if that suits shuffling; and otherwise zero."""
    count, rest = divmod(stride.constant, access.size)
    return count if stride.is_constant and not rest and 2 <= count <= MOST_FIELDS else 0


def fields_of(access: Access, stride: Form, body: list[Statement]) -> list[Access]:
    """Those of some statements that access fields of the same record in the same way, by their addresses."""
    alike = [x for x in body if isinstance(x, Access) and _is_alike(x, access)]
    record: list[Access] = []
    for other in sorted(alike, key=lambda other: other.address.constant):
        if record and other.address.constant - record[0].address.constant >= stride.constant:
            if access in record:
                break
            record = []
        record.append(other)
    return record


def fills_record(fields: list[Access], stride: Form) -> bool:
    first = fields[0].address.constant
    return [x.address.constant for x in fields] == list(range(first, first + stride.constant, fields[0].size))


def _is_alike(x: Access, y: Access) -> bool:
    if x.is_store != y.is_store or x.value.type is not y.value.type or x.guard is not y.guard:
        return False
    return x.address.terms == y.address.terms and not (x.address.constant - y.address.constant) % x.size


class Memory:
    def __init__(self, builder: Builder, processor: Processor) -> None:
        self._b = builder
        self._graph = builder.graph
        self._processor = processor
        self._loaded: dict[tuple[object, ...], Node] = {}  # in this block, since the last store

    def forget(self) -> None:
        self._loaded.clear()

    # Loads.

    def load(self, values: Values, access: Access, guard: Node | None, body: list[Statement]) -> Node:
        """`guard` is the access's own, unless a branch has seen to that. `body` is the list that it is in."""
        b, lane = self._b, access.value.type
        affine, stride, rest = values.split(access.address)
        address, mask = values.in_first_lane(affine, PTR), values.mask_under(guard)
        if stride.is_zero and rest.is_zero:
            if guard is None or mask is None:
                return self._read(access, lane, address, None)
            return idioms.load_where(b, [any_lane(b, mask)], [address], [self._graph.undef(lane)])[0]
        type_ = _type_of(values, access)
        if rest.is_zero and stride == Form(access.size):
            return self._read(access, type_, address, mask)
        if rest.is_zero and stride == Form(-access.size):
            lowest = b.offset(address, stride.constant * (values.lanes - 1))
            return self._reversed(self._read(access, type_, lowest, mask and self._reversed(mask)))
        if rest.is_zero and (count := field_count(access, stride)) and count <= values.lanes:
            return self._load_field(values, access, guard, fields_of(access, stride, body), count)
        if rest.is_zero and mask is None:
            places = self._each_lane(values, affine, stride)
            return vectors.build(self._graph, [self._read(access, lane, place, None) for place in places])
        indices, scale = self._indices(values, stride, rest)
        return b.pinned(ops.GATHER, type_, [address, indices, self._or_all(values, mask)], access.alignment, scale)

    def _read(self, access: Access, type_: Type, address: Node, mask: Node | None) -> Node:
        key, alignment = (type_, address, mask), min(access.alignment, access.size)
        if key not in self._loaded:
            if mask is None:
                self._loaded[key] = self._b.pinned(ops.LOAD, type_, [address], alignment, access.tag)
            else:
                self._loaded[key] = self._b.pinned(ops.MASKED_LOAD, type_, [address, mask], alignment)
        return self._loaded[key]

    def _load_field(self, values: Values, access: Access, guard: Node | None, fields: list[Access], count: int) -> Node:
        b, graph, lanes, size = self._b, self._graph, values.lanes, access.size
        first, lane = fields[0].address, access.value.type
        address, used = values.in_first_lane(first, PTR), (fields[-1].address - first).constant // size + 1
        mask, gap = self._mask_of_records(values, guard, count, used), count - used
        untagged = Access(False, first, access.value, access.alignment)  # the other fields may be of any type
        if mask is not None or not gap:
            records = self._read(untagged, vector(lane, count * lanes), address, mask)
        else:  # the last part is loaded from further back, so that it ends with the last field that is wanted
            places = [*range(0, (count - 1) * lanes, lanes), (count - 1) * lanes - gap]
            parts = [self._read(untagged, vector(lane, lanes), b.offset(address, n * size), None) for n in places]
            parts[-1] = vectors.rearrange(graph, parts[-1], [*range(gap, lanes), *[None] * gap])
            records = vectors.concatenate(graph, parts)
        field = (access.address - first).constant // size
        return vectors.rearrange(graph, records, range(field, count * lanes, count))

    def _mask_of_records(self, values: Values, guard: Node | None, count: int, used: int) -> Node | None:
        """The mask for the elements of records of `count` fields, of which the first `used` are wanted."""
        b, mask = self._b, values.mask_under(guard)
        if mask is None:
            return None
        if guard is None and values.leading is not None:
            elements = b.add(b.mul(values.leading, count), used - count)
            return leading_lanes(b, self._processor, elements, count * values.lanes)
        picks = [lane if field < used else values.lanes for lane in range(values.lanes) for field in range(count)]
        return vectors.shuffle(self._graph, mask, b.const(mask.type, 0), picks)

    # Stores.

    def store(self, values: Values, access: Access, guard: Node | None, run: list[Statement]) -> None:
        """`run` is the stores that are next to it. The fields of a record among those are stored with the last."""
        b = self._b
        self.forget()
        if self._compress(values, access, guard):
            return
        affine, stride, rest = values.split(access.address)
        address, mask = values.in_first_lane(affine, PTR), values.mask_under(guard)
        if stride.is_zero and rest.is_zero:
            if guard is not None or values.of(access.value).type.is_vector:
                raise Refusal(SAME_ADDRESS)
            self._write(access, address, values.of(access.value), None)
            return
        _type_of(values, access)
        value = values.vector(access.value)
        if rest.is_zero and stride == Form(access.size):
            self._write(access, address, value, mask)
        elif rest.is_zero and stride == Form(-access.size):
            lowest = b.offset(address, stride.constant * (values.lanes - 1))
            self._write(access, lowest, self._reversed(value), mask and self._reversed(mask))
        elif rest.is_zero and field_count(access, stride) and self._store_field(values, access, guard, stride, run):
            pass
        elif rest.is_zero and mask is None:
            places = self._each_lane(values, affine, stride)
            for place, scalar in zip(places, vectors.scalars(self._graph, [value]), strict=True):
                self._write(access, place, scalar, None)
        else:
            indices, scale = self._indices(values, stride, rest)
            b.pinned(ops.SCATTER, VOID, [address, indices, value, self._or_all(values, mask)], access.alignment, scale)

    def _write(self, access: Access, address: Node, value: Node, mask: Node | None) -> None:
        alignment = min(access.alignment, access.size)
        if mask is None:
            self._b.pinned(ops.STORE, VOID, [address, value], alignment, access.tag)
        else:
            self._b.pinned(ops.MASKED_STORE, VOID, [address, value, mask], alignment)

    def _store_field(
        self, values: Values, access: Access, guard: Node | None, stride: Form, run: list[Statement]
    ) -> bool:
        """Store whole records, or one field of each under a mask. Says whether it could."""
        graph, lanes, count = self._graph, values.lanes, field_count(access, stride)
        fields = fields_of(access, stride, run)
        untagged = Access(True, access.address, access.value, access.alignment)
        places = [run.index(field) for field in fields]
        if fills_record(fields, stride) and max(places) - min(places) < count:
            if access is max(fields, key=run.index):
                whole = vectors.concatenate(graph, [values.vector(field.value) for field in fields])
                records = vectors.rearrange(graph, whole, [n * lanes + x for x in range(lanes) for n in range(count)])
                mask = self._mask_of_records(values, guard, count, count)
                self._write(untagged, values.in_first_lane(fields[0].address, PTR), records, mask)
            return True
        is_cheap = self._processor.vector_costs.get((ops.MASKED_STORE, held_lane(access.value.type), "")) == 1
        if not is_cheap or count > 4:
            return False
        picks = [None if field else lane for lane in range(lanes) for field in range(count)]
        mask = vectors.constant(graph, vector(I1, len(picks)), [pick is not None for pick in picks])
        running = self._mask_of_records(values, guard, count, 1)
        records = vectors.rearrange(graph, values.vector(access.value), picks)
        mask = mask if running is None else self._b.and_(running, mask)
        self._write(untagged, values.in_first_lane(access.address, PTR), records, mask)
        return True

    def _compress(self, values: Values, access: Access, guard: Node | None) -> bool:
        """Store side by side the lanes that a filter keeps, if that is what the access does.

        A filter with no branch stores on every trip. The next trip overwrites what it does not keep, so of those
        only the last lane's is left.
        """
        b, address = self._b, access.address
        for phi, (condition, first) in values.tallies.items():
            affine, stride, rest = values.split(address.without(phi))
            is_filter = address.coefficient(phi) == Form(access.size) and stride.is_zero and rest.is_zero
            if is_filter and (guard is condition or (guard is None and (values.leading or not values.mask))):
                _type_of(values, access)
                kept = self._or_all(values, values.mask_under(condition))
                if guard is None:
                    last = b.add(b.resize(values.leading or b.const(I32, values.lanes), I32), -1)
                    kept = b.or_(kept, b.binary(ops.EQ, values.lane_numbers(I32), values.spread(last)))
                place = b.offset(values.in_first_lane(affine, PTR), b.mul(b.resize(first(), I64, True), access.size))
                operands = [place, values.vector(access.value), kept]
                b.pinned(ops.COMPRESS_STORE, VOID, operands, min(access.alignment, access.size))
                return True
        return False

    # Addresses and masks.

    def _each_lane(self, values: Values, affine: Form, stride: Form) -> list[Node]:
        return [values.in_first_lane(affine + stride * lane, PTR) for lane in range(values.lanes)]

    def _indices(self, values: Values, stride: Form, rest: Form) -> tuple[Node, int]:
        """The indices of a gather or a scatter, and their scale."""
        if stride.is_zero and len(rest.terms) == rest.degree == 1:
            [symbol], [factor] = rest.symbols(), rest.terms.values()
            if symbol.type is not PTR and factor > 0:
                return self._b.resize(values.vector(symbol), I64 if symbol.type.bits > 32 else I32, True), factor
        return values.offsets(stride, rest, I64), 1

    def _or_all(self, values: Values, mask: Node | None) -> Node:
        return mask or self._b.const(values.vector_type(I1), 1)

    def _reversed(self, value: Node) -> Node:
        return vectors.rearrange(self._graph, value, range(value.type.lanes)[::-1])


def _type_of(values: Values, access: Access) -> Type:
    if access.value.type is I1:
        raise Refusal("vectors cannot hold i1")
    return values.vector_type(access.value.type)
