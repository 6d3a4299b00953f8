"""Promote frame slots to values, aggregates included.

A slot qualifies if it is only read, written, copied and filled, at constant offsets. It is cut into
parts along the edges of its accesses; copies and fills are split to match; and each part becomes an
SSA variable. About linear in the graph: many variables that are live over many edges would need their product in
phi inputs, so past a budget the least used of those stay in memory, where they would be spilled to anyway.
"""

from bisect import bisect_right
from typing import Final

from lowtide.analysis.aliasing import is_plain_write
from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.ir import cfg, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import NOWHERE, Block, Node
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.module import Function
from lowtide.ir.types import I8, Type, integer
from lowtide.opt.constant_copies import drop_constant_copies
from lowtide.opt.context import Context
from lowtide.opt.simplify import simplify
from lowtide.opt.ssa import Renamer, Variable, last_home

MOST_PARTS_COPIED: Final = 24
WIDEST_UNION: Final = 16
MOST_ROUNDS: Final = 4
LIVE_EDGES_FOR_EACH_EDGE: Final = 24  # the budget of one function, over all runs of this pass
LEAST_LIVE_EDGES: Final = 50_000
SHORT_LIVED: Final = 32  # a variable that is live over no more edges than this is always promoted


class Access:
    """A load, store, copy or fill of a range of a slot's bytes. `type` is None for a copy or a fill."""

    __slots__ = ("end", "node", "start", "type")

    def __init__(self, node: Node, start: int, size: int, type_: Type | None) -> None:
        self.node = node
        self.start = start
        self.end = start + size
        self.type = type_


class Part:
    """A range of a slot's bytes that becomes one SSA variable."""

    __slots__ = ("end", "start", "type")

    def __init__(self, start: int, end: int, type_: Type) -> None:
        self.start = start
        self.end = end
        self.type = type_


class Candidate:
    """A slot that could be promoted."""

    __slots__ = ("accesses", "parts", "slot")

    def __init__(self, slot: Node, accesses: list[Access], parts: list[Part]) -> None:
        self.slot = slot
        self.accesses = accesses
        self.parts = parts

    def accesses_by_part(self) -> list[list[Access]]:
        starts = [part.start for part in self.parts]
        grouped: list[list[Access]] = [[] for _ in starts]
        for access in self.accesses:
            grouped[bisect_right(starts, access.start) - 1].append(access)
        return grouped


def promote_slots(function: Function, context: Context) -> bool:
    """Promote a function's slots, and say whether anything changed.

    Promoting a slot that held another's address frees that one too, hence the rounds.
    """
    graph, builder = function.body, context.builder(function)
    if graph.calls_setjmp:  # a second return must find variables as they were last left
        return False
    changed = False
    for _ in range(MOST_ROUNDS):
        if not graph.slots:
            break
        changed |= drop_constant_copies(graph, context.fuel)
        changed |= _unfold_selects(builder, context)
        changed |= _split_bulk_operations(builder, context)
        if not _promote(function, builder, context):
            break
        simplify(builder, context.fuel)
        changed = True
    return changed


def _unfold_selects(builder: Builder, context: Context) -> bool:
    """Turn each load from a select of slots, as `std::max` makes, into a branch between two loads."""
    choices: dict[Node, None] = {}
    for slot in builder.graph.slots:
        own = [user for user in slot.uses if user.op == ops.SELECT]
        if own and all(user.op == ops.LOAD for choice in own for user in choice.uses):
            if all(user.op in (ops.SELECT, ops.LOAD, ops.STORE) for user in slot.uses) and context.fuel.spend():
                choices |= dict.fromkeys(own)
    loads = [load for choice in choices for load in choice.uses]
    for load in sorted(loads, key=lambda load: -load.id):  # so that splitting a block seldom moves much
        _load_either(builder, load)
    for choice in choices:
        if choice.op != ops.DEAD and not choice.uses:
            builder.graph.remove(choice)
    return bool(choices)


def _load_either(builder: Builder, load: Node) -> None:
    graph, start, (condition, *addresses) = builder.graph, load.block, load.inputs[0].inputs
    rest, arms = cfg.split_before(graph, load), [graph.new_block(), graph.new_block()]
    builder.at_end(start).branch(condition, arms[0], arms[1])
    for arm, address in zip(arms, addresses, strict=True):
        arm.body.append(graph.copy_node(load, [address], arm))
        builder.at_end(arm).jump(rest)
    graph.replace(load, graph.phi(rest, load.type, [arm.body[0] for arm in arms]))


def _accesses(slot: Node) -> list[Access] | None:
    found = []
    pointers = [(slot, 0)]
    for pointer, offset in pointers:
        for user in pointer.uses:
            last = user.inputs[-1]
            if user.op == ops.LOAD:
                access = Access(user, offset, store_size(user.type), user.type)
            elif user.op == ops.STORE and last is not pointer:
                access = Access(user, offset, store_size(last.type), last.type)
            elif user.op == ops.PTRADD and last.op == ops.CONST:
                pointers.append((user, offset + signed(last.value, 64)))
                continue
            elif user.op != ops.STORE and is_plain_write(user) and last.op == ops.CONST:
                access = Access(user, offset, last.value, None)
            else:
                return None
            if offset < 0 or access.end > slot.value:
                return None
            found.append(access)
    return found


def _parts(accesses: list[Access]) -> list[Part] | None:
    """The parts that the scalar accesses imply. Overlapping accesses share one."""
    parts: list[Part] = []
    for access in sorted(accesses, key=lambda access: access.start):
        if access.type is None:
            continue
        if not parts or parts[-1].end <= access.start:
            parts.append(Part(access.start, access.end, access.type))
            continue
        part = parts[-1]
        if (part.start, part.end, part.type.bits) == (access.start, access.end, access.type.bits):
            part.type = access.type if part.type.is_integer else part.type
            continue
        part.end = max(part.end, access.end)
        size = part.end - part.start
        covering = [type_ for type_ in (part.type, access.type) if type_.is_vector and type_.bits == 8 * size]
        if size > WIDEST_UNION and not covering:
            return None
        part.type = covering[0] if covering else integer(8 * size)
    return parts


def _pieces(bulk: Access, parts: list[Part]) -> list[Part] | None:
    """Cover a copy or a fill with the parts that lie within it, and with words where there are none."""
    pieces: list[Part] = []
    index = bisect_right(parts, bulk.start, key=lambda part: part.end)
    at = bulk.start
    while at < bulk.end:
        if len(pieces) == MOST_PARTS_COPIED:
            return None
        part = parts[index] if index < len(parts) else Part(bulk.end, bulk.end, I8)
        if part.start == at and part.end <= bulk.end and part.type.bits % 8 == 0:
            pieces.append(part)
        else:
            room = min(part.start if at < part.start else part.end, bulk.end) - at
            size = min(alignment_at(8, at) if at < part.start else 8, 1 << room.bit_length() - 1)
            pieces.append(Part(at, at + size, integer(8 * size)))
        at = pieces[-1].end
        if at >= part.end:
            index += 1
    return pieces


def _split_bulk_operations(builder: Builder, context: Context) -> bool:
    """Split the copies and fills of slots into loads and stores.

    Slots that have scalar accesses go first, so that their types spread to those that are only copied.
    """
    waiting, changed = builder.graph.slots, False
    for typed_only in (True, True, False):
        postponed = []
        for slot in waiting:
            accesses = _accesses(slot) or []
            bulk = [access for access in accesses if access.type is None]
            if bulk and typed_only and len(bulk) == len(accesses):
                postponed.append(slot)
            elif bulk and (parts := _parts(accesses)) is not None:
                plans = [_pieces(access, parts) for access in bulk]
                if None not in plans and context.fuel.spend():
                    for access, pieces in zip(bulk, plans, strict=True):
                        _split(builder, access, pieces or [])
                    changed = True
        waiting = postponed
    builder.graph.tidy()
    return changed


def _split(builder: Builder, bulk: Access, pieces: list[Part]) -> None:
    node = bulk.node
    if node.op == ops.DEAD:  # a copy within one slot is listed twice
        return
    destination, source, _ = node.inputs
    builder.before(node)
    values = []
    for piece in pieces:
        offset = piece.start - bulk.start
        if node.op == ops.MEMSET:
            values.append(builder.filled(source, piece.type))
        else:
            values.append(builder.load(piece.type, builder.offset(source, offset), alignment_at(node.value, offset)))
    for piece, value in zip(pieces, values, strict=True):
        offset = piece.start - bulk.start
        builder.store(builder.offset(destination, offset), value, alignment_at(node.value, offset))
    builder.graph.remove(node)


def _promote(function: Function, builder: Builder, context: Context) -> bool:
    graph = builder.graph
    candidates = []
    for slot in graph.slots:
        accesses = _accesses(slot)
        parts = None if accesses is None or any(access.type is None for access in accesses) else _parts(accesses)
        if accesses is not None and parts is not None:
            candidates.append(Candidate(slot, accesses, parts))
    homes: dict[Node, tuple[Variable, int]] = {}  # for each access, its variable and its offset in it
    promoted = set()
    variables: list[tuple[Node, Part, list[Access], Variable]] = []
    for candidate in _affordable(candidates, function, context):
        if not context.fuel.spend():
            continue
        promoted.add(candidate.slot)
        # Vector code uses a variable that it never sets as any value, and expects the same one each time.
        is_unset = all(access.node.op == ops.LOAD for access in candidate.accesses)
        reads_as_zero = is_unset and any(part.type.is_vector for part in candidate.parts)
        for part, own in zip(candidate.parts, candidate.accesses_by_part(), strict=True):
            variable = Variable(part.type, [access.node.block for access in own if access.node.op == ops.STORE])
            if reads_as_zero:
                variable.at_end[graph.entry] = graph.const(part.type, 0)
            variables.append((candidate.slot, part, own, variable))
            for access in own:
                homes[access.node] = (variable, access.start - part.start)
    if not homes:
        return False
    graph.slots = [slot for slot in graph.slots if slot not in promoted]
    stored = _rename(builder, homes)
    if graph.debug is not None:
        from lowtide.debugging.promotion import PromotedPart, note_promotion

        parts_made = [
            PromotedPart(slot, part.start, part.end, [x.node for x in own if x.node in stored], variable.at_entry)
            for slot, part, own, variable in variables
        ]
        note_promotion(graph, parts_made, stored)
    return True


def _affordable(candidates: list[Candidate], function: Function, context: Context) -> list[Candidate]:
    """Those that fit the function's budget of live edges, which the most used get first."""
    graph = function.body
    edges = sum([len(block.succs) for block in graph.blocks]) if candidates else 0
    budget = LEAST_LIVE_EDGES + LIVE_EDGES_FOR_EACH_EDGE * edges
    spent = context.promoted_edges.get(function, 0)
    if edges * sum([len(candidate.parts) for candidate in candidates]) <= budget - spent:
        return candidates
    dominators, chosen = dominators_of(graph), set()
    for candidate in sorted(candidates, key=_use_of_each_part, reverse=True):
        for accesses in candidate.accesses_by_part():
            allowed = max(budget - spent, SHORT_LIVED)
            cost = _live_edges(accesses, dominators, allowed)
            spent += cost if cost > SHORT_LIVED and spent < budget else 0
            if cost > allowed:
                break
        else:
            chosen.add(candidate)
    context.promoted_edges[function] = spent
    return [candidate for candidate in candidates if candidate in chosen]


def _use_of_each_part(candidate: Candidate) -> float:
    return len(candidate.accesses) / max(len(candidate.parts), 1)


def _live_edges(accesses: list[Access], dominators: Dominators, limit: int) -> int:
    """Estimate the edges along which a variable may feed a phi, and stop counting once they pass a limit."""
    assigned: set[Block] = set()
    entered: dict[Block, None] = {}
    for access in sorted(accesses, key=lambda access: access.node.id):  # which is about their order in a block
        if access.node.op == ops.STORE:
            assigned.add(access.node.block)
        elif access.node.block not in assigned:
            entered[access.node.block] = None
    home = last_home([access.node.block for access in accesses if access.node.op == ops.STORE], dominators)
    pending = [block for block in entered if home is NOWHERE or block is home or not dominators.dominates(home, block)]
    edges = 0
    for block in pending:
        edges += len(block.preds)
        if edges > limit:
            break
        for pred in block.preds:
            if pred not in assigned and pred not in entered:
                entered[pred] = None
                pending.append(pred)
    return edges


def _rename(builder: Builder, homes: dict[Node, tuple[Variable, int]]) -> dict[Node, Node]:
    """Replace the accesses by values. Gives, for each store, the value that it left its variable with."""
    graph, stored = builder.graph, {}
    dominators = dominators_of(graph)
    renamer = Renamer(graph, dominators)
    # Poison in memory stays in its own bytes, but among the bits of one value it would spread to the other fields.
    shared = {variable for node, (variable, _) in homes.items() if _stores_a_field(node, variable.type)}
    for block in dominators.order:
        for node in block.body:
            home = homes.get(node)
            if home is None:
                continue
            variable, offset = home
            if node.op == ops.LOAD:
                graph.replace(node, builder.extract(renamer.read(variable, block), offset, node.type))
                continue
            value = node.inputs[1]
            if variable in shared and not ops.TRAITS[value.op] & ops.CONSTANT:
                value = builder.unary(ops.FREEZE, value)
            if value.type.bits == variable.type.bits:
                variable.at_end[block] = builder.extract(value, 0, variable.type)
            else:
                variable.at_end[block] = builder.insert(renamer.read(variable, block), offset, value)
            stored[node] = variable.at_end[block]
            graph.remove(node)
    renamer.finish()
    return stored


def _stores_a_field(access: Node, whole: Type) -> bool:
    """Whether an access stores to only part of a variable. A lane does not count, since each has its own poison."""
    if access.op != ops.STORE:
        return False
    stored = access.inputs[1].type
    return stored.bits != whole.bits and not (whole.is_vector and stored.lane is whole.lane)
