"""Generate the procedure for one closure.

Code that follows straight on is generated at once. Each alternative and each join point is put off as a task,
so nothing recurses, however deep the program is.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Final, cast

from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY, Builder
from lowtide.frontends.cmm.expressions import POINTER, WORD, Address, Expression, Load, Local, Region, offset
from lowtide.frontends.cmm.info_tables import argument_pattern, constructor_index
from lowtide.frontends.cmm.program import Block
from lowtide.frontends.cmm.registers import BASE, COLLECT_FOR_FUNCTION, COLLECT_FOR_THUNK, INTERRUPTION_OFFSET
from lowtide.frontends.cmm.threads import call_safely
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.application import application, evaluation
from lowtide.frontends.stg.arrays import array_barrier
from lowtide.frontends.stg.choice import choose_constructor, choose_number
from lowtide.frontends.stg.closures import Closure
from lowtide.frontends.stg.environment import (
    EVALUATED,
    EVALUATED_DATA,
    Element,
    Environment,
    fit,
    static_closure,
    unknown,
)
from lowtide.frontends.stg.heap import Heap, WayBack
from lowtide.frontends.stg.layout import STATIC_THUNK_EXTRA, TYPE_OF, Layout, constructor_tag, field_reps
from lowtide.frontends.stg.objects import BindingGroup, ObjectMaker
from lowtide.frontends.stg.primops import PRIMOPS, Primop
from lowtide.frontends.stg.syntax import Rep, Shape, Variable
from lowtide.support.errors import InputError

ALREADY_EVALUATED: Final = 0.75  # the chance that a pointer has its tag
ALREADY_EVALUATED_IN_A_STREAM: Final = 0.4  # code that makes thunks mostly takes its lists from other such code


class Destination:
    """Code that takes some values: a join point, the alternatives of a case, or the start of the function."""

    __slots__ = ("block", "elements", "wants_constructor")

    def __init__(self, block: Block, elements: list[Element], wants_constructor: bool = False) -> None:
        self.block = block
        self.elements = elements
        self.wants_constructor = wants_constructor


Sequel = Destination | None  # what follows an expression, unless it is to return
Next = tuple[s.Expression, Sequel] | None  # what to generate straight on

# The patterns that are not taken on trust, each with the constructors that it may find. Any other ends the run.
Checked = Mapping[s.Constructor, Sequence[s.Constructor]]
WRONG_TYPE: Final = "lowtide_wrong_type"


class ProcedureGenerator:
    def __init__(self, closure: Closure, group: BindingGroup, for_ghc: bool, checked: Checked) -> None:
        self._checked = checked
        self._closure = closure
        self._for_ghc = for_ghc
        self._stubs = group.stubs
        self._b = b = Builder(p.Procedure(closure.info, place=closure.variable.place))
        self._environment = Environment(group.top_level)
        self._joins: dict[Variable, Destination] = {}
        self._list_tests: list[p.Branch] = []  # of whether a value with two constructors is still a thunk
        self._tasks: list[Callable[[], Next]] = []
        self._node = b.procedure.new_local(POINTER, closure.variable.name)
        parameters = self._bind_afresh(closure.code.parameters)
        b.procedure.parameters = [self._node, *_locals(parameters)]
        restart, enough = Block(end=self._restart(parameters)), Block()
        b.end(p.StackCheck(enough, restart), enough)
        self._heap = Heap(b, restart)
        self._objects = ObjectMaker(b, self._heap, self._environment, group)
        self._start = Destination(self._heap.first_check, parameters)

    def run(self) -> p.Procedure:
        code = self._closure.code
        self._bind_captured()
        if not code.parameters and code.updatable:
            self._push_update_frame()
        if code.parameters or not self._closure.is_static:
            self._heap.may_restart()
        self._tasks.append(lambda: (code.body, None))
        while self._tasks:
            following = self._tasks.pop()()
            while following is not None:
                following = self._expression(*following)
        for test in self._list_tests if self._objects.has_made_thunks else []:
            test.probability = 1 - ALREADY_EVALUATED_IN_A_STREAM
        self._b.procedure.aliases = self._environment.aliases
        return self._b.procedure

    def _later(self, block: Block, start: Callable[[], Next], way_back: WayBack | None = None) -> None:
        def task() -> Next:
            self._b.block = block
            self._heap.end_run(way_back)
            return start()

        self._tasks.append(task)

    # The way in.

    def _restart(self, parameters: list[Element]) -> p.Jump:
        """The jump that has the runtime make room, and then enter the closure again."""
        closure = self._closure
        if not closure.code.parameters:
            return p.Jump(COLLECT_FOR_THUNK, [self._node])
        node = static_closure(closure.variable.symbol, closure.form).location if closure.is_static else self._node
        arguments = [parameter.location for parameter in parameters]
        if self._for_ghc and argument_pattern([argument.type for argument in arguments]) is not None:
            return p.Jump(COLLECT_FOR_FUNCTION, [node, *arguments])
        return p.Jump(COLLECT_FOR_FUNCTION, [node], arguments)

    def _bind_captured(self) -> None:
        closure, inside = self._closure, {}
        if not closure.is_static:
            self._environment.bind(closure.variable, [Element(Rep.LIFTED, self._node, closure.form)])
        start = STATIC_THUNK_EXTRA if closure.is_static else -closure.form.tag
        for element, at in zip(closure.payload(), closure.layout().offsets, strict=True):
            inside[element.location] = self._load(element.rep, offset(self._node, start + at)).location
        for variable, elements in closure.captured.items():
            moved = [x if x.is_stable else Element(x.rep, inside[x.location], x.form) for x in elements]
            self._environment.bind(variable, moved)

    def _push_update_frame(self) -> None:
        """Push the frame that updates a thunk with its value.

        A static thunk is first made to point at a new black hole, unless another thread has just done that.
        """
        b, node = self._b, self._node
        if not self._closure.is_static:
            b.push([Address("stg_upd_frame_info"), node])
            return
        [hole] = b.call_c(Address("newCAF"), [BASE, node], POINTER)
        b.leave_if(e.compare("eq", hole, 0), Block(end=p.Jump(Load(WORD, node), [node])), RARELY)
        b.push([Address("stg_bh_upd_frame_info"), hole])

    # Bindings.

    def _fresh(self, shape: Shape, name: str = "") -> list[Element]:
        return [Element(rep, self._b.procedure.new_local(TYPE_OF[rep], name)) for rep in shape]

    def _held(self, rep: Rep, value: Expression) -> Element:
        return Element(rep, self._b.hold(value, TYPE_OF[rep]))

    def _load(self, rep: Rep, address: Expression) -> Element:
        return self._held(rep, Load(TYPE_OF[rep], address, Region.FIELDS))

    def _bind_afresh(self, variables: list[Variable]) -> list[Element]:
        elements = [element for variable in variables for element in self._fresh(variable.shape, variable.name)]
        self._bind_in_turn(variables, elements)
        return elements

    def _bind_in_turn(self, variables: list[Variable], elements: list[Element]) -> None:
        rest = iter(fit(self._b, elements, [rep for variable in variables for rep in variable.shape]))
        for variable in variables:
            own = [next(rest) for _ in variable.shape]
            if len(own) == 1 and not own[0].is_evaluated and not variable.may_be_function:
                own = [own[0].known_as(unknown(variable))]
            self._environment.bind(variable, own)

    # Control.

    def _expression(self, expression: s.Expression, sequel: Sequel) -> Next:
        self._comes_from(expression)
        if isinstance(expression, s.Case):
            return self._case(expression, sequel)
        if isinstance(expression, s.Let):
            self._objects.let(expression.bindings)
            return expression.body, sequel
        if isinstance(expression, s.Join):
            for variable, point in expression.bindings:
                self._joins[variable] = Destination(Block(), self._bind_afresh(point.parameters))
                self._later(self._joins[variable].block, partial(_then, point.body, sequel))
            return expression.body, sequel
        if isinstance(expression, s.Apply) and (destination := self._jumps_to(expression, sequel)):
            self._go_to(destination, self._environment.find_all(expression.arguments))
        elif sequel is not None:
            shape = tuple(element.rep for element in sequel.elements)
            self._go_to(sequel, self._compute(expression, shape, sequel.wants_constructor))
        else:
            self._return(expression)
        return None

    def _comes_from(self, expression: s.Expression) -> None:
        """Give the statements that follow the expression's place in the source."""
        place = None if isinstance(expression, (s.Let, s.Join)) else expression.place
        self._b.origin = None if place is None else lambda: place

    def _jumps_to(self, call: s.Apply, sequel: Sequel) -> Destination | None:
        closure = self._closure
        if call.function is closure.variable and sequel is None and closure.code.parameters:
            return self._start if len(self._arguments(call)) == closure.form.arity else None
        return self._joins.get(call.function)

    def _go_to(self, destination: Destination, values: list[Element]) -> None:
        values = fit(self._b, values, [element.rep for element in destination.elements])
        self._b.assign_all(_locals(destination.elements), [value.location for value in values])
        self._b.end(p.Goto(destination.block))

    def _return(self, expression: s.Expression) -> None:
        b = self._b
        if jump := self._as_jump(expression):
            b.end(jump)
        elif (value := self._to_evaluate(expression)) is None:
            b.return_([element.location for element in self._values(expression)])
        else:
            if not value.is_stable:
                b.leave_if(e.is_tagged(value.location), Block(end=p.Return([value.location], b.depth)))
            b.end(evaluation(b, value))

    def _case(self, case: s.Case, sequel: Sequel) -> Next:
        scrutinee, shape = case.scrutinee, case.binder.shape
        wants_constructor = any(isinstance(x.pattern, s.Constructor) for x in case.alternatives)
        if isinstance(scrutinee, (s.Case, s.Let, s.Join)):
            after = Destination(Block(), self._fresh(shape, case.binder.name), wants_constructor)
            values = [x.known_as(EVALUATED_DATA) for x in after.elements] if wants_constructor else after.elements
            self._later(after.block, partial(self._alternatives, case, values, sequel))
            return scrutinee, after
        start = self._b.block
        values = self._compute(scrutinee, shape, wants_constructor)
        if isinstance(scrutinee, s.Apply) and (before := self._to_evaluate(scrutinee)) and shape == (Rep.LIFTED,):
            if isinstance(start.end, p.Branch) and any(map(_is_one_of_two, case.alternatives)):
                self._list_tests.append(start.end)
            # The variable is known to be evaluated until all that follows from here has been generated.
            self._tasks.append(partial(self._environment.bind, scrutinee.function, [before]))
            self._environment.bind(scrutinee.function, values)
        return self._alternatives(case, values, sequel)

    def _alternatives(self, case: s.Case, values: list[Element], sequel: Sequel) -> Next:
        self._comes_from(case)
        self._bind_in_turn([case.binder], values)
        last = next((n for n, x in enumerate(case.alternatives) if x.pattern is None), len(case.alternatives) - 1)
        alternatives = case.alternatives[: last + 1]
        if len(alternatives) < 2:
            return self._alternative(alternatives[0], values, sequel) if alternatives else None
        blocks, way_back = [Block() for _ in alternatives], self._heap.way_back()
        self._choose(case.scrutinee, values[0], list(zip(alternatives[:-1], blocks, strict=False)), blocks[-1])
        for alternative, block in reversed(list(zip(alternatives, blocks, strict=True))):
            self._later(block, partial(self._alternative, alternative, values, sequel), way_back)
        return None

    def _choose(
        self, scrutinee: s.Expression, value: Element, cases: list[tuple[s.Alternative, Block]], default: Block
    ) -> None:
        b, find = self._b, self._environment.find
        constructors = [(x.pattern, block) for x, block in cases if isinstance(x.pattern, s.Constructor)]
        if not constructors:
            keys = [(fit(b, find(x.pattern), [value.rep]), to) for x, to in cases if isinstance(x.pattern, s.Literal)]
            choose_number(b, value.location, [(key.location, block) for [key], block in keys], default)
        elif isinstance(scrutinee, s.Primitive) and scrutinee.name == "tagToEnum#":
            number = find(scrutinee.arguments[0])[0].location
            choose_number(b, number, [(e.literal(c.index), block) for c, block in constructors], default)
        else:
            choose_constructor(b, value.location, constructors, default)

    def _alternative(self, alternative: s.Alternative, values: list[Element], sequel: Sequel) -> Next:
        pattern = alternative.pattern
        if isinstance(pattern, s.Constructor) and pattern in self._checked:
            self._check_constructor(offset(values[0].location, -constructor_tag(pattern)), self._checked[pattern])
        if isinstance(pattern, s.Constructor) and alternative.fields:
            reps, start = field_reps(pattern), offset(values[0].location, -constructor_tag(pattern))
            values = [self._load(rep, offset(start, at)) for rep, at in zip(reps, Layout(reps).offsets, strict=True)]
        self._bind_in_turn(alternative.fields, values)
        return alternative.body, sequel

    def _check_constructor(self, start: Expression, allowed: Sequence[s.Constructor]) -> None:
        info = self._load(Rep.WORD, start).location
        tests = [e.compare("ne", info, Address(f"{constructor.symbol}_con_info")) for constructor in allowed]
        stop = Block(end=p.Jump(Address(WRONG_TYPE), [], [], self._b.depth))
        self._b.leave_if(reduce(partial(e.operate, "and"), tests), stop, RARELY)

    # Values. None of these expressions is a case, a let or a join.

    def _compute(self, expression: s.Expression, shape: Shape, wants_constructor: bool) -> list[Element]:
        if jump := self._as_jump(expression):
            values = self._fresh(shape)
            self._call(values, jump)
            if wants_constructor and isinstance(expression, s.Apply):
                return [values[0].known_as(EVALUATED_DATA)]
        elif value := self._to_evaluate(expression):
            values = [self._evaluate(value, wants_constructor)]
        else:
            values = self._values(expression)
        values = fit(self._b, values, shape)
        return [self._evaluate(values[0], is_constructor=True)] if wants_constructor else values

    def _call(self, results: list[Element], jump: p.Jump) -> p.Call:
        call = self._b.call(_locals(results), jump.target, jump.arguments, jump.frame)
        self._heap.end_run(partial(self._stubs.retry, call))
        return call

    def _arguments(self, call: s.Apply) -> list[Element | None]:
        void: Sequence[Element | None] = [None]
        return [element for atom in call.arguments for element in self._environment.find(atom) or void]

    def _as_jump(self, expression: s.Expression) -> p.Jump | None:
        """The jump for an expression that calls other STG code, or else None."""
        if isinstance(expression, s.Apply) and expression.arguments:
            [function] = fit(self._b, self._environment.find(expression.function), [Rep.LIFTED])
            return application(self._b, function, self._arguments(expression))
        if isinstance(expression, (s.CmmCall, s.Primitive)):
            label = expression.label if isinstance(expression, s.CmmCall) else _primop(expression).label
            passed = [element.location for element in self._environment.find_all(expression.arguments)]
            return p.Jump(Address(label), list(passed), [], self._b.depth) if label else None
        return None

    def _to_evaluate(self, expression: s.Expression) -> Element | None:
        """The value of an expression that is a variable and may be a thunk, or else None."""
        if isinstance(expression, s.Apply) and not expression.arguments:
            elements = self._environment.find(expression.function)
            if len(elements) == 1 and not elements[0].is_evaluated:
                return elements[0]
        return None

    def _evaluate(self, value: Element, is_constructor: bool) -> Element:
        if value.is_evaluated:
            return value
        b, [result] = self._b, self._fresh((Rep.LIFTED,))
        jump = evaluation(b, value, is_constructor)
        if value.is_stable:
            self._call([result], jump)
        else:
            b.assign_all(_locals([result]), [value.location])
            with b.when(e.compare("eq", e.tag_of(value.location), 0), 1 - ALREADY_EVALUATED):
                self._call([result], jump).may_be_skipped = True
        return result.known_as(EVALUATED_DATA if is_constructor else EVALUATED)

    def _values(self, expression: s.Expression) -> list[Element]:
        if isinstance(expression, s.Construct):
            return [self._objects.construct(expression)]
        if isinstance(expression, s.Primitive):
            return self._primitive(expression)
        if isinstance(expression, s.ForeignCall):
            return self._foreign_call(expression)
        if isinstance(expression, s.Apply):
            return self._environment.find(expression.function)
        assert isinstance(expression, s.Values)
        return self._environment.find_all(expression.arguments)

    def _primitive(self, call: s.Primitive) -> list[Element]:
        b, primop = self._b, _primop(call)
        elements = fit(b, self._environment.find_all(call.arguments), primop.arguments)
        arguments = [element.location for element in elements]
        if call.name == "seq#":
            return [self._evaluate(elements[0], is_constructor=False)]
        if call.name == "dataToTag#":
            closure = e.untagged(self._evaluate(elements[0], is_constructor=True).location)
            return [self._held(Rep.WORD, e.resize(constructor_index(closure), WORD))]
        if call.type is not None:
            table = Address(f"{call.type.symbol}_closure_tbl")
            return [self._load(Rep.LIFTED, e.index(table, arguments[0])).known_as(EVALUATED_DATA)]
        array_barrier(b, call.name, arguments, self._for_ghc)
        assert primop.build is not None
        built = primop.build(b, *arguments)
        results = built if isinstance(built, list) else [] if built is None else [built]
        return [self._held(rep, value) for rep, value in zip(primop.results, results, strict=True)]

    def _foreign_call(self, call: s.ForeignCall) -> list[Element]:
        find, results = self._environment.find, self._fresh(call.result)
        arguments = [
            offset(element.location, call.offsets.get(position, 0))
            for position, atom in enumerate(call.arguments)
            for element in find(atom)
        ]
        target, result = find(call.target)[0].location, next(iter(_locals(results)), None)
        statement = p.ForeignCall(result, target, arguments, [""] * len(arguments))
        if call.fixed_count is not None:
            statement.fixed_count = sum([len(find(atom)) for atom in call.arguments[: call.fixed_count]])
        if call.safety == "unsafe":
            self._b.emit(statement)
        else:
            call_safely(self._b, statement, interruptible=call.safety == "interruptible")
            self._heap.end_run()
        if not self._for_ghc:
            stop = Block(end=p.Jump(Address("lowtide_interrupted"), [], [], self._b.depth))
            self._b.leave_if(e.compare("ne", Load(WORD, offset(BASE, INTERRUPTION_OFFSET)), e.literal(0)), stop, RARELY)
        return results


def _locals(elements: list[Element]) -> list[Local]:
    return [cast(Local, element.location) for element in elements]


def _is_one_of_two(alternative: s.Alternative) -> bool:
    return isinstance(alternative.pattern, s.Constructor) and len(alternative.pattern.type.constructors) == 2


def _then(expression: s.Expression, sequel: Sequel) -> Next:
    return expression, sequel


def _primop(call: s.Primitive) -> Primop:
    if call.name not in PRIMOPS:
        raise InputError(f"the primop '{call.name}' is not supported", call.place)
    return PRIMOPS[call.name]
