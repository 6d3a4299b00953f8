"""Record a function's variables and control flow. `Builder` adds the statements that are made of these."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from types import FunctionType, GenericAlias
from typing import Concatenate, Final, NamedTuple, ParamSpec, TypeVar

from lowtide.builder import checks, exceptions, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.bounds import remove_implied_checks
from lowtide.builder.failed_checks import BAD_VALUE
from lowtide.builder.instructions import Address, Constant, Instruction, Operand, Slot, word
from lowtide.builder.marks import plain
from lowtide.builder.mistakes import Site, mistake, user_site
from lowtide.builder.names import Named, Names
from lowtide.builder.operations.atomics import AtomicOperations
from lowtide.builder.operations.floats import FloatOperations
from lowtide.builder.operations.integers import IntegerOperations
from lowtide.builder.operations.vectors import VectorOperations
from lowtide.builder.rebinding import Watch
from lowtide.builder.splitting.choice import split_loops
from lowtide.builder.sums import CountedLoop
from lowtide.builder.types import Float, Integer, Signature, Type, Vector, boolean
from lowtide.builder.unit import BasicBlock, Body, Unit
from lowtide.builder.values import Value, Variable
from lowtide.ir.arithmetic import signed
from lowtide.ir.attributes import SourceLine
from lowtide.ir.types import VOID

_P = ParamSpec("_P")
_T = TypeVar("_T")
_B = TypeVar("_B", bound="Statements")

_ALWAYS_RUN: Final = ("local_array", "reassociate")  # statements that are no control flow


class _OpenStatement(NamedTuple):
    """An `if_` or a `try_` that an `else_` or a `catch` may go on with, from its `start` block."""

    keyword: str
    start: BasicBlock
    join: BasicBlock
    site: Site | None = None


class _Switch(NamedTuple):
    type: Type
    cases: dict[int | None, BasicBlock]  # the default is under None
    between: BasicBlock  # where the builder rests between cases
    join: BasicBlock


def statement(
    method: Callable[Concatenate[_B, _P], Iterator[_T]],
) -> Callable[Concatenate[_B, _P], AbstractContextManager[_T]]:
    """Make a method into a `with` statement. The builder hears of one that is never entered, and so does nothing."""

    @wraps(method)
    def begin(builder: _B, /, *arguments: _P.args, **options: _P.kwargs) -> AbstractContextManager[_T]:
        if arguments and method.__name__ in ("if_", "elif_", "while_"):
            builder._watch.check_condition(arguments[0])
        steps = method(builder, *arguments, **options)
        builder._unentered[steps] = method.__name__, user_site()
        return _entered(builder, steps)

    return begin


@contextmanager
def _entered(builder: "Statements", steps: Iterator[_T]) -> Iterator[_T]:
    keyword, _ = builder._unentered.pop(steps)
    watched = None if keyword in _ALWAYS_RUN else builder._watch.statement(keyword, sys._getframe(1))
    for given in steps:
        if watched is not None:
            watched.first_block = builder._body.block
        yield given
    if watched is not None:
        watched.finish()


def _names_read(condition: object) -> dict[str, object]:
    """What the Python names in a lambda stand for just now."""
    if not isinstance(condition, FunctionType):
        return {}
    code, scope = condition.__code__, condition.__globals__
    names = {name: scope[name] for name in code.co_names if name in scope}
    for name, cell in zip(code.co_freevars, condition.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not bound yet
            names[name] = cell.cell_contents
    return names


def _check_order(method: str, value: object) -> None:
    if isinstance(value, Type):
        raise mistake(f"`{method}` takes the value first, and then its type: `{method}(x, {value})`")


class Block:
    """A place to jump to. `Builder.block` makes one."""

    __slots__ = ("_block",)

    def __init__(self, block: BasicBlock) -> None:
        self._block = block


_Named = TypeVar("_Named", bound=Value)


class Statements(FloatOperations, IntegerOperations, VectorOperations, AtomicOperations):
    def __init__(self, unit: Unit, body: Body, function: Value) -> None:
        self._unit = unit
        self._body = body
        self._loops: list[tuple[BasicBlock, BasicBlock]] = []  # where to continue, and where to break
        self._counted_loops: dict[Operand, CountedLoop] = {}  # by their indices
        self._parallel_depths: list[int] = []  # the places in `_loops` of those that are parallel
        self._stack_marks: list[
            tuple[int, Operand]
        ] = []  # for each open `local_array`, the loops outside it and the stack
        self._on_finish: list[Callable[[], None]] = []
        self._switches: list[_Switch] = []
        self._open_statements: dict[BasicBlock, _OpenStatement] = {}  # by the block that follows the statement
        self._unentered: dict[object, tuple[str, Site]] = {}
        self._watch = Watch(body)
        self.function = function
        self.parameters = tuple(
            Value(unit, type_, parameter, body.entry)
            for type_, parameter in zip(body.signature.parameters, body.parameters, strict=True)
        )

    def _finish(self, site: Site) -> None:
        for keyword, where in self._unentered.values():
            raise mistake(f"`{keyword}` does nothing without `with`", where)
        for before in self._open_statements.values():
            if before.keyword == "try_":
                raise mistake("a `try_` needs a `catch` directly after it", before.site)
        self._body.finish(site)
        if self._counted_loops and self._body.has_checks:
            remove_implied_checks(self._body, self._counted_loops)
        if self._counted_loops and self._body.may_split_loops:
            split_loops(self._body, self._counted_loops)
        for action in self._on_finish:
            action()

    # Values.

    def const(self, value: object, type_: Type, /) -> Value:
        """Give a Python constant a type. A struct or an array takes a tuple or a dict, which may hold values."""
        _check_order("const", value)
        type_ = types.check_type(type_, "a constant's type")
        if types.is_address(type_) and isinstance(value, int):
            return self.const(value, types.u64).to(type_)
        operand = self._operand(values.spread(value, type_), type_, "this constant")
        is_static = isinstance(operand, (Constant, Address))
        return Value(self._unit, type_, operand, None if is_static else self._body.block)

    def var(self, initial: object, type_: Type | None = None, /) -> Variable:
        """Make a local variable. Given only a type, it starts as zero."""
        self._open()
        if isinstance(initial, (Type, GenericAlias)) and type_ is None:
            variable = self._new_variable(types.check_type(initial, "a variable's type"))
            self._clear(variable)
        else:
            _check_order("var", initial)
            type_ = self._type_of(initial) if type_ is None else type_
            variable = self._new_variable(types.check_type(type_, "a variable's type"))
            variable.set(initial)
        return variable

    def _type_of(self, initial: object) -> Type:
        return values.type_of(initial)

    def _new_variable(self, type_: Type) -> Variable:
        return values.new_variable(self._unit, type_)

    def _clear(self, variable: Variable) -> None:
        type_ = variable.type
        if types.is_aggregate(type_):
            self._body.do(op.CLEAR, variable.address._read(), word(type_.size))
        else:
            variable.set(values.constant(self._unit, type_, 0))

    def address_of(self, whole: Value, key: object, /) -> Value:
        """Make a pointer to what `whole[key]` names: a field, or an element."""
        if not isinstance(whole, Value):
            raise mistake(f"`address_of` takes a pointer, an array or a variable, not {whole!r:.40}")
        return values.member(whole, key, may_be_end=True).address

    def select(self, condition: object, if_true: object, if_false: object, /) -> Value:
        return values.select(self._open(), condition, if_true, if_false)

    def quotient(self, x: object, y: object, /) -> Value:
        """Divide integers, and round towards zero, as C's `/` does."""
        return values.operate(self._open(), "quotient", x, y)

    def remainder(self, x: object, y: object, /) -> Value:
        """Give the remainder that has the sign of `x`, as C's `%` and `fmod` do."""
        return values.operate(self._open(), "remainder", x, y)

    def min(self, x: object, y: object, /) -> Value:
        return values.operate(self._open(), "min", x, y)

    def max(self, x: object, y: object, /) -> Value:
        return values.operate(self._open(), "max", x, y)

    def bitcast(self, x: object, type_: Type, /) -> Value:
        """Read the same bits as another number or vector of the same size."""
        source = values.type_of(x)
        if (
            not all(isinstance(each, Type) and isinstance(each._lane, (Integer, Float)) for each in (source, type_))
            or source.size != type_.size
        ):
            raise mistake(f"the bits of {source} cannot be read as {type_}")
        opcode = op.REINTERPRET if isinstance(source, Vector) or isinstance(type_, Vector) else op.BITCAST
        return values.compute(self._unit, opcode, type_, self._operand(x, source, "the operand of `bitcast`"))

    def all(self, *conditions: object) -> Value:
        """Test whether all the conditions hold. One that is a lambda is computed only if those before it hold."""
        return self._short_circuit(False, conditions)

    def any(self, *conditions: object) -> Value:
        """Test whether any condition holds. One that is a lambda is computed only if those before it fail."""
        return self._short_circuit(True, conditions)

    def _short_circuit(self, decisive: bool, conditions: tuple[object, ...]) -> Value:
        body, result = self._body, self.var(decisive)
        join = body.new_block()
        for condition in conditions:
            if isinstance(condition, Value) and isinstance(condition.type, Vector):
                condition = self._some_lane(condition) if decisive else ~self._some_lane(~condition)
            test, following = self._condition(condition), body.new_block()
            body.branch(test, join if decisive else following, following if decisive else join, following)
        result.set(not decisive)
        body.jump(join, join)
        return result.get()

    def likely(self, condition: object, /) -> Value:
        """Give a condition back, with a hint to the branch on it that it nearly always holds."""
        return values.compute(self._unit, op.LIKELY, boolean, self._condition(condition))

    def unlikely(self, condition: object, /) -> Value:
        """Give a condition back, with a hint to the branch on it that it hardly ever holds."""
        return values.compute(self._unit, op.UNLIKELY, boolean, self._condition(condition))

    def _condition(self, condition: object) -> Operand:
        if callable(condition) and not isinstance(condition, Value):
            condition = condition()
        return self._operand(condition, boolean, "a condition")

    def _late_condition(self, keyword: str, condition: object) -> Operand:
        """Compute a condition here. One that Python has already computed was put in the wrong place, and is refused."""
        if isinstance(condition, Value) and not isinstance(condition, Variable):
            raise mistake(f"this condition was computed once, too early: write `{keyword}(lambda: ...)`")
        return self._condition(condition)

    def at(self, file: str, line: int, column: int = 0, /) -> None:
        """Say where in your language's source the code that follows comes from, for debuggers and profilers."""
        file, line, column = plain(file), plain(line), plain(column)  # the code's behaviour does not depend on them
        if not (isinstance(file, str) and isinstance(line, int) and isinstance(column, int)) or line < 1 or column < 0:
            raise mistake("a position is a file's name, a line that counts from 1, and perhaps a column")
        self._body.position = SourceLine(file, line, column, self._body.names)
        self._body.first_position = self._body.first_position or SourceLine(file, line, column)

    def name(self, name: str, value: _Named, /) -> _Named:
        """Have a debugger show a value or a local variable under a name from here on, and give it back."""
        if not isinstance(name, str) or not name or not isinstance(value, Value):
            raise mistake("`name` takes a name, and a value or a local variable")
        self._open()
        is_variable, earlier = isinstance(value, Variable), self._body.names
        if value._unit is not self._unit or (is_variable and not isinstance(value._operand, Slot)):
            raise mistake("only a value of this module, or a variable that `var` made, can be named")
        named = Named(value.type, value._operand, is_variable)
        self._body.set_names(Names({**(earlier.named if earlier else {}), plain(name): named}))
        return value

    # Structured control flow.

    @statement
    def if_(self, condition: object, /) -> Iterator[None]:
        yield from self._arm(self._condition(condition), self._body.new_block())

    @statement
    def elif_(self, condition: Callable[[], object], /) -> Iterator[None]:
        join = self._resume("elif_", "if_")
        yield from self._arm(self._late_condition("elif_", condition), join)

    @statement
    def else_(self) -> Iterator[None]:
        join = self._resume("else_", "if_")
        yield
        self._body.jump(join, join)

    def _arm(self, test: Operand, join: BasicBlock) -> Iterator[None]:
        body = self._body
        then, otherwise = body.new_block(), body.new_block()
        body.branch(test, then, otherwise, then)
        yield
        body.jump(join, otherwise)
        body.jump(join, join)
        self._open_statements[join] = _OpenStatement("if_", otherwise, join)

    def _resume(self, keyword: str, after: str) -> BasicBlock:
        """Go on in the path that the statement before left empty, and give the block where the paths meet."""
        body = self._open().body
        before = self._open_statements.pop(body.block, None)
        if before is None or before.keyword != after or body.block.instructions:
            hint = ", and its condition must be a lambda" if keyword == "elif_" else ""
            raise mistake(f"`{keyword}` must come directly after `{after}`{hint}")
        body.block = before.start
        body.block.instructions, body.block.successors = [], None
        return before.join

    @statement
    def while_(self, condition: object, /) -> Iterator[None]:
        """Loop while a condition holds. It is a lambda, which is computed before each turn, a variable, or True."""
        body = self._open().body
        header, turn, done = body.new_block(), body.new_block(), body.new_block()
        body.jump(header, header)
        if condition is True:
            body.jump(turn, turn)
        else:
            body.branch(self._late_condition("while_", condition), turn, done, turn)
        self._loops.append((header, done))
        before = _names_read(condition)
        yield
        for name, value in _names_read(condition).items():
            if isinstance(value, Value) and value is not before.get(name, value):
                raise mistake(
                    f"this loop rebinds the Python name '{name}', which its condition will never see: "
                    "make it a `var`, and change it with `set` or `+=`"
                )
        self._loops.pop()
        body.jump(header, done)

    @statement
    def for_range(self, start: object, stop: object = None, step: object = 1, /) -> Iterator[Value]:
        """Loop as `for i in range(...)` does. The bounds and the step are read once."""
        first, limit = self._bounds("for_range", start, stop, step)
        stride = self._stride(first.type, step)
        if isinstance(step, int):
            yield from self._count(first, limit, step)
        else:
            yield from self._stride_by(first, self._count_turns(first, limit, stride, stride < 0), stride)

    def _stride(self, type_: Type, step: object) -> Value:
        """Check a range's step. A Python int may be negative even if the type is not."""
        unit = self._unit
        if isinstance(step, Value):
            stride = values.computed(unit, type_, self._operand(step, type_, "the step"))
            if self._body.has_checks:
                message = checks.message(unit, "the step of a range is zero")
                checks.require(unit, (stride != 0)._read(), BAD_VALUE, message)
            return stride
        assert isinstance(type_, Integer)
        if not isinstance(step, int) or not 0 < abs(step) <= type_._most:
            raise mistake(f"the step must be a Value, or a Python int that is not zero and fits {type_}")
        return values.constant(unit, type_, int(step))

    def _stride_by(self, first: Value, turns: Value, stride: Value) -> Iterator[Value]:
        for turn in self._count(values.constant(self._unit, turns.type, 0), turns, 1):
            yield first + turn.to(first.type) * stride

    def _bounds(self, keyword: str, start: object, stop: object, step: object) -> tuple[Value, Value]:
        """Read a range's first index and its limit. If neither is a Value, they take the type of a step that is."""
        unit = self._open()
        start, stop = (0, start) if stop is None else (start, stop)
        if isinstance(step, Value) and not isinstance(start, Value) and not isinstance(stop, Value):
            start = self.const(start, step.type)
        type_, first, last = values.agree(unit, f"`{keyword}`", start, stop)
        if not isinstance(type_, Integer):
            raise mistake(f"`{keyword}` counts with integers, not {type_}")
        return values.computed(unit, type_, first), values.computed(unit, type_, last)

    def _count_turns(self, first: Value, limit: Value, stride: Value, descends: object) -> Value:
        """How many indices a range has, as an unsigned integer."""
        unit, unsigned = self._unit, Integer(first.type._lowered.bits, False)
        low, high = self.select(descends, limit, first), self.select(descends, first, limit)
        span = (high - low).to(unsigned) - 1
        turns = (
            values.compute(unit, op.UDIV, unsigned, span._read(), self.select(descends, -stride, stride)._read()) + 1
        )
        return self.select(low < high, turns, 0)

    def _count(self, start: Value, limit: Value, step: int) -> Iterator[Value]:
        unit, body, type_ = self._unit, self._body, start.type
        counter = self.var(start)
        header, turn, latch, done = (body.new_block() for _ in range(4))
        body.jump(header, header)
        index, is_signed = counter.get(), types.is_signed(type_)
        self._counted_loops[index._operand] = CountedLoop(start._operand, limit._operand, step, is_signed, turn)
        body.branch(self._condition(index < limit if step > 0 else index > limit), turn, done, turn)
        self._loops.append((latch, done))
        yield index
        self._loops.pop()
        body.jump(latch, latch)
        if abs(step) > 1:  # a long step could wrap round past the limit
            left = (limit - index if step > 0 else index - limit).to(Integer(type_._lowered.bits, False))
            stepping = body.new_block()
            body.branch(self._condition(left > abs(step)), stepping, done, stepping)
        up, down = (op.ADD_NSW, op.SUB_NSW) if is_signed else (op.ADD_NUW, op.SUB_NUW)
        stride = Constant(type_._lowered, abs(step))
        counter.set(values.compute(unit, up if step > 0 else down, type_, index._read(), stride))
        body.jump(header, done)

    def break_(self) -> None:
        if len(self._loops) - 1 in self._parallel_depths:
            raise mistake("`break_` cannot leave a parallel loop")
        self._body.jump(self._leave_turn("break_")[1])

    def continue_(self) -> None:
        self._body.jump(self._leave_turn("continue_")[0])

    def _leave_turn(self, keyword: str) -> tuple[BasicBlock, BasicBlock]:
        """Free the local arrays of the innermost loop's turn, and give where to continue and where to break."""
        body = self._open().body
        if not self._loops:
            raise mistake(f"`{keyword}` is outside any loop")
        for mark in [mark for depth, mark in self._stack_marks if depth == len(self._loops)][:1]:
            body.do(op.STACK_RESTORE, mark)
        return self._loops[-1]

    @statement
    def switch(self, subject: object, /) -> Iterator[None]:
        """Choose among the `case` statements within it, and perhaps a `default`. No case falls through."""
        yield from self._switch(subject)

    def _switch(self, subject: object) -> Iterator[None]:
        type_, body = values.type_of(subject), self._body
        if not isinstance(type_, Integer):
            raise mistake(f"`switch` takes an integer, not {type_}")
        operand, head, position = self._operand(subject, type_, "the subject"), body.block, body.position
        switch = _Switch(type_, {}, body.new_block(), body.new_block())
        self._switches.append(switch)
        body.block = switch.between
        yield
        self._between_cases()
        self._switches.pop()
        default = switch.cases.pop(None, switch.join)
        cases = [Constant(type_._lowered, value) for value in switch.cases if value is not None]
        head.instructions.append(Instruction(op.SWITCH, VOID, (operand, *cases), position))
        head.successors, body.block = [default, *switch.cases.values()], switch.join

    @statement
    def case(self, value: int, /, *others: int) -> Iterator[None]:
        yield from self._integer_case(value, *others)

    def _integer_case(self, *given: int) -> Iterator[None]:
        switch = self._between_cases()
        keys: list[int | None] = []
        for each in given:
            operand = values.operand_of(self._unit, each, switch.type, "a case", is_static=True)
            assert isinstance(operand, Constant)
            keys.append(signed(operand.bits, operand.type.bits) if types.is_signed(switch.type) else operand.bits)
        yield from self._case(switch, keys)

    @statement
    def default(self) -> Iterator[None]:
        yield from self._case(self._between_cases(), [None])

    def _between_cases(self) -> _Switch:
        block = self._open().body.block
        if not self._switches or block is not self._switches[-1].between or block.instructions:
            raise mistake("a `case` or a `default` goes directly inside a `switch`, and nothing else does")
        return self._switches[-1]

    def _case(self, switch: _Switch, keys: list[int | None]) -> Iterator[None]:
        self._body.block = self._body.new_block()
        for key in keys:
            if key in switch.cases:
                raise mistake(f"this `switch` already has {'a default' if key is None else f'a case for {key}'}")
            switch.cases[key] = self._body.block
        yield
        self._body.jump(switch.join, switch.between)

    # Plain blocks.

    def block(self) -> Block:
        """Make a new, empty block."""
        return Block(self._open().body.new_block(user_site()))

    def enter(self, block: Block, /) -> None:
        """Go on building at the end of a block. This adds no jump."""
        if self._own(block).successors is not None:
            raise mistake("this block has already ended")
        self._body.block = block._block
        self._watch.enter_block()

    def jump(self, target: Block, /) -> None:
        self._watch.leave_block()
        self._body.jump(self._own(target))

    def branch(self, condition: object, if_true: Block, if_false: Block, /) -> None:
        self._watch.leave_block()
        self._body.branch(self._condition(condition), self._own(if_true), self._own(if_false))

    def _own(self, block: Block) -> BasicBlock:
        if not isinstance(block, Block) or block._block.body is not self._open().body:
            raise mistake(f"this is not a block of '{self._body.name}'")
        return block._block

    # Leaving a function.

    def ret(self, value: object = None, /, *others: object) -> None:
        """Return from the function. Several values are returned as a tuple."""
        body, result = self._open().body, self._body.signature.result
        self._check_may_return("ret")
        value = (value, *others) if others else value
        if result is None and others:
            raise mistake(f"'{body.name}' has no result, so it cannot return a tuple")
        if result is boolean:
            self._watch.check_condition(value)
        if result is None and value is not None:
            raise mistake(f"'{body.name}' has no result, so it cannot return {values.type_of(value)}")
        if result is None:
            body.leave(op.RETURN)
        else:
            body.leave(op.RETURN, self._operand(value, result, f"the result of '{body.name}'"))

    def tail_call(self, callee: Value, /, *arguments: object) -> None:
        """Return what a call gives, and give this function's frame up first: the stack never grows."""
        if not isinstance(callee, Value):
            raise mistake(f"`tail_call` takes a function of this module and then its arguments, not {callee!r:.40}")
        self._check_may_return("tail_call")
        own, other = self._body.signature, callee.type
        if self._body.is_generator:
            raise mistake("a generator cannot make a tail call")
        if self._body.pads:
            raise mistake("a tail call cannot be inside a `try_`, whose frame must stay")
        if isinstance(other, Signature):
            if other.result != own.result:
                raise mistake(f"a tail call must give {own.result}, as '{self._body.name}' does, not {other.result}")
            is_plain = all(
                type_ is None or type_._lowered.bits in range(1, 65) for type_ in (own.result, *own.parameters)
            )
            if not (own.convention == other.convention == "tail" or (own == other and is_plain)):
                raise mistake(
                    f"a tail call from {own} to {other} needs `convention='tail'` on both: "
                    "C's allows one only between equal signatures of scalars"
                )
        values.call(self._open(), callee, arguments, is_tail=True)

    def _check_may_return(self, keyword: str) -> None:
        if self._parallel_depths:
            raise mistake(f"`{keyword}` cannot leave a parallel loop")

    def trap(self) -> None:
        """Stop at once. Python gets a `Failure`, and any other program is ended."""
        self._open().body.do(op.TRAP)
        self.unreachable()

    def unreachable(self) -> None:
        """Promise that control never comes here."""
        self._open().body.leave(op.UNREACHABLE)

    # Exceptions.

    def throw(self, value: object, /) -> None:
        """Throw an i64 to the nearest `catch`, in this function or in a caller."""
        exceptions.throw(self._unit, self._operand(value, types.i64, "what is thrown"))

    @statement
    def try_(self) -> Iterator[None]:
        body, site = self._open().body, user_site()
        pad, join = body.new_block(), body.new_block()
        body.pads.append(pad)
        yield
        body.pads.pop()
        body.jump(join, join)
        self._open_statements[join] = _OpenStatement("try_", pad, join, site)

    @statement
    def catch(self) -> Iterator[Value]:
        """Handle what the `try_` before it threw. The `with` gives that i64."""
        join = self._resume("catch", "try_")
        yield exceptions.land(self._unit)[1]
        self._body.jump(join, join)

    @statement
    def _catch_anything(self) -> Iterator[tuple[Value, Value]]:
        join = self._resume("catch", "try_")
        yield exceptions.land(self._unit, anything=True)
        self._body.jump(join, join)
