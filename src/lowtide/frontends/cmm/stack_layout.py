"""Lay out the stack: rewrite a procedure from the high-level style to the explicit one. See Note [The stack].

Note [Two homes]
A local is in a register, in a stack slot, or in both. A call saves those that are live and have no slot,
and drops all the registers; a local is loaded again only when it is next used. A slot is free once its
local is dead or is assigned. Where paths meet, a local keeps a slot that it has on all of them, and is in
a register if it is on any. So a path that skips a call, as when a value proves to be evaluated already,
never touches the stack.
"""

from collections.abc import Iterable, Iterator
from itertools import count, filterfalse, pairwise
from typing import Final, NamedTuple

from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY
from lowtide.frontends.cmm.dataflow import Forward
from lowtide.frontends.cmm.expressions import (
    POINTER,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Literal,
    Load,
    Local,
    Region,
    compare,
    index,
    literal,
    offset,
    parts,
    resize,
    split_offset,
)
from lowtide.frontends.cmm.graph import operands, post_order
from lowtide.frontends.cmm.liveness import locals_read, locals_written, members
from lowtide.frontends.cmm.program import Block, Module, Procedure, Simple, Statement
from lowtide.frontends.cmm.registers import COLLECT_FOR_FUNCTION, RESERVED_STACK_WORDS, SP, SP_LIMIT, argument_registers
from lowtide.ir.fuel import Fuel

# The runtime pushes a few words of its own on the way to the collector.
LARGEST_UNCHECKED_FRAME: Final = (RESERVED_STACK_WORDS - 8) * WORD_SIZE
# Saving more locals than this round each of many calls that may be skipped would take quadratic code.
MOST_SAVED_ON_THE_SIDE: Final = 12


class Homes(NamedTuple):
    """Where the locals are at one point. See Note [Two homes]."""

    slots: dict[Local, int]  # each as a depth below the return address
    saved: int  # the same locals, as a set
    dropped: int  # those of them that are in no register

    def without(self, locals_: int) -> "Homes":
        """These homes, with the slots of some locals freed."""
        if not locals_ & self.saved:
            return self
        slots = {local: depth for local, depth in self.slots.items() if not locals_ >> local.number & 1}
        return Homes(slots, self.saved & ~locals_, self.dropped & ~locals_)


def lay_out_stack(module: Module, procedure: Procedure, live: dict[Block, int]) -> None:
    """Rewrite a procedure to the explicit style. `live` has the locals that are live at the start of each block."""
    _Layout(module, procedure, live).run()


class _Layout(Forward[Homes]):
    def __init__(self, module: Module, procedure: Procedure, live: dict[Block, int]) -> None:
        self._module = module
        self._live = live
        self._entry, stacked = ([], []) if procedure.is_foreign else _receive(procedure.parameters)
        self._entry += _clear_pointers(procedure, live[procedure.entry])
        stacked += procedure.frame
        self._incoming = self._deepest = WORD_SIZE * len(stacked)
        self._returns: dict[Block, tuple[p.Call, dict[Local, int], int]] = {}  # with the slots and size of the frame
        slots = {local: self._incoming - WORD_SIZE * position for position, local in enumerate(stacked)}
        if any(local.type.size < WORD_SIZE for local in stacked):
            self._entry += [_take(local, index(SP, position)) for position, local in enumerate(stacked)]
            slots = {}
        super().__init__(procedure, Homes(slots, _as_set(slots), _as_set(slots)))

    def run(self) -> None:
        procedure = self.procedure
        blocks = post_order(procedure)[::-1]
        for number, call in enumerate(block.end for block in blocks if isinstance(block.end, p.Call)):
            point = Block(end=p.Goto(call.successor), label=self._module.new_label(f"{procedure.label}${number}"))
            self._live[point], call.successor = self._live[call.successor], point
        self.rewrite(Fuel(0))
        for point, (call, slots, size) in self._returns.items():
            self._open_return_point(point, call, slots, size)
        for block in blocks:
            if isinstance(block.end, p.Retry):
                self._retry(block, block.end, self._at_end[block])
        for block in blocks:
            if isinstance(block.end, p.StackCheck):
                block.end = self._checked(block.end)
        if not procedure.is_foreign:
            procedure.parameters, procedure.frame = [], []
        if self._entry or self._incoming:
            procedure.entry = Block(self._entry + _move_sp(self._incoming), p.Goto(procedure.entry))

    def join(self, first: Homes, second: Homes) -> Homes:
        differing = _as_set({local for local, _ in first.slots.items() - second.slots.items()})
        kept = first.without(differing)
        return Homes(kept.slots, kept.saved, kept.dropped & second.dropped)

    def bridge(self, leaving: Homes, arriving: Homes, successor: Block) -> list[Simple]:
        return self._reload(leaving, self._live[successor] & ~arriving.dropped)[0]

    def step(self, statement: Statement, fact: Homes) -> tuple[list[Statement], Homes]:
        code, fact = self._rewrite(statement, fact)
        if origin := self.procedure.origins.get(statement):
            self.procedure.origins[code[-1]] = origin
        return code, fact

    def _rewrite(self, statement: Statement, fact: Homes) -> tuple[list[Statement], Homes]:
        reloads, fact = self._reload(fact, locals_read(statement)) if fact.dropped else ([], fact)
        if self._reaches_the_stack(statement) and fact.slots:
            reloads, fact = reloads + self._reload(fact, fact.dropped)[0], Homes({}, 0, 0)
        if isinstance(statement, p.Return) and not self.procedure.is_foreign:
            top = Load(WORD, offset(SP, -statement.depth), Region.STACK)
            statement = p.Jump(top, list(statement.values), [], statement.depth)
        if isinstance(statement, p.Jump):
            holds, jump = self._held(statement)
            deepest = self._deepest
            passing, transfer = self._leave(jump, jump.depth, None)
            if statement.target is COLLECT_FOR_FUNCTION:  # what came in registers fits in the reserved words
                self._deepest = deepest
            return [*reloads, *holds, *passing, transfer], fact
        if isinstance(statement, p.Call):
            code, fact = self._call(statement, fact)
            return [*reloads, *code], fact
        if isinstance(statement, p.Branch):
            saves, fact = self._save_early(statement, fact)
            return [*reloads, *saves, statement], fact
        return [*reloads, statement], fact.without(locals_written(statement)) if fact.saved else fact

    def _reaches_the_stack(self, statement: Statement) -> bool:
        """Whether a statement names `Sp`, and so may change what is in the slots, or where they are."""
        named = parts(operands(statement))
        if not (isinstance(statement, p.Assign) and statement.register is SP):
            for part in named:
                if part is SP:
                    break
            else:
                return False
        self._deepest = max([self._deepest, *[-at for base, at in map(split_offset, named) if base is SP]])
        return True

    def _reload(self, homes: Homes, wanted: int) -> tuple[list[Simple], Homes]:
        loads: list[Simple] = [
            p.Assign(local, Load(local.type, offset(SP, -homes.slots[local]), Region.STACK))
            for local in members(homes.dropped & wanted, self.procedure)
        ]
        return loads, Homes(homes.slots, homes.saved, homes.dropped & ~wanted) if loads else homes

    def _live_across(self, call: p.Call) -> int:
        return self._live[call.successor] & ~locals_written(call)

    def _save(self, homes: Homes, live: int, depth: int) -> tuple[list[Simple], Homes]:
        """Give each live local a slot below `depth`, the shallowest that is free, and drop the registers."""
        slots = dict(homes.without(~live).slots)
        taken = {*slots.values(), *(at - WORD_SIZE for local, at in slots.items() if local.type.size > WORD_SIZE)}
        free = filterfalse(taken.__contains__, count(depth + WORD_SIZE, WORD_SIZE))
        stores: list[Simple] = []
        for local in members(live & ~homes.saved, self.procedure):
            slots[local] = next(free) if local.type.size <= WORD_SIZE else _two_words(free)
            stores.append(p.Store(offset(SP, -slots[local]), local, Region.STACK))
        return stores, Homes(slots, live, live)

    def _save_early(self, branch: p.Branch, homes: Homes) -> tuple[list[Simple], Homes]:
        """Save the live locals before a branch to a call, if that call would have very many to save.

        The dead keep their slots, since a `Retry` may want them.
        """
        for side in (branch.if_true, branch.if_false):
            call = side.end.target.end if isinstance(side.end, p.Goto) else side.end
            if isinstance(call, p.Call):
                live = self._live[branch.if_true] | self._live[branch.if_false]
                if (live & self._live_across(call) & ~homes.dropped).bit_count() > MOST_SAVED_ON_THE_SIDE:
                    stores, homes = self._save(homes, live | homes.saved, max(branch.depth, call.jump.depth))
                    self._deepest = max(self._deepest, *homes.slots.values())
                    return stores, homes
        return [], homes

    def _call(self, call: p.Call, homes: Homes) -> tuple[list[Statement], Homes]:
        point = call.successor
        assert point.label is not None
        stores, homes = self._save(homes, self._live_across(call), call.jump.depth)
        size = max(homes.slots.values(), default=call.jump.depth)
        self._returns[point] = call, homes.slots, size
        top, deepest = size + WORD_SIZE, self._deepest
        stores.append(p.Store(offset(SP, -top), Address(point.label), Region.STACK))
        holds, jump = self._held(call.jump)
        if call.detour:
            passing, transfer = self._leave(jump, 0, point)
            code: list[Statement] = [*stores, *_move_sp(-top), *call.detour, *holds, *passing, transfer]
        else:
            passing, transfer = self._leave(jump, top, point)
            code = [*holds, *stores, *passing, transfer]
        is_exempt = call.is_to_collector and top <= LARGEST_UNCHECKED_FRAME
        self._deepest = deepest if is_exempt else max(self._deepest, top)
        return code, homes

    def _held(self, jump: p.Jump) -> tuple[list[Simple], p.Jump]:
        """Evaluate a jump's operands ahead of whatever changes the stack and the argument registers."""
        holds: list[Simple] = []

        def hold(value: Expression) -> Expression:
            if isinstance(value, (Local, Literal, Address)):
                return value
            local = self.procedure.new_local(value.type)
            holds.append(p.Assign(local, value))
            return local

        arguments = [None if argument is None else hold(argument) for argument in jump.arguments]
        target = jump.target if _is_entry_code(jump.target) else hold(jump.target)
        return holds, p.Jump(target, arguments, list(map(hold, jump.frame)), jump.depth)

    def _leave(self, jump: p.Jump, depth: int, point: Block | None) -> tuple[list[Simple], p.Transfer]:
        registers = argument_registers([WORD if value is None else value.type for value in jump.arguments])
        code: list[Simple] = []
        for value in reversed([*jump.arguments[len(registers) :], *jump.frame]):
            depth += WORD_SIZE
            if value is not None:
                code.append(p.Store(offset(SP, -depth), _widened(value), Region.STACK))
        self._deepest = max(self._deepest, depth)
        passed = {to: value for to, value in zip(registers, jump.arguments, strict=False) if value is not None}
        code += [p.Assign(register, _widened(value)) for register, value in passed.items()]
        return code + _move_sp(-depth), p.Transfer(jump.target, list(passed), point)

    def _open_return_point(self, point: Block, call: p.Call, slots: dict[Local, int], size: int) -> None:
        assert point.label is not None
        types = {depth: local.type for local, depth in slots.items()}
        words = [types.get(depth, WORD) for depth in range(size, call.jump.depth, -WORD_SIZE)]
        if call.position is None:
            point.info_table = info_tables.for_frame(self._module, point.label, words)
        else:
            point.info_table = info_tables.for_frame_with_position(self._module, point.label, words, call.position)
        if call.static_references is not None:
            info_tables.set_static_references(point.info_table, point.label, call.static_references)
        code, stacked = _receive(call.results)
        code += [_take(local, index(SP, position)) for position, local in enumerate(stacked)]
        point.body[:0] = code + _move_sp(size + WORD_SIZE * (1 + len(stacked)))

    def _retry(self, block: Block, retry: p.Retry, homes: Homes) -> None:
        """Put back what is missing of a call's frame, and leave for the collector with the call's results."""
        point = retry.call.successor
        assert point.label is not None
        _, slots, size = self._returns[point]
        missing = [local for local, depth in slots.items() if homes.slots.get(local) != depth]
        block.body += self._reload(Homes(homes.slots, homes.saved, homes.saved), _as_set(missing))[0]
        block.body += [p.Store(offset(SP, -slots[local]), local, Region.STACK) for local in missing]
        top = size + WORD_SIZE
        if retry.call.may_be_skipped or homes.slots != slots:
            block.body.append(p.Store(offset(SP, -top), Address(point.label), Region.STACK))
        passing, block.end = self._leave(p.Jump(retry.collector, [*retry.call.results]), top, None)
        block.body += passing

    def _checked(self, check: p.StackCheck) -> p.Ending:
        if self._deepest <= self._incoming:
            return p.Goto(check.enough)
        return p.Branch(compare("ltu", SP, offset(SP_LIMIT, self._deepest)), check.overflow, check.enough, RARELY)


def _clear_pointers(procedure: Procedure, live: int) -> list[Simple]:
    """Set to null the pointers that are live at the entry, since the collector may follow them unassigned."""
    unset = members(live & ~_as_set([*procedure.parameters, *procedure.frame]), procedure)
    return [p.Assign(local, literal(0)) for local in unset if local.type is POINTER]


def _is_entry_code(target: Expression) -> bool:
    """Whether a jump's target is loaded from an object. That is best done last, where the jump may do it."""
    return isinstance(target, Load) and target.region is Region.FIELDS and isinstance(target.address, (Local, Address))


def _as_set(locals_: Iterable[Local]) -> int:
    return sum(1 << local.number for local in locals_)


def _two_words(free: Iterator[int]) -> int:
    """The deeper of the first two free words that lie side by side."""
    return next(second for first, second in pairwise(free) if second - first == WORD_SIZE)


def _move_sp(distance: int) -> list[Simple]:
    return [p.Assign(SP, offset(SP, distance))] if distance else []


def _widened(value: Expression) -> Expression:
    """Extend an integer to the whole word that it is passed as."""
    return value if value.type.is_float else resize(value, WORD)


def _take(local: Local, address: Expression) -> Simple:
    if local.type.is_float or local.type.size == WORD_SIZE:
        return p.Assign(local, Load(local.type, address, Region.STACK))
    return p.Assign(local, resize(Load(WORD, address, Region.STACK), local.type))


def _receive(locals_: list[Local]) -> tuple[list[Simple], list[Local]]:
    """Load the locals that arrive in registers, and give the rest, which are on the stack."""
    registers = argument_registers([local.type for local in locals_])
    code: list[Simple] = [
        p.Assign(local, register if local.type.is_float else resize(register, local.type))
        for local, register in zip(locals_, registers, strict=False)
    ]
    return code, locals_[len(registers) :]
