"""Turn a loop that only fills or copies memory into one `memset` or `memmove`."""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.module import Function
from lowtide.ir.types import I8, PTR, VOID
from lowtide.opt.vectoriser.canonical import stride_of
from lowtide.opt.vectoriser.overlaps import Overlaps
from lowtide.opt.vectoriser.tree import Access, For, Nest, Operation, accesses_in
from lowtide.opt.vectoriser.versioning import LARGEST_RANGE, Version

LEAST_BYTES: Final = 256  # of a constant length, below which vectors are quicker than a call

# The C library's own functions may be written as such loops.
_LIBRARY: Final = frozenset("memset memcpy memmove bzero bcopy mempcpy".split())


def as_bulk_operation(function: Function, nest: Nest, version: Version, aliasing: Aliasing) -> str | None:
    """Make the tree one operation if it can be, and give that operation's name."""
    loop, accesses = nest.root, accesses_in(nest.root.body)
    if function.name in _LIBRARY or any(word.startswith("no-builtin") for word in function.attributes):
        return None
    if nest.results is None or loop.stop is None or loop.carried or len(accesses) != len(loop.body):
        return None
    if [x.is_store for x in accesses] not in ([True], [False, True]) or any(x.guard for x in accesses):
        return None
    store, length = accesses[-1], loop.stop * accesses[-1].size
    stride = stride_of(nest, store)
    if stride not in (Form(store.size), Form(-store.size)) or store.value.type.bits != 8 * store.size:
        return None
    if stride_of(nest, accesses[0]) != stride:
        return None
    is_copy = len(accesses) == 2 and store.value is accesses[0].value
    byte = _repeated_byte(nest, store.value) if len(accesses) == 1 else None
    if not (is_copy or byte) or (length.is_constant and length.constant < LEAST_BYTES):
        return None
    if not version.require_below(loop.stop, LARGEST_RANGE // store.size) or not _has_only_counters(nest):
        return None
    Overlaps(nest, version, aliasing, accesses, {}).require_held()
    starts = [nest.expression(_lowest(loop, access), PTR) for access in accesses]
    op = ops.MEMSET if byte else _kind_of_copy(nest, version, aliasing, accesses[0], store)
    model = Node(-1, op, VOID, [], NOWHERE)
    model.value, model.aux, model.line = min(access.alignment for access in accesses), False, store.line
    nest.body = [Operation(model, [starts[-1], byte or starts[0], nest.expression(length)], None)]
    return ops.NAMES[op]


def _has_only_counters(nest: Nest) -> bool:
    return not any(map(nest.sources, (nest.results or {}).values()))


def _repeated_byte(nest: Nest, value: Node) -> Node | None:
    if value.op == ops.CONST and value.value == (value.value & 0xFF) * (value.type.mask // 0xFF):
        return nest.builder.const(I8, value.value)
    return value if value.type is I8 and not nest.sources(value) else None


def _lowest(loop: For, access: Access) -> Form:
    assert loop.stop is not None
    goes_up = access.address.coefficient(loop.index).constant > 0
    return access.address.substituted(loop.index, Form() if goes_up else loop.stop - 1)


def _kind_of_copy(nest: Nest, version: Version, aliasing: Aliasing, load: Access, store: Access) -> int:
    """A copy is a `memmove` if it never reads what it has written."""
    loop, source, destination = nest.root, load.region, store.region
    if source is not None and destination is not None and not aliasing.may_overlap(source, destination):
        return ops.MEMCPY
    assert loop.stop is not None
    ahead = (store.address - load.address) * (store.address.coefficient(loop.index).constant // store.size)
    if not (ahead.is_constant and ahead.constant <= 0):
        version.require_outside(ahead - 1, loop.stop * store.size - 1)
    return ops.MEMMOVE
