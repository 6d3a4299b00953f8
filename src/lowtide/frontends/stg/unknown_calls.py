"""Check each known function against the unknown calls that it reaches, such as `map`'s call of its argument.

Needs a program whose scopes and known calls have been checked. Linear, since a variable keeps only so many demands.

Note [Demands]
A call of an unknown function makes a *demand* on the variable that is called: that it take arguments of certain
shapes, and give a certain result. Demands flow backwards, against the values: from a parameter to each argument,
from a pattern's variable to that field of the scrutinee, from a call's result into the callee. Where they reach a
known function, it must meet at least one, since a flag may choose among the calls. A demand that has entered a
callee through its result never leaves through a parameter, so the callers of a polymorphic function stay apart.

What a cell or an array holds is one more field. A write travels back in the same way as a demand, to the allocations
that it may change. An unknown call that only one function reaches is also treated as a call of that function.
"""

import re
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.spelling import POINTER, spell_shape
from lowtide.frontends.stg.syntax import Atom, Constructor, Rep, Shape, Variable, shape_of
from lowtide.support.errors import InputError, Place

MOST_DEMANDS: Final = 24  # on one value; beyond that it is taken on trust
DEEPEST_FIELD: Final = 3  # a function is followed through so many nested constructors, cells and arrays
DEEPEST_CALL: Final = 3  # and through so many unknown calls

_Field = tuple[Constructor | None, int]
_Node = Variable | s.Lambda  # a value, or the result of a function
_Result = Shape | s.Lambda | None  # what is wanted of a call: a shape, whatever a function's caller wants, or nothing

# Representations that travel alike in a call.
_TRAVELS_AS: Final = {Rep.UNLIFTED: Rep.LIFTED, Rep.BITS8: Rep.WORD, Rep.BITS16: Rep.WORD, Rep.BITS32: Rep.WORD}

_CONTENTS: Final[_Field] = (None, 0)  # of a cell or an array
_ALLOCATES: Final = ("newMutVar#", "newArray#", "newSmallArray#")
_WRITES: Final = ("writeMutVar#", "writeArray#", "writeSmallArray#")
_READS: Final = ("readMutVar#", "readArray#", "readSmallArray#", "indexArray#", "indexSmallArray#")
_KEEPS_CONTENTS: Final = re.compile(r"(?:unsafeFreeze|unsafeThaw|freeze|thaw|clone)(?:Small)?(?:Mutable)?Array#")


class _Demand(NamedTuple):
    arguments: tuple[Shape, ...]
    result: _Result
    path: tuple[_Field, ...] = ()  # the fields that lead to the function that is called
    is_in_callee: bool = False
    written: "_Flow | None" = None  # if this is no call, but a write of that value


class _Flow(NamedTuple):
    """A way for the value of `source` to reach some other node."""

    source: _Node
    place: Place | None
    out_of: _Field | None = None  # if only this field of it does
    into: _Field | None = None  # if it becomes this field
    callee: s.Lambda | None = None  # if it is an argument of this function
    wanted: _Result = None  # of the call that it is an argument of, or the result of
    supplied: int = 0  # how many arguments a partial application gives it on the way


class _Context(NamedTuple):
    """Where an expression's value goes."""

    node: _Node | None
    wanted: _Result


def check_unknown_calls(program: s.Program, results: dict[Variable, Shape], used: Collection[Variable]) -> None:
    """Refuse a function that reaches only calls of other shapes.

    `results` has the shape that each function gives, where that is known. `used` has the variables that are read.
    """
    _Analysis(results, used).run(program)


class _Analysis:
    def __init__(self, results: dict[Variable, Shape], used: Collection[Variable]) -> None:
        self._results = results
        self._used = used
        self._functions: dict[Variable, s.Lambda] = {}
        self._joins: dict[Variable, s.Lambda] = {}
        self._pending: list[tuple[s.Expression, _Context]] = []
        self._flows: dict[_Node, list[_Flow]] = {}  # by the node that they reach
        self._demands: dict[_Node, dict[_Demand, Variable]] = {}  # each with the variable that is called
        self._fresh: list[tuple[_Node, _Demand]] = []
        self._trusted: set[_Node] = set()
        self._unknown_calls: list[tuple[s.Apply, _Context]] = []

    def run(self, program: s.Program) -> None:
        self._bind(program.bindings)
        for expression, context in self._pending:
            self._expression(expression, context)
        self._resolve_calls()
        for node, demand in self._fresh:
            if demand.written is not None and not demand.path:
                self._flow(node, demand.written)
                for earlier in list(self._demands[node]):
                    self._pass_back(node, demand.written, earlier)
            else:
                for flow in self._flows.get(node, []):
                    self._pass_back(node, flow, demand)
        self._spread_trust()
        for node, demands in self._demands.items():
            for flow in [] if node in self._trusted else self._flows.get(node, []):
                if isinstance(flow.source, Variable) and flow.source in self._functions:
                    self._check(flow.source, flow, demands)

    def _resolve_calls(self) -> None:
        """Add the flows of each unknown call that only one function reaches."""
        for _ in range(DEEPEST_CALL):
            sole, calls = self._sole_functions(), self._unknown_calls
            self._unknown_calls = []
            for call, context in calls:
                if function := sole.get(call.function):
                    self._known_call(function, call, context)
                else:
                    self._unknown_calls.append((call, context))
            if len(self._unknown_calls) == len(calls):
                break

    def _sole_functions(self) -> dict[_Node, Variable | None]:
        """The one function that reaches each node, or None if anything else may. A node changes at most twice."""
        onward: dict[_Node, list[tuple[_Node, _Flow]]] = {}
        for node, flows in self._flows.items():
            for flow in flows:
                onward.setdefault(flow.source, []).append((node, flow))
        sole: dict[_Node, Variable | None] = {node: None for node in onward if node not in self._flows}
        sole.update({function: function for function in self._functions})
        pending = list(sole)
        for source in pending:
            for node, flow in onward.get(source, []):
                function = None if flow.into or flow.out_of or flow.supplied else sole[source]
                if node not in sole or sole[node] not in (function, None):
                    sole[node] = None if node in sole else function
                    pending.append(node)
        return sole

    def _pass_back(self, node: _Node, flow: _Flow, demand: _Demand) -> None:
        if not flow.supplied and (passed := _against(flow, demand)):
            self._demand(flow.source, passed, self._demands[node][demand])

    def _demand(self, node: _Node, demand: _Demand, called: Variable) -> None:
        demands = self._demands.setdefault(node, {})
        if demand in demands:
            return
        if len(demands) == MOST_DEMANDS:
            self._trusted.add(node)
        else:
            demands[demand] = called
            self._fresh.append((node, demand))

    def _spread_trust(self) -> None:
        """Trust all that flows to a value with too many demands: a dropped one might be the one that is met."""
        pending = list(self._trusted)
        for node in pending:
            for flow in self._flows.get(node, []):
                if flow.source not in self._trusted:
                    self._trusted.add(flow.source)
                    pending.append(flow.source)

    def _check(self, function: Variable, flow: _Flow, demands: dict[_Demand, Variable]) -> None:
        passed = [(_against(flow, demand), called) for demand, called in demands.items()]
        calls = [(demand, called) for demand, called in passed if demand is not None and not demand.path]
        parameters, result = _slots(self._functions[function].parameters)[flow.supplied :], self._results.get(function)
        if calls and not any(_meets(parameters, result, demand) for demand, _ in calls):
            demand, called = calls[0]
            where = "" if called.place is None else f" at {called.place.file}:{called.place.line}"
            own, wanted = _spelt(parameters, result), _spelt(demand.arguments, demand.result)
            cause = f"`{function.name}` {own}, but here it becomes `{called.name}`{where}, which {wanted}"
            raise InputError(cause, flow.place)

    # The flows and demands that the program's text makes.

    def _flow(self, target: _Node | None, flow: _Flow) -> None:
        if target is not None:
            self._flows.setdefault(target, []).append(flow)

    def _bind(self, bindings: Sequence[tuple[Variable, s.TopLevelValue]]) -> None:
        for variable, value in bindings:
            if isinstance(value, s.Construct):
                self._pending.append((value, _Context(variable, POINTER)))
            elif isinstance(value, s.Lambda) and value.parameters:
                self._functions[variable] = value
                self._pending.append((value.body, _Context(value, self._results.get(variable, value))))
            elif isinstance(value, s.Lambda):
                self._pending.append((value.body, _Context(variable, POINTER)))

    def _expression(self, expression: s.Expression, context: _Context) -> None:
        if isinstance(expression, s.Let):
            self._bind(expression.bindings)
            self._pending.append((expression.body, context))
        elif isinstance(expression, s.Join):
            self._joins.update(expression.bindings)
            self._pending += [(point.body, context) for _, point in expression.bindings]
            self._pending.append((expression.body, context))
        elif isinstance(expression, s.Case):
            self._case(expression, context)
        elif isinstance(expression, s.Apply):
            self._apply(expression, context)
        elif isinstance(expression, s.Construct):
            for position, argument in _pointers(expression.arguments):
                self._flow(context.node, _Flow(argument, expression.place, into=(expression.constructor, position)))
        elif isinstance(expression, s.Primitive):
            self._primitive(expression, context)

    def _primitive(self, call: s.Primitive, context: _Context) -> None:
        name, place = call.name, call.place
        arguments = [argument for argument in call.arguments if shape_of(argument)]
        first, last = (arguments[0], arguments[-1]) if arguments else (None, None)
        if name == "catch#":
            self._call_from_runtime(arguments[0], ((),), place)
            self._call_from_runtime(arguments[1], (POINTER, ()), place)
        elif name in _ALLOCATES and isinstance(last, Variable):
            contents = Variable("the contents", POINTER)
            self._flow(context.node, _Flow(contents, place, into=_CONTENTS))
            if last not in self._functions or last in self._results:  # one that only fails is a placeholder
                self._flow(contents, _Flow(last, place))
        elif name in _WRITES and isinstance(first, Variable) and isinstance(last, Variable):
            self._demand(first, _Demand((), None, (_CONTENTS,), written=_Flow(last, place)), first)
        elif name in _READS and isinstance(first, Variable):
            self._flow(context.node, _Flow(first, place, out_of=_CONTENTS))
        elif _KEEPS_CONTENTS.fullmatch(name) and isinstance(first, Variable):
            self._flow(context.node, _Flow(first, place))

    def _call_from_runtime(self, function: Atom, arguments: tuple[Shape, ...], place: Place | None) -> None:
        if isinstance(function, Variable):
            parameter = Variable("catch#'s argument", POINTER)
            self._flow(parameter, _Flow(function, place))
            self._demand(parameter, _Demand(arguments, None), parameter)

    def _case(self, case: s.Case, context: _Context) -> None:
        binder = case.binder
        is_read = binder in self._used or any(x.pattern is not None or x.fields for x in case.alternatives)
        self._pending.append((case.scrutinee, _Context(binder, binder.shape if is_read else None)))
        for alternative in case.alternatives:
            if isinstance(alternative.pattern, Constructor):
                for position, field in _pointers(alternative.fields):
                    self._flow(field, _Flow(binder, alternative.place, out_of=(alternative.pattern, position)))
            self._pending.append((alternative.body, context))

    def _apply(self, call: s.Apply, context: _Context) -> None:
        function, place, given = call.function, call.place, _slots(call.arguments)
        if function in self._joins:
            self._pass(call, self._joins[function].parameters, None, None)
        elif not given:
            self._flow(context.node, _Flow(function, place))
        elif function not in self._functions:
            self._demand(function, _Demand(given, context.wanted), function)
            self._unknown_calls.append((call, context))
        else:
            self._known_call(function, call, context)

    def _known_call(self, function: Variable, call: s.Apply, context: _Context) -> None:
        code, place, given = self._functions[function], call.place, _slots(call.arguments)
        arity = s.arity_of(code.parameters)
        self._pass(call, code.parameters, code, context.wanted if len(given) == arity else None)
        if len(given) < arity:
            self._flow(context.node, _Flow(function, place, supplied=len(given)))
        elif len(given) == arity:
            self._flow(context.node, _Flow(code, place))
        else:
            result = Variable(f"{function.name}'s result", POINTER)
            self._flow(result, _Flow(code, place))
            self._demand(result, _Demand(given[arity:], context.wanted), result)

    def _pass(self, call: s.Apply, parameters: list[Variable], callee: s.Lambda | None, wanted: _Result) -> None:
        by_position = dict(_pointers(parameters))
        for position, argument in _pointers(call.arguments):
            self._flow(by_position.get(position), _Flow(argument, call.place, callee=callee, wanted=wanted))


def _against(flow: _Flow, demand: _Demand) -> _Demand | None:
    """What a demand on the far end of a flow asks of its source, if anything. See Note [Demands]."""
    if demand.written is not None and not demand.path:
        return None
    if flow.into is not None:
        return demand._replace(path=demand.path[1:]) if demand.path[:1] == (flow.into,) else None
    if flow.out_of is not None:
        return demand._replace(path=(flow.out_of, *demand.path)) if len(demand.path) < DEEPEST_FIELD else None
    if isinstance(flow.source, s.Lambda):
        return demand._replace(is_in_callee=True)
    if flow.callee is not None and demand.is_in_callee:
        return None
    if flow.callee is not None and isinstance(demand.result, s.Lambda):
        return demand._replace(result=flow.wanted if demand.result is flow.callee else None)
    return demand


def _meets(parameters: tuple[Shape, ...], result: Shape | None, demand: _Demand) -> bool:
    if any(_travelling(a) != _travelling(b) for a, b in zip(parameters, demand.arguments, strict=False)):
        return False
    if len(demand.arguments) > len(parameters):
        return result in (None, POINTER)
    given = POINTER if len(demand.arguments) < len(parameters) else result
    if given is None or not isinstance(demand.result, tuple):
        return True
    return _travelling(given[: len(demand.result)]) == _travelling(demand.result)


def _travelling(shape: Shape) -> Shape:
    return tuple(_TRAVELS_AS.get(rep, rep) for rep in shape)


def _slots(atoms: Sequence[Atom]) -> tuple[Shape, ...]:
    return tuple(shape for _, shape in s.arity_slots(atoms))


def _pointers(atoms: Sequence[Atom]) -> list[tuple[int, Variable]]:
    """The variables that may be functions or hold them, each with its position among the atoms' elements."""
    slots = enumerate(atom for atom, _ in s.arity_slots(atoms))
    return [
        (position, atom)
        for position, atom in slots
        if isinstance(atom, Variable) and _travelling(atom.shape) == POINTER
    ]


def _spelt(parameters: Sequence[Shape], result: _Result) -> str:
    takes = f"takes {', '.join(map(spell_shape, parameters))}"
    return f"{takes} and gives {spell_shape(result)}" if isinstance(result, tuple) else takes
