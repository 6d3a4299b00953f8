"""Walk the scheduled graph and build machine blocks: the target-neutral half of selection.

The rules cover single nodes. This handles what lies between them: phis, which become parallel moves;
arguments and results; the entries to landing pads; and where constants are made.
"""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.codegen import machine as m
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
_BETWEEN_RULES: Final = _CALLS | {ops.JUMP, ops.INDIRECT, ops.UNREACHABLE, ops.RETURN, ops.OUTGOING, ops.BARRIER}
_MOVE_THE_STACK: Final = frozenset([ops.ALLOCA, ops.STACK_RESTORE, ops.FRAME_ADDRESS, ops.SET_JUMP])


class Translator:
    def __init__(self, selector: Selector, target: Target) -> None:
        self._selector = selector
        self._target = target
        self._machine = selector.machine
        self._schedule = selector.schedule
        self._aliases: dict[int, int] = {}
        self.names: dict[int, int] = {}  # for each of those registers, the one that takes its place in the end
        self._arrivals: dict[Node, int] = {}  # for a phi that a computed goto reaches, where its value is left
        self._edge_numbers: dict[tuple[Block, Block], int] = {}  # of those into phis, among the predecessors
        self._calling_loops: set[Loop] = set()
        self._has_return_points = False
        self._conventions = {self._machine.function.signature.convention}  # its own, and those of its calls

    def run(self) -> None:
        schedule, machine = self._schedule, self._machine
        order = schedule.dominators.order
        blocks = {
            b: MachineBlock(n, schedule.frequencies.of[b.id], schedule.loops.depth(b)) for n, b in enumerate(order)
        }
        for block in order:
            self._survey(block)
        is_allocated = any(self._target.registers.frame_pointer in bank for bank in self._target.registers.order)
        if is_allocated and machine.makes_calls and NON_LEAF_FRAME_POINTER in machine.function.attributes:
            machine.needs_frame_pointer = True  # where it is never allocated, every function that calls sets it
        if machine.needs_frame_pointer and is_allocated and self._conventions.intersection(PRESERVING_NOTHING):
            function = machine.function
            raise InputError(f"{function} needs a frame pointer, which 'ghccc' leaves no register for", function.place)
        for block, new in reversed(blocks.items()):
            new.instrs = self._translate(block)
            new.succs, new.chances = [blocks[succ] for succ in block.succs], schedule.frequencies.chances[block.id]
            new.labels = [] if block.label is None else [block.label]
            if _unwinds_here(block):
                new.clauses = block.succs[0].body[0].clauses
        machine.blocks = list(blocks.values())
        machine.link_blocks()
        self._apply_aliases()
        self._selector.helpers.clear()  # they refer back to it

    def _survey(self, block: Block) -> None:
        """Note what the frame needs, and the memory state of each node in its scheduled place."""
        machine, selector = self._machine, self._selector
        effect = None
        for node in (*self._schedule.order[block.id], block.terminator):
            node.state = effect
            if not ops.TRAITS[node.op] & ops.EFFECT:
                continue
            effect = node
            if node.op in _CALLS:
                machine.outgoing_size = max(machine.outgoing_size, lowered_site(node).plan.stack_size)
                machine.makes_calls |= node.op != ops.TAIL_CALL
                self._conventions.add(node.site.signature.convention)
                if suspends(node):
                    self._note_return_point(block)
                if loop := self._schedule.loops.innermost[block.id]:
                    self._note_call_in(loop, block)
            elif node.op in _MOVE_THE_STACK or (node.op == ops.RETURN_ADDRESS and node.value):
                machine.needs_frame_pointer = True
        for number, pred in enumerate(block.preds if block.phis else []):
            self._edge_numbers[pred, block] = number
        if block.phis and any(pred.terminator.op == ops.INDIRECT for pred in block.preds):
            self._arrivals |= {phi: selector.new_register(phi.type) for phi in block.phis}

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

    def _translate(self, block: Block) -> list[Instr]:
        """Select a block's instructions, a chunk for each node. A selector may move one between chunks."""
        selector = self._selector
        selector.block, selector.constant_home = block, self._constant_home(block)
        chunks = [self._chunk(block.terminator), selector.hoisted.pop(block, [])]
        for node in reversed(self._schedule.order[block.id]):
            is_needed = selector.registers[node.id] or (ops.TRAITS[node.op] & ops.EFFECT and node.op != ops.OUTGOING)
            if is_needed and node.op not in _SILENT:
                chunks.append(self._chunk(node))
        code = selector.code = []
        self._enter(block)
        for chunk in reversed(chunks):
            code += chunk
        return code

    def _chunk(self, node: Node) -> list[Instr]:
        selector = self._selector
        selector.root, selector.code = node, []
        if node.op in _BETWEEN_RULES:
            self._without_a_rule(node)
        elif node.op == ops.ASSEMBLY or node.op == ops.ASSEMBLY_GOTO:
            from lowtide.codegen.assembly.selection import select_assembly

            select_assembly(selector, self._target, node, self._wanted(results_of(node)))
        else:
            self._by_rule(node)
        if node.line is not None:
            for instr in selector.code:
                instr.line = node.line
        return selector.code

    def _by_rule(self, node: Node) -> None:
        selector = self._selector
        wanted, result = selector.registers[node.id], selector.select(node)
        if wanted and result != wanted:
            if result >= m.FIRST_VIRTUAL:
                self._aliases[wanted] = result
            else:
                selector.code.append(Instr(m.PARALLEL, [wanted], [result]))

    def _without_a_rule(self, node: Node) -> None:
        selector, op = self._selector, node.op
        if op in (ops.JUMP, ops.INDIRECT):
            self._leave(node.block)
        if op in (ops.JUMP, ops.UNREACHABLE):
            selector.code.append(Instr(m.JUMP if op == ops.JUMP else m.STOP, [], []))
        elif op in _CALLS:
            self._call(node)
        elif op == ops.RETURN:
            selector.return_(self._machine.result_places, node.inputs)
        elif op == ops.OUTGOING:
            selector.load_frame_address(selector.virtual(node), self._machine.outgoing, 0)
        elif op == ops.BARRIER:
            selector.emit(m.KEEP, 8, *[operand for operand in node.inputs if as_constant(operand) is None])
        elif op == ops.INDIRECT:
            self._by_rule(node)

    def _call(self, node: Node) -> None:
        selector, site = self._selector, lowered_site(node)
        # To the target, a call to a return point is a jump like any other.
        selector.call(Node(-1, ops.TAIL_CALL, node.type, node.inputs, node.block) if suspends(node) else node, site)
        if node.op != ops.TAIL_CALL and site.plan.preserved is not None:
            selector.code[-1].clobbers = self._clobbers(node, site.plan.preserved, selector.code[-1].clobbers)
        if node.op == ops.CALL and site.result_places:
            selector.code[-1].defs = selector.result_registers(site.result_places)
            selector.receive(site.result_places, self._wanted(results_of(node)))

    def _clobbers(self, call: Node, preserved: frozenset[int], usually: tuple[int, ...]) -> tuple[int, ...]:
        """The registers that a call loses, if its callee keeps others than the usual ones.

        The unwinder restores only the usual ones. Nor does a dynamic linker keep all that `preserve_most` does.
        """
        registers, callee = self._target.registers, call.inputs[0]
        kept = preserved.intersection(registers.preserved).difference(usually)
        is_near = callee.op == ops.ADDRESS and callee.symbol.binds_locally
        if call.op == ops.CALL and (is_near or call.site.signature.convention != PRESERVE_MOST):
            kept |= frozenset(filter(self._selector.is_kept_whole, preserved - registers.preserved))
        return tuple([register for bank in registers.order for register in bank if register not in kept])

    def _wanted(self, results: list[Node]) -> dict[int, int]:
        registers = self._selector.registers
        return {result.value: registers[result.id] for result in results if registers[result.id]}

    def _arrive(self, places: tuple[Place, ...], wanted: dict[int, int]) -> None:
        self._selector.code.append(Instr(m.DEFINE, self._selector.result_registers(places), []))
        self._selector.receive(places, wanted)

    def _enter(self, block: Block) -> None:
        selector = self._selector
        before = block.preds[0].terminator if block.preds else None
        if before is None:
            params = [param for param in self._schedule.graph.params if selector.registers[param.id]]
            wanted = {index: selector.registers[param.id] for index, param in enumerate(params)}
            self._arrive(tuple(map(place_of_parameter, params)), wanted)
        elif _unwinds_here(block):
            pointer, chosen = self._target.registers.exception
            results = results_of(block.succs[0].body[0])
            self._arrive((Place(PTR, pointer), Place(I32, chosen)), {r.value: selector.virtual(r) for r in results})
        elif before.op == ops.INVOKE:
            self._arrive(lowered_site(before).result_places, self._wanted(results_of(before)))
        elif before.op == ops.ASSEMBLY_GOTO:
            from lowtide.codegen.assembly.selection import arrive_from_assembly

            results = [result for result in results_of(before) if result.block is block]
            arrive_from_assembly(selector, self._target, before, self._wanted(results))
        elif block.phis and block.phis[0] in self._arrivals:
            destinations = [selector.virtual(phi) for phi in block.phis]
            selector.code.append(Instr(m.PARALLEL, destinations, [self._arrivals[phi] for phi in block.phis]))

    def _leave(self, block: Block) -> None:
        destinations, values = [], []
        for succ in block.succs:
            for phi in succ.phis:
                destinations.append(self._arrivals.get(phi) or self._selector.virtual(phi))
                values.append(phi.inputs[self._edge_numbers[block, succ]])
        if values:
            self._selector.assign(destinations, values)

    def _apply_aliases(self) -> None:
        if not self._aliases:
            return
        names = self.names
        for register, same in reversed(self._aliases.items()):  # a definition before its users
            names[register] = names.get(same, same)
            self._machine.constrain(names[register], self._machine.classes[register])
        aliased = names.keys()
        for block in self._machine.blocks:
            for instr in block.instrs:
                if not aliased.isdisjoint(instr.uses):
                    instr.uses = [names.get(use, use) for use in instr.uses]


def _unwinds_here(block: Block) -> bool:
    """Whether the unwinder enters at a block. Each invoke has one of its own on the way to its landing pad."""
    return len(block.preds) == 1 and block.preds[0].terminator.op == ops.INVOKE and block.preds[0].succs[0] is not block
