"""Walk the scheduled graph and build machine blocks: the target-neutral half of selection.

The rules cover single nodes. This handles what lies between them: phis, which become parallel moves;
arguments and results; the entries to landing pads; and where constants are made.
"""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.codegen import machine as m
from lowtide.codegen.constraints import INTEGER_BANK
from lowtide.codegen.convention import Place, lowered_site, place_of_parameter
from lowtide.codegen.machine import Instr, MachineBlock
from lowtide.codegen.select import Selector, as_constant
from lowtide.codegen.stg_convention import PRESERVING_NOTHING, SPILL_AREA
from lowtide.codegen.target import Target
from lowtide.ir import ops
from lowtide.ir.attributes import PRESERVE_MOST, STG
from lowtide.ir.graph import Block, Node
from lowtide.ir.queries import results_of, suspends
from lowtide.ir.requests import NON_LEAF_FRAME_POINTER
from lowtide.ir.types import I32, PTR
from lowtide.support.errors import InputError

RARE: Final = 0.05  # a call this seldom, for each trip of its loop, does not keep constants out of registers

_SILENT: Final = frozenset([ops.RESULT, ops.LANDING_PAD])
_CALLS: Final = frozenset([ops.CALL, ops.INVOKE, ops.TAIL_CALL])
_ASSEMBLY: Final = frozenset([ops.ASSEMBLY, ops.ASSEMBLY_GOTO])
_PLAIN_ENDINGS: Final = frozenset([ops.JUMP, ops.INDIRECT, ops.UNREACHABLE, ops.RETURN])
_BETWEEN_RULES: Final = _CALLS | _ASSEMBLY | _PLAIN_ENDINGS | {ops.OUTGOING, ops.BARRIER}
_SHAPE_THE_FRAME: Final = _CALLS | {ops.ALLOCA, ops.STACK_RESTORE, ops.FRAME_ADDRESS, ops.SET_JUMP, ops.RETURN_ADDRESS}

# By opcode.
_IS_EFFECT: Final = [bool(traits & ops.EFFECT) for traits in ops.TRAITS]
_IS_ALWAYS_SELECTED: Final = [is_so and op != ops.OUTGOING and op not in _SILENT for op, is_so in enumerate(_IS_EFFECT)]


class Translator:
    def __init__(self, selector: Selector, target: Target) -> None:
        self._selector = selector
        self._target = target
        self._machine = selector.machine
        self._schedule = selector.schedule
        self._aliases: dict[int, int] = {}
        self.names: dict[int, int] = {}  # for each of those registers, the one that takes its place in the end
        self._arrivals: dict[Node, int] = {}  # for a phi that a computed goto reaches, where its value is left
        self._calling_loops: set[Loop] = set()
        self._has_return_points = False
        self._conventions = {self._machine.function.signature.convention}  # its own, and those of its calls

    def run(self) -> None:
        schedule, machine = self._schedule, self._machine
        order, rank = schedule.dominators.order, schedule.dominators.rank
        for block in order:
            machine.blocks.append(MachineBlock(len(machine.blocks), schedule.frequencies.of[block.id], 0))
            self._survey(block)
        self._settle_frame_pointer()
        for block in reversed(order):
            new, loop = machine.blocks[rank[block.id]], schedule.loops.innermost[block.id]
            self._selector.constant_home = None if loop is None else self._constant_home(block)
            new.instrs, new.chances = self._translate(block, new), schedule.frequencies.chances[block.id]
            for succ in block.succs:
                new.succs.append(machine.blocks[rank[succ.id]])
            if loop is not None:
                new.loop_depth = loop.depth
            if block.label is not None:
                new.labels.append(block.label)
        machine.link_blocks()
        self._apply_aliases()
        self._selector.helpers.clear()  # they refer back to it

    def _settle_frame_pointer(self) -> None:
        machine, function = self._machine, self._machine.function
        if self._target.registers.frame_pointer not in self._target.registers.order[INTEGER_BANK]:
            return  # where it is never allocated, every function that calls sets it
        if machine.makes_calls and NON_LEAF_FRAME_POINTER in function.attributes:
            machine.needs_frame_pointer = True
        if machine.needs_frame_pointer and self._conventions.intersection(PRESERVING_NOTHING):
            raise InputError(f"{function} needs a frame pointer, which 'ghccc' leaves no register for", function.place)

    def _survey(self, block: Block) -> None:
        """Note what the frame needs, and the memory state of each node in its scheduled place."""
        effect = None
        for node in self._schedule.order[block.id]:
            node.state = effect
            if _IS_EFFECT[node.op]:
                effect = node
                if node.op in _SHAPE_THE_FRAME:
                    self._note_frame_use(node)
        block.terminator.state = effect
        if block.terminator.op in _SHAPE_THE_FRAME:
            self._note_frame_use(block.terminator)
        if block.phis:
            for pred in block.preds:
                if pred.terminator.op == ops.INDIRECT and block.phis[0] not in self._arrivals:
                    self._arrivals |= {phi: self._selector.new_register(phi.type) for phi in block.phis}

    def _note_frame_use(self, node: Node) -> None:
        machine = self._machine
        if node.op not in _CALLS:
            machine.needs_frame_pointer |= node.op != ops.RETURN_ADDRESS or node.value > 0
            return
        site = lowered_site(node)
        if site.plan.stack_size > machine.outgoing_size:
            machine.outgoing_size = site.plan.stack_size
        machine.makes_calls |= node.op != ops.TAIL_CALL
        self._conventions.add(site.signature.convention)
        if node.op == ops.INVOKE and suspends(node):
            self._note_return_point(node.block)
        if loop := self._schedule.loops.innermost[node.block.id]:
            self._note_call_in(loop, node.block)

    def _note_call_in(self, loop: Loop | None, block: Block) -> None:
        frequency = self._schedule.frequencies.of
        while loop and loop not in self._calling_loops and frequency[block.id] > RARE * frequency[loop.header.id]:
            self._calling_loops.add(loop)
            loop = loop.parent

    def _note_return_point(self, before: Block) -> None:
        """Note a call that comes back to a return point, which no value may cross. See Note [Return points]."""
        self._has_return_points = True
        if self._machine.function.signature.convention != STG:
            self._machine.outgoing_size = max(self._machine.outgoing_size, SPILL_AREA)
        loop = self._schedule.loops.innermost[before.id]
        while loop is not None:
            self._calling_loops.add(loop)
            loop = loop.parent

    def _constant_home(self, block: Block) -> Block | None:
        """Outside the loops round a block that make no calls."""
        schedule, home = self._schedule, block
        frequency, loop = schedule.frequencies.of, schedule.loops.innermost[block.id]
        while loop is not None and loop not in self._calling_loops:
            outside = schedule.dominators.parent[loop.header.id]
            if self._has_return_points and len(loop.header.preds) > len(loop.latches) + 1:
                break  # one may lie between that block and the loop
            if 2 * frequency[outside.id] < frequency[home.id]:
                home = outside
            loop = loop.parent
        return None if home is block else home

    def _translate(self, block: Block, new: MachineBlock) -> list[Instr]:
        """Select a block's instructions, a chunk for each node. A selector may move one between chunks."""
        selector, registers = self._selector, self._selector.registers
        selector.block = block
        chunks = [self._chunk(block.terminator)]
        if block in selector.hoisted:
            chunks.append(selector.hoisted.pop(block))
        for node in reversed(self._schedule.order[block.id]):
            if node.op not in _SILENT if registers[node.id] else _IS_ALWAYS_SELECTED[node.op]:
                chunks.append(self._chunk(node))
        code = selector.code = []
        self._enter(block, new)
        while chunks:
            code += chunks.pop()
        return code

    def _chunk(self, node: Node) -> list[Instr]:
        selector = self._selector
        selector.root, selector.code = node, []
        if node.op in _BETWEEN_RULES:
            self._without_a_rule(node)
        else:
            wanted, result = selector.registers[node.id], selector.select(node)
            if wanted and result != wanted:
                if result >= m.FIRST_VIRTUAL:
                    self._aliases[wanted] = result
                else:
                    selector.code.append(Instr(m.PARALLEL, [wanted], [result]))
        if node.line is not None:
            for instr in selector.code:
                instr.line = node.line
        return selector.code

    def _without_a_rule(self, node: Node) -> None:
        selector, op = self._selector, node.op
        if op == ops.JUMP:
            if node.block.succs[0].phis:
                self._leave(node.block)
            selector.code.append(Instr(m.JUMP, [], []))
        elif op in _CALLS:
            self._call(node)
        elif op == ops.RETURN:
            selector.return_(self._machine.result_places, node.inputs)
        elif op == ops.UNREACHABLE:
            selector.code.append(Instr(m.STOP, [], []))
        elif op == ops.OUTGOING:
            selector.load_frame_address(selector.virtual(node), self._machine.outgoing, 0)
        elif op == ops.BARRIER:
            selector.emit(m.KEEP, 8, *[operand for operand in node.inputs if as_constant(operand) is None])
        elif op == ops.INDIRECT:
            self._leave(node.block)
            selector.select(node)
        else:
            from lowtide.codegen.assembly.selection import select_assembly

            select_assembly(selector, self._target, node, self._wanted(node))

    def _call(self, node: Node) -> None:
        selector, site = self._selector, lowered_site(node)
        # To the target, a call to a return point is a jump like any other.
        is_jump = node.op == ops.INVOKE and suspends(node)
        selector.call(Node(-1, ops.TAIL_CALL, node.type, node.inputs, node.block) if is_jump else node, site)
        if node.op != ops.TAIL_CALL and site.plan.preserved is not None:
            selector.code[-1].clobbers = self._clobbers(node, site.plan.preserved, selector.code[-1].clobbers)
        if node.op == ops.CALL and site.result_places:
            selector.code[-1].defs = selector.result_registers(site.result_places)
            selector.receive(site.result_places, self._wanted(node))

    def _clobbers(self, call: Node, preserved: frozenset[int], usually: tuple[int, ...]) -> tuple[int, ...]:
        """The registers that a call loses, if its callee keeps others than the usual ones.

        The unwinder restores only the usual ones. Nor does a dynamic linker keep all that `preserve_most` does.
        """
        registers, callee = self._target.registers, call.inputs[0]
        kept = preserved.intersection(registers.preserved).difference(usually)
        is_near = callee.op == ops.ADDRESS and callee.symbol.binds_locally
        if call.op == ops.CALL and (is_near or call.site.signature.convention != PRESERVE_MOST):
            kept |= frozenset(filter(self._selector.is_kept_whole, preserved - registers.preserved))
        return tuple([each for bank in (*registers.order, registers.spare) for each in bank if each not in kept])

    def _wanted(self, producer: Node) -> dict[int, int]:
        """The virtual registers of those results that are used, by their indices."""
        registers, wanted = self._selector.registers, {}
        for user in producer.uses:
            if user.op == ops.RESULT and registers[user.id]:
                wanted[user.value] = registers[user.id]
        return wanted

    def _arrive(self, places: tuple[Place, ...], wanted: dict[int, int]) -> None:
        self._selector.code.append(Instr(m.DEFINE, self._selector.result_registers(places), []))
        self._selector.receive(places, wanted)

    def _enter(self, block: Block, new: MachineBlock) -> None:
        selector = self._selector
        before = block.preds[0].terminator if block.preds else None
        if before is None:
            params = [param for param in self._schedule.graph.params if selector.registers[param.id]]
            wanted = {index: selector.registers[param.id] for index, param in enumerate(params)}
            self._arrive(tuple(map(place_of_parameter, params)), wanted)
        elif before.op == ops.INVOKE and _unwinds_here(block):
            pad, (pointer, chosen) = block.succs[0].body[0], self._target.registers.exception
            new.clauses, wanted = pad.clauses, {result.value: selector.virtual(result) for result in results_of(pad)}
            self._arrive((Place(PTR, pointer), Place(I32, chosen)), wanted)
        elif before.op == ops.INVOKE:
            self._arrive(lowered_site(before).result_places, self._wanted(before))
        elif before.op == ops.ASSEMBLY_GOTO:
            from lowtide.codegen.assembly.selection import arrive_from_assembly

            results = [result for result in results_of(before) if result.block is block]
            wanted = {x.value: selector.registers[x.id] for x in results if selector.registers[x.id]}
            arrive_from_assembly(selector, self._target, before, wanted)
        elif block.phis and block.phis[0] in self._arrivals:
            destinations = [selector.virtual(phi) for phi in block.phis]
            selector.code.append(Instr(m.PARALLEL, destinations, [self._arrivals[phi] for phi in block.phis]))

    def _leave(self, block: Block) -> None:
        destinations, values = [], []
        for succ in block.succs:
            edge = succ.place_of(block) if succ.phis else 0
            for phi in succ.phis:
                destinations.append(self._arrivals.get(phi) or self._selector.virtual(phi))
                values.append(phi.inputs[edge])
        self._selector.assign(destinations, values)

    def _apply_aliases(self) -> None:
        if not self._aliases:
            return
        names = self.names
        for register, same in reversed(self._aliases.items()):  # a definition before its users
            names[register] = names.get(same, same)
            self._machine.constrain(names[register], self._machine.classes[register])
        for block in self._machine.blocks:
            for instr in block.instrs:
                for use in instr.uses:
                    if use in names:
                        instr.uses[instr.uses.index(use)] = names[use]


def _unwinds_here(block: Block) -> bool:
    """Whether the unwinder enters a block that follows an invoke. Each has its own on the way to its landing pad."""
    return len(block.preds) == 1 and block.preds[0].succs[0] is not block
