"""Refuse an STG program that the code generator would turn into nonsense. Linear in the program.

STG has representations but no types. So the type of the value that a `case` takes apart is taken on trust, and so
is a call to an unknown function, unless `unknown_calls.py` can tell which functions reach it.
"""

from collections.abc import Collection, Sequence
from typing import Final, NoReturn

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.frontends.stg.spelling import ENTRY, INTEGER_BITS, POINTER, spell_literal, spell_shape, suggestion
from lowtide.frontends.stg.syntax import (
    Atom,
    Constructor,
    Expression,
    Leaf,
    Literal,
    Program,
    Rep,
    Shape,
    Variable,
    arity_slots,
    shape_of,
)
from lowtide.frontends.stg.trampoline import Steps, run
from lowtide.frontends.stg.unknown_calls import check_unknown_calls
from lowtide.support.errors import InputError, Place
from lowtide.support.wording import counted

_NEVER_RETURN: Final = ("raise#", "raiseIO#", "raiseDivZero#", "raiseOverflow#", "raiseUnderflow#", "retry#")
_GIVE_VALUES: Final = ("tagToEnum#", "seq#")
_TAKE_ANYTHING: Final = ("touch#",)


def check(program: Program, partial: Collection[s.Case] = ()) -> dict[Variable, Shape]:
    """Check a program, and give the result of each function where that is known.

    The cases in `partial` may leave alternatives out.
    """
    return _Checker(partial, program.is_for_ghc).program(program)


def evident_shape(leaf: Leaf) -> Shape | None:
    """The shape that an expression gives, or None if that depends on what it calls, or it never returns."""
    if isinstance(leaf, s.Apply):
        return None if leaf.arguments else leaf.function.shape
    if isinstance(leaf, s.Values):
        return _elements(leaf.arguments)
    if isinstance(leaf, s.Primitive):
        return PRIMOPS[leaf.name].results if leaf.name in PRIMOPS and leaf.name not in _NEVER_RETURN else None
    if isinstance(leaf, s.ForeignCall):
        return leaf.result
    return POINTER if isinstance(leaf, s.Construct) else None


def missing_alternatives(case: s.Case) -> list[str]:
    patterns = [alternative.pattern for alternative in case.alternatives]
    if any(pattern is None for pattern in patterns):
        return []
    present = {pattern for pattern in patterns if isinstance(pattern, Constructor)}
    if not patterns or not isinstance(patterns[0], Constructor):
        return ["_"]
    return [other.name for other in patterns[0].type.constructors if other not in present]


def _elements(atoms: Sequence[Atom]) -> Shape:
    return tuple(rep for atom in atoms for rep in shape_of(atom))


def _shown(atom: Atom) -> str:
    return f"`{atom.name if isinstance(atom, Variable) else spell_literal(atom)[:40]}`"


def _fail(cause: str, place: Place | None) -> NoReturn:
    raise InputError(cause, place)


class _Continuation:
    """Where some tail positions deliver their value. They must all give one shape.

    A tuple of one pointer has the shape of a pointer, but that pointer need not have been evaluated.
    """

    def __init__(self, shape: Shape | None = None, demand: str = "", needs_value: bool = False) -> None:
        self.shape = shape
        self.needs_value = needs_value
        self.may_be_thunk = False
        self.demand = demand  # why it has that shape, with a blank for the shape
        self.callers: list[tuple[_Continuation, Variable, Place | None]] = []  # of the function whose result this is

    def receive(self, shape: Shape, what: str, place: Place | None, may_be_thunk: bool = False) -> None:
        if self.shape is None:
            self.shape = shape
        elif shape != self.shape:
            demand = self.demand.replace("{}", spell_shape(self.shape))
            _fail(f"{what} gives {spell_shape(shape)}, but {demand}", place)
        if may_be_thunk and self.needs_value:
            _fail(
                f"{what} may give a thunk, where a value is needed: name it with `eval`, and then use the name", place
            )
        self.may_be_thunk |= may_be_thunk


class _Checker:
    def __init__(self, partial: Collection[s.Case], is_for_ghc: bool) -> None:
        self._partial = partial
        self._is_for_ghc = is_for_ghc
        self._bound: set[Variable] = set()
        self._used: set[Variable] = set()
        self._in_scope: set[Variable] = set()
        self._functions: dict[Variable, tuple[s.Lambda, _Continuation]] = {}
        self._joins: dict[Variable, tuple[s.Lambda, _Continuation]] = {}
        self._constructed: dict[Variable, Constructor] = {}
        self._end_of_program: _Continuation | None = None  # where `main ()` gives its result

    def program(self, program: Program) -> dict[Variable, Shape]:
        for variable, value in program.bindings:
            parameters = value.parameters if isinstance(value, s.Lambda) else []
            if variable.symbol == ENTRY and (
                [x.shape for x in parameters] not in ([], [()]) or variable.shape != POINTER
            ):
                _fail(f"a program starts at `{ENTRY} () = ...`, or at a value `{ENTRY} = ...`", variable.place)
        run(self._closures(program.bindings))
        self._check_results()
        results = {name: result.shape for name, (_, result) in self._functions.items() if result.shape is not None}
        if not program.is_for_ghc:  # which has checked the types
            check_unknown_calls(program, results, self._used)
        return results

    def _check_results(self) -> None:
        """Pass result shapes from callees to callers, since a function with only tail calls gives what they do."""
        known = [result for _, result in self._functions.values() if result.shape is not None]
        for result in known:
            for caller, callee, place in result.callers:
                assert result.shape is not None
                if caller.shape is None or result.may_be_thunk > caller.may_be_thunk:
                    known.append(caller)
                caller.receive(result.shape, f"`{callee.name}`", place, result.may_be_thunk)

    # Scope.

    def _bind(self, variables: Sequence[Variable]) -> None:
        for variable in variables:
            if variable in self._bound:
                _fail(f"`{variable.name}` is bound in two places", variable.place)
            self._bound.add(variable)
        self._in_scope.update(variables)

    def _use(self, atom: Atom, place: Place | None) -> None:
        if isinstance(atom, Variable) and atom.shape and atom.imported is None:
            self._used.add(atom)
            if atom not in self._in_scope:
                _fail(f"`{atom.name}` is not in scope", place)
            if atom in self._joins:
                _fail(f"`{atom.name}` is a join point, which is not a value: it can only be jumped to", place)

    def _within(self, variables: Sequence[Variable], body: Expression, result: _Continuation) -> Steps[None]:
        self._bind(variables)
        yield self._expression(body, result)
        self._in_scope.difference_update(variables)

    # Bindings.

    def _closures(self, bindings: Sequence[tuple[Variable, s.TopLevelValue]]) -> Steps[None]:
        self._bind([variable for variable, _ in bindings])
        for variable, value in bindings:
            if variable.shape != ((Rep.WORD,) if isinstance(value, bytes) else POINTER):
                shape = spell_shape(variable.shape)
                _fail(
                    f"`{variable.name}` is a closure, so it is ptr, not {shape}: bind that with `eval`", variable.place
                )
            if isinstance(value, s.Construct):
                self._constructed[variable] = value.constructor
            elif isinstance(value, s.Lambda) and value.parameters:
                if not variable.may_be_function:
                    _fail(f"`{variable.name}` is a function, so it is not data", variable.place)
                self._functions[variable] = value, _Continuation(None, f"elsewhere `{variable.name}` gives {{}}")
                if variable.symbol == ENTRY:
                    self._end_of_program = self._functions[variable][1]
        for variable, value in bindings:
            if isinstance(value, s.Construct):
                self._leaf(value, _Continuation())
            elif variable in self._functions:
                function, result = self._functions[variable]
                yield self._within(function.parameters, function.body, result)
            elif isinstance(value, s.Lambda):
                demand = f"the thunk `{variable.name}` must give {{}}: box it in a constructor, or use `eval`"
                yield self._expression(value.body, _Continuation(POINTER, demand, needs_value=True))

    def _expression(self, expression: Expression, result: _Continuation) -> Steps[None]:
        if isinstance(expression, s.Case):
            yield self._case(expression, result)
        elif isinstance(expression, (s.Let, s.Join)):
            variables = [variable for variable, _ in expression.bindings]
            if isinstance(expression, s.Let):
                yield self._closures(expression.bindings)
            else:
                self._bind(variables)
                self._joins |= {variable: (code, result) for variable, code in expression.bindings}
                for _, code in expression.bindings:
                    yield self._within(code.parameters, code.body, result)
            yield self._expression(expression.body, result)
            self._in_scope.difference_update(variables)
        else:
            self._leaf(expression, result)

    # Cases.

    def _case(self, case: s.Case, result: _Continuation) -> Steps[None]:
        binder = case.binder
        name = "what takes its value" if binder.name == "_" else f"`{binder.name}`"
        needs_value = any(isinstance(alternative.pattern, Constructor) for alternative in case.alternatives)
        yield self._expression(case.scrutinee, _Continuation(binder.shape, f"{name} is {{}}", needs_value))
        self._bind([binder])
        seen: set[object] = set()
        for alternative in case.alternatives:
            key = self._pattern(case, alternative)
            if key in seen or None in seen:
                _fail("an alternative before this one matches all that it does", alternative.place or case.place)
            seen.add(key)
            yield self._within(alternative.fields, alternative.body, result)
        self._in_scope.remove(binder)
        if case not in self._partial and (missing := missing_alternatives(case)):
            listed = ", ".join(f"`{name}`" for name in missing[:5]) + (" and others" if len(missing) > 5 else "")
            _fail(f"there is no alternative for {listed}", case.place)

    def _pattern(self, case: s.Case, alternative: s.Alternative) -> object:
        """Check a pattern, and give a key that equals another's only if they match the same values."""
        pattern, fields, place = alternative.pattern, alternative.fields, alternative.place or case.place
        shape = case.binder.shape
        if isinstance(pattern, Constructor):
            wanted, first, scrutinee = POINTER, case.alternatives[0].pattern, case.scrutinee
            if isinstance(first, Constructor) and first.type is not pattern.type:
                _fail(f"`{pattern.name}` and `{first.name}` are of different types", place)
            if isinstance(scrutinee, s.Apply) and not scrutinee.arguments:
                built = self._constructed.get(scrutinee.function, pattern)
                if scrutinee.function in self._functions or built.type is not pattern.type:
                    _fail(f"`{scrutinee.function.name}` is not of the type `{pattern.type.name}`", place)
            self._fields(pattern, fields, place)
        elif isinstance(pattern, Literal):
            wanted = (pattern.rep,)
            if isinstance(pattern.value, (str, bytes)):
                _fail("an address cannot be a pattern", place)
        else:
            wanted = _elements(fields) if fields else shape
        if wanted != shape:
            _fail(f"this pattern is for {spell_shape(wanted)}, but the value is {spell_shape(shape)}", place)
        if isinstance(pattern, Literal):
            return pattern.value % (1 << INTEGER_BITS[pattern.rep]) if pattern.rep in INTEGER_BITS else pattern.value
        return pattern

    def _fields(self, constructor: Constructor, atoms: Sequence[Atom], place: Place | None) -> None:
        if len(atoms) != len(constructor.fields):
            if _elements(atoms) == tuple(rep for shape in constructor.fields for rep in shape):
                return  # as GHC has them: with tuples spread out, and voids left out
            _fail(f"`{constructor.name}` has {counted(len(constructor.fields), 'field')}, not {len(atoms)}", place)
        given = [(atom, shape_of(atom)) for atom in atoms]
        self._agree(f"`{constructor.name}`", given, constructor.fields, place)

    # Leaves.

    def _agree(self, what: str, given: list[tuple[Atom, Shape]], wanted: Sequence[Shape], place: Place | None) -> None:
        for (atom, shape), other in zip(given, wanted, strict=False):
            if shape != other:
                hint = ": box it in a constructor" if other == POINTER and shape else ""
                if hint and isinstance(atom, Literal) and isinstance(atom.value, bytes):
                    hint = ": a literal is only bytes, which `unpack` makes a string of and `put_text` prints"
                whole = spell_shape(shape_of(atom))
                _fail(f"{_shown(atom)} is {whole}, where {what} takes {spell_shape(other)}{hint}", place)

    def _leaf(self, leaf: Leaf, result: _Continuation) -> None:
        for argument in leaf.arguments:
            self._use(argument, leaf.place)
        what = "this"
        if isinstance(leaf, s.Apply):
            if leaf.function in self._joins and leaf.function in self._in_scope:
                self._jump(leaf, result)
                return
            self._use(leaf.function, leaf.place)
            what = _shown(leaf.function)
            if result is self._end_of_program and leaf.function in self._functions:
                self._check_is_called(leaf)
            if leaf.arguments:
                self._call(leaf, result)
            elif self._is_for_ghc and leaf.function.shape == POINTER:
                return  # GHC lets a thunk that is sure to fail stand for a value of any shape
        elif isinstance(leaf, s.Construct):
            self._fields(leaf.constructor, leaf.arguments, leaf.place)
        elif isinstance(leaf, s.Primitive):
            self._primitive(leaf)
            what = f"`{leaf.name}`"
        elif isinstance(leaf, s.ForeignCall):
            self._foreign_call(leaf)
        if (shape := evident_shape(leaf)) is not None:
            is_tuple = isinstance(leaf, s.Values) or (isinstance(leaf, s.Primitive) and leaf.name not in _GIVE_VALUES)
            result.receive(shape, what, leaf.place, is_tuple and shape == POINTER)

    def _check_is_called(self, call: s.Apply) -> None:
        """Refuse a function that `main` ends with, but gives too few arguments. Nothing would ever call it."""
        wanted, given = s.arity_of(self._functions[call.function][0].parameters), len(arity_slots(call.arguments))
        if given < wanted:
            counts = f"takes {counted(wanted, 'argument')} and is given {given}"
            _fail(f"{_shown(call.function)} {counts}, so `{ENTRY}` would end without calling it", call.place)

    def _jump(self, jump: s.Apply, result: _Continuation) -> None:
        (code, home), name = self._joins[jump.function], _shown(jump.function)
        given, wanted = arity_slots(jump.arguments), [shape for _, shape in arity_slots(code.parameters)]
        if home is not result:
            _fail(f"{name} is a join point, so it can be called only in tail position, outside any closure", jump.place)
        if len(given) != len(wanted):
            _fail(f"the join point {name} takes {counted(len(wanted), 'argument')}, not {len(given)}", jump.place)
        self._agree(name, given, wanted, jump.place)

    def _call(self, call: s.Apply, result: _Continuation) -> None:
        function, name, given = call.function, _shown(call.function), arity_slots(call.arguments)
        if function.shape != POINTER or not function.may_be_function or function in self._constructed:
            kind = "data" if function.shape == POINTER else spell_shape(function.shape)
            _fail(f"{name} is {kind}, and so cannot be called", call.place)
        if function not in self._functions:
            return
        code, returned = self._functions[function]
        wanted = [shape for _, shape in arity_slots(code.parameters)]
        self._agree(name, given, wanted, call.place)
        counts = f"{name} takes {counted(len(wanted), 'argument')} and is given {len(given)}"
        if len(given) < len(wanted):
            result.receive(POINTER, f"{counts}, so this", call.place)
        elif len(given) > len(wanted):
            applied = _Continuation(POINTER, f"it must give a function: {counts}", needs_value=True)
            returned.callers.append((applied, function, call.place))
        else:
            returned.callers.append((result, function, call.place))

    def _primitive(self, primitive: s.Primitive) -> None:
        name, place = primitive.name, primitive.place
        if name not in PRIMOPS:
            _fail(f"there is no primop `{name}`{suggestion(name, PRIMOPS)}", place)
        given, wanted = [slot for slot in arity_slots(primitive.arguments) if slot[1]], PRIMOPS[name].arguments
        if name not in _TAKE_ANYTHING:
            if len(given) != len(wanted):
                _fail(
                    f"`{name}` takes {counted(len(wanted), 'argument')}, {spell_shape(wanted)}, not {len(given)}", place
                )
            self._agree(f"`{name}`", given, [(rep,) for rep in wanted], place)
        if name != "tagToEnum#" and primitive.type is not None:
            _fail("only `tagToEnum#` takes `[type T]`", place)
        if name == "tagToEnum#" and (primitive.type is None or any(c.fields for c in primitive.type.constructors)):
            _fail("`tagToEnum#` needs `[type T]`, where no constructor of T has fields", place)

    def _foreign_call(self, call: s.ForeignCall) -> None:
        self._use(call.target, call.place)
        if shape_of(call.target) != (Rep.WORD,):
            _fail(f"{_shown(call.target)} is not the address of a C function", call.place)
        if len(call.result) > 1:
            _fail("a C function gives at most one value", call.place)
        for position, argument in enumerate(call.arguments):
            shape = shape_of(argument)
            if len(shape) > 1:
                _fail(f"{_shown(argument)} is a tuple, which C cannot take", call.place)
            if position in call.offsets and (shape != (Rep.UNLIFTED,) or call.offsets[position] not in range(1 << 31)):
                _fail("an offset is added to a ref, and is under 2 GiB", call.place)
