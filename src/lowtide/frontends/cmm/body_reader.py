"""Read the statements of one procedure.

As in GHC, a local or a label is known throughout its procedure, wherever it is declared.
"""

from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Final, NamedTuple

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.data_reader import DataReader
from lowtide.frontends.cmm.expression_reader import Logic
from lowtide.frontends.cmm.expressions import (
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Global,
    Literal,
    Load,
    Local,
    Register,
    Type,
    offset,
    resize,
)
from lowtide.frontends.cmm.folding import fold
from lowtide.frontends.cmm.graph import post_order, predecessors
from lowtide.frontends.cmm.liveness import Liveness, members
from lowtide.frontends.cmm.macros import MACROS
from lowtide.frontends.cmm.primitive_reader import read_primitive
from lowtide.frontends.cmm.program import Block, Procedure
from lowtide.frontends.cmm.registers import DOUBLES, FLOATS, SP, WORDS, argument_registers
from lowtide.frontends.cmm.threads import call_safely
from lowtide.frontends.cmm.tokens import REGISTERS, TYPE_NAMES, is_name

MOST_RESERVED_WORDS: Final = 1 << 16


class Style(Enum):
    EXPLICIT = "explicit"
    HIGH_LEVEL = "high-level"
    FOREIGN = "foreign"


class Use(NamedTuple):
    """A jump or a call to a label, which is checked once the label's procedure has been read."""

    label: str
    at: int
    call: p.ForeignCall | None


class Allocation(NamedTuple):
    """The number of fields that `NEW` was given, which is checked once the info table has been read."""

    info: str
    fields: int
    at: int


class Deferred:
    """What the bodies leave to be checked when the whole module has been read."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.allocations: list[Allocation] = []
        self.positions: dict[p.Ending, int] = {}  # of the target of each jump and call


class BodyReader:
    """Reads one procedure's formals and statements, and builds its blocks."""

    def __init__(self, data: DataReader, procedure: Procedure, deferred: Deferred) -> None:
        self.style = Style.EXPLICIT
        self.result: list[Type] | None = None  # of a foreign procedure, once it has returned
        self._data = data
        self._tokens = data.tokens
        self._read = data.expressions
        self._b = Builder(procedure)
        self._deferred = deferred
        self._may_give_values = False
        self._labels: dict[str, Block] = {}
        self._placed: dict[str, int] = {}  # where each label is defined
        self._gotos: list[tuple[str, int, bool]] = []  # a label, where it is named, and whether a jump returns to it
        self._statements: dict[str, Callable[[], None]] = {
            "if": self._if,
            "switch": self._switch,
            "goto": self._goto,
            "jump": self._jump,
            "return": self._return,
            "never": self._never_returns,
            "push": self._push,
            "reserve": self._reserve,
            "unwind": self._unwind,
            "INFO_TABLE_RAW": self._return_point,
            "FIELDS_CHK": self._field_count,
            ";": lambda: self._tokens.expect(";"),
            **dict.fromkeys(["import", "export"], data.imports),
            **dict.fromkeys(["(", "call", "foreign", "prim"], self._any_call),
            **dict.fromkeys(TYPE_NAMES, self._declaration_or_store),
        }

    # Locals and labels.

    def formal(self) -> Local:
        return self._declare(self._tokens.type())

    def _declare(self, type_: Type) -> Local:
        """Declare the local whose name comes next. To declare a name again, as macros do, changes nothing."""
        at = self._tokens.at
        if not is_name(self._tokens.peek()):
            raise self._tokens.unexpected("a name")
        name = self._tokens.take()
        if name not in self._read.locals:
            self._read.locals[name] = self._b.procedure.new_local(type_, name)
        local = self._read.locals[name]
        if local.type is not type_:
            raise self._tokens.error(f"'{name}' is already declared as {local.type}", at)
        return local

    def _declare_all(self) -> None:
        """Scan ahead through the body and declare every local in it."""
        tokens, start, depth = self._tokens, self._tokens.at, 0
        while token := tokens.take():
            depth += (token == "{") - (token == "}")
            if not depth:
                break
            if token == "INFO_TABLE_RAW":
                while tokens.take() not in ("}", ""):
                    pass
            elif token in TYPE_NAMES and is_name(tokens.peek()) and tokens.peek(-2) != "::":
                self._declare(TYPE_NAMES[token])
                while tokens.peek() == "," and is_name(tokens.peek(1)):
                    tokens.take()
                    self._declare(TYPE_NAMES[token])
        tokens.at = start

    def _target(self, is_returned_to: bool = False) -> Block:
        name = self._tokens.name()
        self._gotos.append((name, self._tokens.at - 1, is_returned_to))
        return self._labels.setdefault(name, Block())

    def _place_label(self, name: str, at: int) -> Block:
        if name in self._placed:
            raise self._tokens.error(f"the label '{name}' is defined twice", at)
        self._placed[name] = at
        return self._b.enter(self._labels.setdefault(name, Block()))

    def _return_point(self) -> None:
        at = self._tokens.at
        label, table = self._data.raw_table(is_private=True)
        block = self._place_label(label, at)
        block.label, block.info_table = label, table

    def body(self) -> None:
        tokens, b = self._tokens, self._b
        if tokens.peek() == "{":
            self._declare_all()
        self._block_or_nothing()
        if b.block in post_order(b.procedure):
            self._fall_off_the_end()
        for name, at, is_returned_to in self._gotos:
            if name not in self._placed:
                raise tokens.error(f"there is no label '{name}' in this procedure", at)
            if is_returned_to and self._labels[name].label is None:
                raise tokens.error(f"'{name}' has no info table, so nothing can return to it", at)
        if any(block.label is not None for block in self._labels.values()):
            self._check_return_points()
        self._read.locals.clear()

    def _check_return_points(self) -> None:
        """Refuse a return point that has another way in, or a live local. See Note [Return points]."""
        procedure = self._b.procedure
        ways_in, live = predecessors(post_order(procedure)), Liveness(procedure).analyse()
        for name, at in self._placed.items():
            point = self._labels[name]
            if point.label is None or point not in live:
                continue
            if len(ways_in[point]) > 1 or not isinstance(ways_in[point][0].end, p.Transfer):
                raise self._tokens.error(f"'{name}' is a return point, so one 'returns to' must be its only way in", at)
            if live[point]:
                local = members(live[point], procedure)[0]
                raise self._tokens.error(f"'{local.name}' is live across this return point: keep it on the stack", at)

    def _fall_off_the_end(self) -> None:
        """End a body that control runs out of. GHC's own runtime has some, so that cannot always be refused."""
        b = self._b
        if self.style is not Style.EXPLICIT and not self._may_give_values:
            b.return_([])
        elif self.style is Style.FOREIGN:
            raise self._tokens.error("control reaches the end of a procedure that returns a value", self._tokens.at - 1)
        else:
            message = f"control reached the end of '{b.procedure.label}'\n".encode(errors="surrogateescape")
            b.call_c(Address("fputs"), [self._data.module.string(message), Load(WORD, Address("stderr"))])
            b.call_c(Address("abort"), [])

    def check_stack_at_entry(self) -> None:
        """Start the procedure with a stack check, unless it has one. Layout removes it if nothing is pushed."""
        b, body = self._b, self._b.procedure.entry
        if not any(isinstance(block.end, p.StackCheck) for block in post_order(b.procedure)):
            b.block = b.procedure.entry = Block()
            b.check_stack()
            b.end(p.Goto(body))

    def _block(self) -> None:
        tokens = self._tokens
        tokens.expect("{")
        with tokens.nested():
            while not tokens.accept("}"):
                self._b.origin = partial(tokens.place, tokens.at)
                self._statements.get(tokens.peek(), self._named)()
        self._b.origin = None

    def _block_or_nothing(self) -> None:
        if not self._tokens.accept(";"):
            self._block()

    def _need_layout(self, what: str, at: int) -> None:
        if self.style is Style.EXPLICIT:
            raise self._tokens.error(f"{what} needs the high-level style: give the procedure a list of parameters", at)

    # Statements that go on to the next.

    def _named(self) -> None:
        tokens, at = self._tokens, self._tokens.at
        if not tokens.at_name() and tokens.peek() not in REGISTERS:
            raise tokens.unexpected("a statement")
        if tokens.peek(1) == ":":
            self._place_label(tokens.name(), at)
            tokens.expect(":")
            return
        if tokens.peek(1) == "(":
            self._macro()
        elif tokens.peek(1) != "=" and tokens.peek() not in REGISTERS and tokens.peek() not in self._read.locals:
            raise tokens.error(f"'{tokens.peek()}' is not a type, a local or a keyword")
        else:
            register = self._register()
            tokens.expect("=")
            start, value = tokens.at, self._read.expression(register.type)
            if tokens.peek() == "(" and tokens.at == start + 1:
                written = f"({tokens.peek(-3)}) = call {tokens.peek(-1)}(...);"
                raise tokens.error(f"a call is a statement of its own: write '{written}'", start)
            self._b.assign(register, value)
        tokens.expect(";")

    def _register(self) -> Register:
        return REGISTERS[self._tokens.take()] if self._tokens.peek() in REGISTERS else self._local()

    def _local(self) -> Local:
        name = self._tokens.name()
        if name not in self._read.locals:
            raise self._tokens.error(f"'{name}' is not declared in this procedure", self._tokens.at - 1)
        return self._read.locals[name]

    def _macro(self) -> None:
        at, name = self._tokens.at, self._tokens.name()
        if name in ("while", "for"):
            raise self._tokens.error(f"Cmm has no '{name}': write a loop with a label, 'if' and 'goto'", at)
        if name not in MACROS:
            raise self._tokens.error(f"unknown macro '{name}': a call needs 'call' or 'foreign \"C\"' before it", at)
        operands = [self._read.fit(operand, WORD, at) for operand in self._read.arguments()]
        self._read.check_count(name, operands, MACROS[name].operands, at)
        if MACROS[name].needs_layout:
            self._need_layout(name, at)
        MACROS[name].expand(self._b, operands)

    def _field_count(self) -> None:
        at = self._tokens.at
        self._tokens.expect("FIELDS_CHK")
        operands = self._read.arguments()
        self._read.check_count("FIELDS_CHK", operands, 2, at)
        info, fields = operands[0], fold(operands[1])
        if isinstance(info, Address) and fields is not None:
            self._deferred.allocations.append(Allocation(info.label, fields, at))
        self._tokens.expect(";")

    def _declaration_or_store(self) -> None:
        tokens = self._tokens
        if tokens.peek(1) != "[":
            type_ = tokens.type()
            tokens.listed(lambda: self._declare(type_), ";")
            return
        place = self._read.access()
        tokens.expect("=")
        at = tokens.at
        value = self._read.expression()
        if value.type.bits != place.type.bits or (isinstance(value, Literal) and value.value):
            are_integers = not value.type.is_float and not place.type.is_float
            value = resize(value, place.type) if are_integers else self._read.fit(value, place.type, at)
        self._b.emit(p.Store(place.address, value, place.region, place.aligned))
        tokens.expect(";")

    def _unwind(self) -> None:
        """Skip an `unwind` statement, which is only for debuggers."""
        while self._tokens.peek() not in (";", "}", ""):
            self._tokens.take()
        self._tokens.expect(";")

    def _push(self) -> None:
        self._need_layout("'push'", self._tokens.at)
        self._tokens.expect("push")
        depth = self._b.depth
        self._b.push(self._words())
        self._block_or_nothing()
        self._b.depth = depth

    def _reserve(self) -> None:
        self._need_layout("'reserve'", self._tokens.at)
        self._tokens.expect("reserve")
        depth = self._b.depth
        self._b.depth += WORD_SIZE * self._read.integer("the number of words", MOST_RESERVED_WORDS + 1)
        self._tokens.expect("=")
        at, register = self._tokens.at, self._register()
        self._b.assign(register, self._read.fit(offset(SP, -self._b.depth), register.type, at))
        self._block_or_nothing()
        self._b.depth = depth

    # Branches.

    def _goto(self) -> None:
        self._tokens.expect("goto")
        self._b.end(p.Goto(self._target()))
        self._tokens.expect(";")

    def _never_returns(self) -> None:
        self._tokens.expect("never", "returns", ";")
        self._b.end(p.Unreachable())

    def _if(self) -> None:
        """Read an `if`. A chain of `else if` is read in a loop, so it may be of any length."""
        tokens, b, after = self._tokens, self._b, Block()
        while tokens.accept("if"):
            at = tokens.at
            b.origin = partial(tokens.place, at)
            condition, probability = self._read.tested(self._read.condition(), at), self._likelihood()
            if tokens.accept("goto"):
                self._branch(condition, self._target(), after, probability)
                break
            inside, otherwise = Block(), Block()
            self._branch(condition, inside, otherwise, probability)
            b.block = inside
            self._block()
            b.end(p.Goto(after), otherwise)
            if not tokens.accept("else"):
                break
            if tokens.peek() != "if":
                self._block()
                break
        b.enter(after)

    def _likelihood(self) -> float | None:
        tokens = self._tokens
        if not tokens.accept("("):
            return None
        tokens.expect("likely", ":")
        probability = 1 - RARELY if tokens.accept("True") else RARELY if tokens.accept("False") else tokens.number()
        if probability > 1:
            raise tokens.error("a likelihood is True, False or a number from 0 to 1", tokens.at - 1)
        tokens.expect(")")
        return float(probability)

    def _branch(self, condition: Expression | Logic, if_true: Block, if_false: Block, chance: float | None) -> None:
        if not isinstance(condition, Logic):
            self._b.branch(condition, if_true, if_false, chance)
        elif condition.symbol == "!":
            self._branch(condition.operands[0], if_false, if_true, None if chance is None else 1 - chance)
        else:
            # A likely conjunction, or an unlikely disjunction, speaks of both its sides; the others only of the last.
            second, is_and = Block(), condition.symbol == "&&"
            first_chance = chance if chance is not None and is_and == (chance > 0.5) else None
            self._branch(condition.operands[0], *((second, if_false) if is_and else (if_true, second)), first_chance)
            self._b.block = second
            self._branch(condition.operands[1], if_true, if_false, chance)

    def _switch(self) -> None:
        tokens, b = self._tokens, self._b
        tokens.expect("switch")
        if tokens.accept("["):  # a promise that the cases are left to make
            self._read.integer("a bound")
            tokens.expect("..")
            self._read.integer("a bound")
            tokens.expect("]")
        at, value = tokens.at, self._read.expression()
        if value.type.is_float:
            raise tokens.error("a switch needs an integer", at)
        switch, after = p.Switch(value, {}, Block()), Block()
        b.end(switch)
        tokens.expect("{")
        while tokens.accept("case"):
            b.block = Block()
            if not tokens.listed(lambda: self._case(switch), ":"):
                raise tokens.error("a case needs a value", tokens.at - 1)
            self._arm(after)
        if tokens.accept("default"):
            tokens.expect(":")
            b.block = switch.default
            self._arm(after)
        tokens.expect("}")
        b.block = after

    def _case(self, switch: p.Switch) -> None:
        at = self._tokens.at
        value = fold(self._read.expression(switch.value.type))
        if value is None:
            raise self._tokens.error("a case must be a constant", at)
        switch.cases[value] = self._b.block  # GHC's own runtime repeats some, and the last counts

    def _arm(self, after: Block) -> None:
        if self._tokens.peek() == "goto":
            self._goto()
        else:
            self._block()
            self._b.end(p.Goto(after))

    # Ways out, and calls.

    def _words(self) -> list[Expression]:
        at, values = self._tokens.at, self._read.arguments()
        self._read.check_passable(values, at)
        return values

    def _code(self) -> Expression:
        at, target = self._tokens.at, self._read.expression(WORD)
        if isinstance(target, Address):
            self._deferred.uses.append(Use(target.label, at, None))
        return target

    def _jump(self) -> None:
        tokens, b, at = self._tokens, self._b, self._tokens.at
        tokens.expect("jump")
        block, target, returns_to = b.block, self._code(), None
        self._may_give_values |= self.style is not Style.FOREIGN
        if tokens.accept("["):
            registers = self._live_registers()
            if tokens.accept("returns"):
                tokens.expect("to")
                returns_to = self._target(is_returned_to=True)
            self._transfer(target, registers, returns_to, at)
        else:
            frame, arguments = [], self._words()
            if tokens.peek() == "(":
                self._need_layout("a jump that pushes a frame", at)
                frame, arguments = arguments, self._words()
            if self.style is Style.EXPLICIT:
                self._pass_in_registers(target, arguments, at)
            else:
                b.jump(target, arguments, frame)
        self._deferred.positions[block.end] = at + 1
        if self.style is Style.FOREIGN and returns_to is None:
            raise tokens.error("a foreign procedure must return to its caller: use 'call'", at)
        tokens.expect(";")

    def _live_registers(self) -> list[Global]:
        tokens = self._tokens
        if tokens.accept("*"):
            tokens.expect("]")
            return [*WORDS, *DOUBLES]

        def one() -> Global:
            if tokens.peek() not in REGISTERS:
                raise tokens.unexpected("a register")
            return REGISTERS[tokens.take()]

        named = dict.fromkeys(tokens.listed(one, "]"))
        for single, double in zip(FLOATS, DOUBLES, strict=True):
            if double in named:
                named.pop(single, None)
        arguments = {*WORDS, *FLOATS, *DOUBLES}
        return [register for register in named if register in arguments]

    def _transfer(self, target: Expression, registers: list[Global], returns_to: Block | None, at: int) -> None:
        if self.style is Style.HIGH_LEVEL and returns_to is not None:
            raise self._tokens.error("'returns to' is for the explicit style: use 'call'", at)
        if self._b.depth:
            target = self._b.hold(target)
            self._b.assign(SP, offset(SP, -self._b.depth))
        self._b.end(p.Transfer(target, registers, returns_to))

    def _pass_in_registers(self, target: Expression, values: list[Expression], at: int) -> None:
        registers = argument_registers([value.type for value in values])
        if len(registers) < len(values):
            self._need_layout("passing values on the stack", at)
        target = self._b.hold(target)
        self._b.assign_all(registers, values)
        self._b.end(p.Transfer(target, registers))

    def _return(self) -> None:
        tokens, at = self._tokens, self._tokens.at
        tokens.expect("return")
        values = self._words()
        self._may_give_values |= bool(values)
        if self.style is Style.FOREIGN:
            if len(values) > 1:
                raise tokens.error("a foreign procedure returns at most one value", at)
            if self.result is None:
                self.result = [value.type for value in values]
            if len(values) != len(self.result):
                raise tokens.error("one way out of this procedure returns a value, and another does not", at)
            values = [self._read.fit(value, type_, at + 2) for value, type_ in zip(values, self.result, strict=True)]
        if self.style is Style.EXPLICIT:
            self._pass_in_registers(Load(WORD, SP), values, at)
        else:
            self._b.return_(values)
        tokens.expect(";")

    def _result(self) -> Local:
        self._hint()
        return self.formal() if self._tokens.peek() in TYPE_NAMES else self._local()

    def _hint(self) -> str:
        return self._tokens.choice("a hint", "ptr", "signed") if self._tokens.at_string() else ""

    def _foreign_argument(self, call: p.ForeignCall) -> None:
        if call.fixed_count is None and self._tokens.accept("..."):
            call.fixed_count = len(call.arguments)
        else:
            call.arguments.append(self._read.expression())
            call.hints.append(self._hint())

    def _any_call(self) -> None:
        tokens, start, results = self._tokens, self._tokens.at, []
        if tokens.accept("("):
            results = tokens.listed(self._result, ")")
            tokens.expect("=")
        at = tokens.at
        if len(set(results)) < len(results):
            raise tokens.error("two results go to one local", start)
        if tokens.accept("call"):
            self._need_layout("'call'", at)
            self._read.check_passable(results, start)
            self._deferred.positions[self._b.call(results, self._code(), self._words())] = at + 1
        elif len(results) > 1:
            raise tokens.error("only 'call' gives more than one result", start)
        elif tokens.accept("foreign"):
            self._foreign_call(results[0] if results else None)
        elif tokens.accept("prim"):
            read_primitive(self._read, self._b, results[0] if results else None)
        else:
            raise tokens.unexpected("'call', 'foreign' or 'prim'")
        tokens.expect(";")

    def _foreign_call(self, result: Local | None) -> None:
        tokens = self._tokens
        tokens.choice("a calling convention", "C", "stdcall")
        at = tokens.at
        target: Expression
        if tokens.accept("("):
            target = self._read.expression(WORD)
            tokens.expect(")")
        else:
            target = Address(tokens.name())
        tokens.expect("(")
        call = p.ForeignCall(result, target, [], [])
        tokens.listed(lambda: self._foreign_argument(call), ")")
        if isinstance(target, Address):
            self._deferred.uses.append(Use(target.label, at, call))
        safety = tokens.choice("a safety", "safe", "unsafe", "interruptible") if tokens.at_string() else "unsafe"
        if safety == "unsafe":
            self._b.emit(call)
        else:
            self._need_layout("a safe call", at)
            self._read.check_passable([result] if result else [], at)
            call_safely(self._b, call, safety == "interruptible")
        if tokens.accept("never"):
            tokens.expect("returns")
            self._b.end(p.Unreachable())
