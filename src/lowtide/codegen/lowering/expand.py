"""Replace the operations that the target lacks with ones that it has, or with calls to the support library.

One expansion may need another, so they are applied in rounds, each on what the last one built. An
expansion that calls or loops needs a place to do it, so its node is pinned first.
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen import schedule
from lowtide.codegen.lowering import floats, memory
from lowtide.codegen.target import Target
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import CallSite, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.library import WRITE_TRAMPOLINE
from lowtide.ir.module import Function, LibraryFunction
from lowtide.ir.processor import has_instruction
from lowtide.ir.queries import callee_of
from lowtide.ir.requests import BRANCH_TARGETS
from lowtide.ir.symbols import Alias, Symbol
from lowtide.ir.types import BF16, F16, F32, F64, F80, I1, I8, I16, I32, I64, I128, PTR, VOID, Type, integer
from lowtide.ir.vectors import involves_vectors
from lowtide.support.errors import InputError

Expansion = Callable[[Builder, Node], Node | None]

LEGAL_INTEGERS: Final = (I1, I8, I16, I32, I64)

_DIVISIONS: Final = {ops.UDIV: "__udivti3", ops.SDIV: "__divti3", ops.UREM: "__umodti3", ops.SREM: "__modti3"}
_NEED_EVERY_BIT: Final = frozenset(
    [*_DIVISIONS, ops.LSHR, ops.ASHR, ops.ROTL, ops.CTPOP, ops.CTLZ, ops.CTTZ, ops.BSWAP]
)
_ACCESSES: Final = frozenset([ops.LOAD, ops.STORE, ops.ORDERED_LOAD, ops.ORDERED_STORE])
_ALWAYS_ACCESSIBLE: Final = frozenset([*LEGAL_INTEGERS, PTR, F32, F64])
_ATOMICS: Final = frozenset([ops.ATOMIC_UPDATE, ops.COMPARE_EXCHANGE])
_BULK: Final = frozenset([ops.MEMCPY, ops.MEMMOVE, ops.MEMSET])
_ON_THE_STACK: Final = frozenset([ops.SLOT, ops.ALLOCA, ops.VA_COPY, ops.VA_ARG])
_OTHERS: Final = frozenset([ops.SHL, ops.UMULH, ops.SMULH, ops.SELECT, ops.CALL, ops.RESUME, ops.ROUNDING_MODE])
_MATHS: Final = frozenset(ops.MATHS_NAMES)
_CANDIDATES: Final = _NEED_EVERY_BIT | _ACCESSES | _ATOMICS | _BULK | _ON_THE_STACK | _OTHERS | _MATHS | floats.OPCODES


def is_illegal_integer(type_: Type) -> bool:
    return type_.is_integer and type_ not in LEGAL_INTEGERS


class Expander:
    """Expands the operations of one function. It is run again after each stage that may build more."""

    def __init__(self, function: Function, builder: Builder, target: Target, fuel: Fuel) -> None:
        self._function = function
        self._builder = builder
        self._target = target
        self._abilities = target.abilities
        self._fuel = fuel
        self._aligned_allocas: set[Node] = set()
        self.has_expanded_vector_maths = False
        self._examined = 0  # the nodes with lower ids have been looked at

    def run(self) -> None:
        graph = self._builder.graph
        while self._examined < graph.node_count:
            work = self._find_work()
            if unplaced := [node for node in work if not node.pinned and self._needs_pinning(node)]:
                schedule.pin(graph, unplaced)
            for node, expansion in work.items():
                if node.op != ops.DEAD:
                    result = expansion(self._builder.before(node) if node.pinned else self._builder, node)
                    if node.type is not VOID and result is not None:
                        graph.replace(node, result)
                    elif node.op != ops.DEAD:
                        graph.remove(node)

    def _find_work(self) -> dict[Node, Expansion]:
        """Choose an expansion for each new node that needs one. The graph is swept only if one of them may be dead."""
        graph, examined = self._builder.graph, self._examined
        graph.tidy()
        new = list({node: None for node in graph.touched if node.id >= examined}) if examined else graph.nodes()
        self._examined = graph.node_count
        work: dict[Node, Expansion] = {}
        may_be_dead = has_foreign = False
        for node in new:
            if node.type is F16 or node.type is F80:
                has_foreign = True
            if node.op in _CANDIDATES and (expansion := self._choose(node)) is not None:
                work[node] = expansion
                may_be_dead |= not ops.TRAITS[node.op] & ops.EFFECT
        if not may_be_dead and not has_foreign:
            return work
        live = graph.sweep()
        if has_foreign:
            self._refuse_foreign_floats(live)
        return {node: work[node] for node in live if node in work}

    def _refuse_foreign_floats(self, nodes: list[Node]) -> None:
        abilities, name, place = self._abilities, self._target.name, self._function.place
        if F80 not in abilities.hard_floats and any(_involves(node, F80) for node in nodes):
            raise InputError(f"{F80} is not supported on {name}", place)
        if not abilities.library_converts_halves and any(
            node.op in (ops.FPEXT, ops.FPTRUNC) and _involves(node, F16) for node in nodes
        ):
            raise InputError(f"arithmetic on {F16} is not supported on {name}", place)

    def _needs_pinning(self, node: Node) -> bool:
        if node.op in floats.OPCODES:
            return floats.may_call(node, self._abilities)
        return node.op in _MATHS or (node.op in _DIVISIONS and node.type.bits > 64)

    def _choose(self, node: Node) -> Expansion | None:
        op, abilities = node.op, self._abilities
        if op == ops.LOAD or op == ops.STORE:
            type_ = node.type if op == ops.LOAD else node.inputs[1].type
            if type_ in _ALWAYS_ACCESSIBLE and (abilities.unaligned_access or 8 * node.value >= type_.bits):
                return None
        if op == ops.CALL:
            return self._choose_for_call(node) if isinstance(node.inputs[0].aux, LibraryFunction) else None
        if op in _MATHS:
            return None if has_instruction(self._target.processor, op, node.type) else self._expand_maths
        if involves_vectors(node):
            return None  # it is for legalisation
        if op in _ACCESSES or op in _ATOMICS:
            return self._choose_for_access(node)
        if op in floats.OPCODES:
            return (lambda b, x: floats.expand(b, x, abilities)) if floats.needs_expansion(node, abilities) else None
        if op in _BULK and node.flags & ops.IN_LINE:
            return lambda b, x: memory.bulk_in_line(b, x, abilities)
        if op in _BULK:
            return lambda b, x: memory.bulk(b, x.op, x.inputs, x.value, abilities)
        if op == ops.SELECT:
            return _select_bits if node.type.is_float and node.type.bits not in (32, 64) else None
        if op == ops.SLOT:
            return self._align_slot if node.slot_alignment > abilities.stack_alignment else None
        if op == ops.ALLOCA:
            return None if node in self._aligned_allocas else self._align_alloca
        if op == ops.ROUNDING_MODE:
            return lambda b, _: floats.rounding_mode(b, abilities.rounding)
        if op == ops.RESUME:
            return _resume
        if op in (ops.VA_COPY, ops.VA_ARG):
            return self._target.abi.for_convention(self._function.signature.convention).expand_variadic
        return self._choose_for_integer(node)

    def _expand_maths(self, b: Builder, node: Node) -> Node:
        from lowtide.codegen.maths.expansion import expand_maths

        self.has_expanded_vector_maths |= node.type.is_vector
        return expand_maths(b, node, self._target.processor, "strictfp" in self._function.attributes)

    def _choose_for_call(self, call: Node) -> Expansion | None:
        callee = callee_of(call)
        if isinstance(callee, LibraryFunction) and callee.routine == WRITE_TRAMPOLINE:
            return self._write_trampoline
        if isinstance(callee, LibraryFunction) and callee.name in self._builder.module.symbols:
            self._check_replacement(call, self._builder.module.symbols[callee.name])
        return None

    def _write_trampoline(self, b: Builder, call: Node) -> None:
        if BRANCH_TARGETS in self._function.attributes:
            raise InputError("a trampoline is not supported with marked branch targets")
        _, at, function, chain = call.inputs
        self._target.abi.write_trampoline(b, at, function, chain)

    def _check_replacement(self, call: Node, own: Symbol) -> None:
        """Refuse an exported namesake that cannot serve a library call. See Note [Library calls]."""
        if not own.is_defined or isinstance(own, Alias):
            return
        is_maths = "readnone" in call.site.attributes and not self._builder.graph.calls_are_lowered
        if not isinstance(own, Function):
            fault = "it is a variable"
        elif is_maths and not own.signature.agrees_with(call.site.signature):
            fault = "it has another type"
        elif is_maths and own is self._function and call.block is self._builder.graph.entry:
            fault = "it would call itself for ever"
        else:
            return
        cause = f"{own} takes the place of the C library's function, which {self._function} needs, and {fault}"
        raise InputError(f"{cause}: rename it, or make it internal", own.place)

    def _choose_for_integer(self, node: Node) -> Expansion | None:
        op, type_ = node.op, node.type
        if op == ops.SHL and type_ is not I1:
            return None
        from lowtide.codegen.lowering import bit_counts, division

        if op == ops.SHL:
            return bit_counts.at_full_width
        if op in _NEED_EVERY_BIT and type_ is not I32 and type_.bits % 64:
            return bit_counts.at_full_width
        if op in _DIVISIONS:
            if type_.bits <= 128 and self._multiplies_instead(node) and self._fuel.spend():
                return lambda b, x: division.by_constant(b, x.op, *x.inputs)
            if type_.bits > 64:
                return _divide_by_library if type_ is I128 else division.by_loop
        return bit_counts.BY_OPCODE[op] if type_ in self._abilities.lacks.get(op, ()) else None

    def _multiplies_instead(self, node: Node) -> bool:
        from lowtide.codegen.lowering import division

        divisor = node.inputs[1]
        if divisor.op != ops.CONST or not divisor.value:
            return False
        return ops.UMULH not in self._abilities.lacks or not division.needs_high_product(node.op, divisor)

    def _choose_for_access(self, node: Node) -> Expansion | None:
        type_, abilities = memory.accessed_type(node), self._abilities
        is_atomic = node.op in _ATOMICS or (node.op in (ops.ORDERED_LOAD, ops.ORDERED_STORE) and node.aux != "volatile")
        needs_library = is_atomic and (type_.bits > 64 or node.value < store_size(type_))
        if node.op == ops.ATOMIC_UPDATE and (node.aux not in abilities.atomic_updates or needs_library):
            return memory.update_by_loop
        if type_.is_float and (is_atomic or type_ in (F16, BF16, F80)):
            return memory.as_integer
        if needs_library:
            return memory.atomic_by_library
        if node.op == ops.COMPARE_EXCHANGE and type_.bits < abilities.narrowest_exchange:
            return lambda b, x: memory.exchange_in_word(b, x, integer(abilities.narrowest_exchange))
        if is_atomic:
            return None
        if not abilities.unaligned_access and node.value < min(store_size(type_), abilities.strictest_alignment):
            return lambda b, x: memory.in_pieces(b, x, x.value)
        if is_illegal_integer(type_):
            return lambda b, x: memory.in_pieces(b, x, 8)
        return None

    def _align_slot(self, b: Builder, slot: Node) -> Node:
        """Replace an over-aligned slot with an aligned address within a larger one.

        The stack itself is never realigned.
        """
        least = self._abilities.stack_alignment
        room = b.graph.slot(slot.value + slot.slot_alignment - least, least)
        room.flags = slot.flags
        return memory.aligned(b, room, slot.slot_alignment)

    def _align_alloca(self, b: Builder, node: Node) -> Node:
        least = self._abilities.stack_alignment
        alignment = max(node.value, least)
        block = b.pinned(ops.ALLOCA, PTR, [b.and_(b.add(node.inputs[0], alignment - 1), -least)], least)
        self._aligned_allocas.add(block)
        return block if alignment == least else memory.aligned(b, block, alignment)


def _involves(node: Node, type_: Type) -> bool:
    return node.type is type_ or any(operand.type is type_ for operand in node.inputs)


def _select_bits(b: Builder, node: Node) -> Node:
    condition, left, right = node.inputs
    return b.from_bits(b.select(condition, b.to_bits(left), b.to_bits(right)), node.type)


def _divide_by_library(b: Builder, node: Node) -> Node:
    return b.call_library(_DIVISIONS[node.op], I128, node.inputs)[0]


def _resume(b: Builder, node: Node) -> None:
    callee = b.graph.address(b.module.library_function("_Unwind_Resume"))
    b.call(CallSite(Signature.of(VOID, PTR), frozenset(["noreturn"])), callee, node.inputs[:1])
    cfg.reopen(b.graph, node.block)
    b.terminate(ops.UNREACHABLE, [], [])
