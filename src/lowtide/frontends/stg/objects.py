"""Make the closures of a `let`, and constructors, on the heap."""

from itertools import count

from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import POINTER, WORD, Local, offset
from lowtide.frontends.cmm.stubs import Stubs
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.closures import Closure, standard_thunk
from lowtide.frontends.stg.environment import (
    Element,
    Environment,
    TopLevel,
    constructor_form,
    fit,
    function_form,
    static_closure,
    unknown,
)
from lowtide.frontends.stg.heap import Heap
from lowtide.frontends.stg.layout import Layout, field_reps
from lowtide.frontends.stg.sharing import abstract_string
from lowtide.frontends.stg.syntax import Construct, Constructor, Lambda, Rep, Variable


class BindingGroup:
    """A top-level binding, with the closures that its code makes."""

    __slots__ = ("closures", "free", "numbers", "stubs", "symbol", "top_level")

    def __init__(
        self,
        top_level: TopLevel,
        stubs: Stubs,
        symbol: str,
        free: dict[Lambda, list[Variable]],
        closures: list[Closure],
    ) -> None:
        self.top_level = top_level
        self.stubs = stubs
        self.symbol = symbol
        self.free = free
        self.closures = closures
        self.numbers: count[int] = count()

    def new_info(self) -> str:
        return f"{self.symbol}${next(self.numbers)}_info"


class _Object:
    __slots__ = ("fields", "info", "layout", "pointer")

    def __init__(self, pointer: Element, info: str, layout: Layout, fields: list[Element]) -> None:
        self.pointer = pointer
        self.info = info
        self.layout = layout
        self.fields = fields


class ObjectMaker:
    def __init__(self, b: Builder, heap: Heap, environment: Environment, group: BindingGroup) -> None:
        self._b = b
        self._heap = heap
        self._environment = environment
        self._group = group
        self.has_made_thunks = False

    def let(self, bindings: list[tuple[Variable, Lambda | Construct]]) -> None:
        """Allocate a `let`'s closures. All are named before any is made, so that they may refer to each other."""
        pointers = [self._pointer_to(made, variable) for variable, made in bindings]
        for (variable, _), pointer in zip(bindings, pointers, strict=True):
            self._environment.bind(variable, [pointer])
        self._make(
            [
                self._closure(variable, made, pointer) if isinstance(made, Lambda) else self._record(made, pointer)
                for (variable, made), pointer in zip(bindings, pointers, strict=True)
                if not pointer.is_stable
            ]
        )

    def construct(self, made: Construct) -> Element:
        pointer = self._constructor_pointer(made.constructor, "")
        if not pointer.is_stable:
            self._make([self._record(made, pointer)])
        return pointer

    def _constructor_pointer(self, constructor: Constructor, name: str) -> Element:
        form = constructor_form(constructor)
        if not constructor.fields:
            return static_closure(constructor.symbol, form)
        return Element(Rep.LIFTED, self._b.procedure.new_local(POINTER, name), form)

    def _pointer_to(self, made: Lambda | Construct, variable: Variable) -> Element:
        if isinstance(made, Construct):
            return self._constructor_pointer(made.constructor, variable.name)
        arity = s.arity_of(made.parameters)
        form = function_form(arity, self._group.new_info()) if arity else unknown(variable)
        return Element(Rep.LIFTED, self._b.procedure.new_local(POINTER, variable.name), form)

    def _record(self, made: Construct, pointer: Element) -> _Object:
        reps = field_reps(made.constructor)
        fields = fit(self._b, self._environment.find_all(made.arguments), reps)
        return _Object(pointer, f"{made.constructor.symbol}_con_info", Layout(reps), fields)

    def _closure(self, variable: Variable, code: Lambda, pointer: Element) -> _Object:
        self.has_made_thunks |= not code.parameters
        if standard := standard_thunk(code, self._environment):
            info, payload = standard
            return _Object(pointer, info, Layout([element.rep for element in payload], is_thunk=True), payload)
        captured = {free: self._environment.find(free) for free in self._group.free[code] if free is not variable}
        if abstracted := abstract_string(code):
            code, name, string = abstracted
            held = self._b.procedure.new_local(WORD)
            self._b.assign(held, self._environment.find(string)[0].location)
            captured[name] = [Element(Rep.WORD, held)]
        closure = Closure(variable, code, pointer.form.entry or self._group.new_info(), pointer.form)
        closure.captured = captured
        self._group.closures.append(closure)
        return _Object(pointer, closure.info, closure.layout(), closure.payload())

    def _make(self, objects: list[_Object]) -> None:
        if not objects:
            return
        address = self._heap.allocate(sum(made.layout.size for made in objects))
        addresses = []
        for made in objects:
            assert isinstance(made.pointer.location, Local)
            self._b.assign(made.pointer.location, offset(address, made.pointer.form.tag))
            addresses.append(address)
            address = offset(address, made.layout.size)
        for made, address in zip(objects, addresses, strict=True):
            self._heap.fill(address, made.info, made.layout, made.fields)
