"""A cursor that adds statements to a procedure. The reader and the STG code generator build through it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import (
    WORD_SIZE,
    Address,
    Expression,
    Literal,
    Local,
    Region,
    Register,
    Type,
    compare,
    literal,
    offset,
    operate,
)
from lowtide.frontends.cmm.program import Block, Procedure
from lowtide.frontends.cmm.registers import HP, HP_ALLOCATED, HP_LIMIT, SP

RARELY: Final = 0.001


class Builder:
    """Adds statements to the current block of a procedure."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        self.block = procedure.entry
        self.depth = 0  # of the frames that have been pushed; see Note [The stack]
        self.origin: p.Origin | None = None  # of the statements that are added next
        self.effects = 0  # a count of the statements that it has added which could not safely be run twice

    def emit(self, statement: p.Simple) -> None:
        self.block.body.append(statement)
        if not isinstance(statement, p.Assign):
            self.effects += 1
            self._note_origin(statement)

    def end(self, ending: p.Ending, following: Block | None = None) -> None:
        """End the current block, and go on in `following`, or else in a block that nothing reaches."""
        self.block.end = ending
        self.block = following or Block()
        if following is None or not isinstance(ending, p.Goto):
            self._note_origin(ending)

    def _note_origin(self, statement: p.Statement) -> None:
        if self.origin is not None:
            self.procedure.origins[statement] = self.origin

    def assign(self, register: Register, value: Expression) -> None:
        self.emit(p.Assign(register, value))

    def assign_all(self, registers: Sequence[Register], values: Sequence[Expression]) -> None:
        """Assign to several registers in parallel: every value is read before any is written."""
        moves = [(to, value) for to, value in zip(registers, values, strict=True) if to is not value]
        for to, value in [(to, self.hold(value) if len(moves) > 1 else value) for to, value in moves]:
            self.assign(to, value)

    def hold(self, value: Expression, type_: Type | None = None, name: str = "") -> Expression:
        """Copy a value to a new local, so that later assignments and stores do not change it."""
        if isinstance(value, (Literal, Address)):
            return value
        local = self.procedure.new_local(type_ or value.type, name)
        self.assign(local, value)
        return local

    def store(self, address: Expression, value: Expression, region: Region = Region.ANY) -> None:
        self.emit(p.Store(address, value, region))

    def call_c(self, target: Expression, arguments: list[Expression], result: Type | None = None) -> list[Expression]:
        local = None if result is None else self.procedure.new_local(result)
        self.emit(p.ForeignCall(local, target, arguments, [""] * len(arguments)))
        return [] if local is None else [local]

    def primitive(self, name: str, arguments: list[Expression], result: Type | None = None) -> list[Expression]:
        local = None if result is None else self.procedure.new_local(result)
        self.emit(p.Primitive(local, name, arguments))
        return [] if local is None else [local]

    def push(self, frame: Sequence[Expression]) -> None:
        """Push a frame, with its first word on top. To pop it, put `depth` back."""
        held = [self.hold(word) for word in frame]
        for word in reversed(held):
            self.depth += WORD_SIZE
            self.store(offset(SP, -self.depth), word, Region.STACK)

    # Control.

    def enter(self, block: Block) -> Block:
        """Fall into a block."""
        self.end(p.Goto(block), block)
        return block

    def branch(self, condition: Expression, if_true: Block, if_false: Block, probability: float | None = None) -> None:
        self.end(p.Branch(condition, if_true, if_false, probability, self.depth))

    def leave_if(self, condition: Expression, target: Block, probability: float | None = None) -> None:
        following = Block()
        self.branch(condition, target, following, probability)
        self.block = following

    @contextmanager
    def when(self, condition: Expression, probability: float | None = None) -> Iterator[None]:
        inside, after = Block(), Block()
        self.branch(condition, inside, after, probability)
        self.block = inside
        yield
        self.enter(after)

    @contextmanager
    def loop_while(self, condition: Expression) -> Iterator[None]:
        test, inside, after = self.enter(Block()), Block(), Block()
        self.branch(condition, inside, after)
        self.block = inside
        yield
        self.end(p.Goto(test), after)

    def jump(
        self, target: Expression, arguments: Sequence[Expression | None], frame: Sequence[Expression] = ()
    ) -> None:
        self.end(p.Jump(target, list(arguments), list(frame), self.depth))

    def return_(self, values: Sequence[Expression]) -> None:
        self.end(p.Return(list(values), self.depth))

    def call(
        self,
        results: Sequence[Local],
        target: Expression,
        arguments: Sequence[Expression | None],
        frame: Sequence[Expression] = (),
    ) -> p.Call:
        call = p.Call(p.Jump(target, list(arguments), list(frame), self.depth), list(results), Block())
        self.end(call, call.successor)
        self.effects += 1
        return call

    # The heap. `Hp` is the address of the last word that is in use.

    def take_heap(self, size: Expression, failure: Block) -> Expression:
        """Move `Hp` on by so many bytes, and give the address of the first."""
        full = Block([p.Assign(HP_ALLOCATED, size)], p.Goto(failure))
        self.effects += 1
        self.assign(HP, operate("add", HP, size))
        self.leave_if(compare("gtu", HP, HP_LIMIT), full, RARELY)
        return self.hold(offset(operate("sub", HP, size), WORD_SIZE))

    def reserve_heap(self, size: int, failure: Block) -> None:
        """Go on only if there is room for so many bytes, and leave `Hp` for the allocations that follow to move."""
        end = operate("add", HP, size)
        full = Block([p.Assign(HP, end), p.Assign(HP_ALLOCATED, literal(size))], p.Goto(failure))
        self.leave_if(compare("gtu", end, HP_LIMIT), full, RARELY)

    def allocate(self, size: Expression) -> Expression:
        """Take so many bytes of heap, collecting until there is room. Fill them all in before the next call."""
        return self.take_heap(size, self.collect_and_retry())

    def check_stack(self) -> None:
        """Grow the stack until there is room for all that this procedure pushes."""
        overflow, enough = self.collect_and_retry(), Block()
        self.end(p.StackCheck(enough, overflow), enough)

    def collect_and_retry(self) -> Block:
        """Make a block that calls the collector and then comes back to this point."""
        jump = p.Jump(Address("stg_gc_noregs"), [], [], self.depth)
        return Block(end=p.Call(jump, [], self.enter(Block()), is_to_collector=True))
