"""Compile Scheme's core forms into one module of `lowtide.cmm`, which grows with each batch of them."""

from itertools import count
from typing import NamedTuple

import lowtide
from lowtide import Value, cmm
from lowtide.cmm import Object

from .primitives import PRIMITIVES, Box, Closure, Nil, Number, Pair, Symbol, Truth, code_type, outcome
from .syntax import names_in


class Binding(NamedTuple):
    value: Value  # a Box, if the variable is assigned to
    is_boxed: bool = False
    code: Value | None = None  # if the value is a closure of a known function


class Compiler:
    def __init__(self) -> None:
        self.module = module = cmm.Module("scheme")
        self.numbers = count()
        self.symbols: dict[str, Value] = {}
        self.globals: dict[str, Binding] = {}
        self.file, self.assigned = "", set()

        @module.function(export=False)
        def call_thunk(b, thunk: Object) -> Object:
            b.tail_call(*self.application(b, Binding(thunk), []))

        self.primitives = PRIMITIVES | {"%prompt": lambda b, thunk: outcome(b, b.prompt(call_thunk, thunk))}

    def compile(self, forms: list, file: str, is_sealed: bool) -> Value:
        """Make a function that runs some forms. If they are sealed, nothing later can replace their procedures."""
        self.file, self.assigned = file, set(names_in(forms, "set!"))
        defined = [form[1] for form in forms if form[0] == "define"]
        for form in [form for form in forms if form[0] == "define"]:
            name, value = form[1:]
            if is_sealed and value[0] == "lambda" and name not in self.assigned and defined.count(name) == 1:
                self.globals[name] = self.static_closure(self.declare(name, len(value[2])))
            elif name not in self.globals or not self.globals[name].is_boxed:
                self.globals[name] = Binding(self.module.static({}, Box), is_boxed=True)
        run = self.module.declare(f"run.{next(self.numbers)}", Object)
        with self.module.define(run) as b:
            values = [self.value(b, form, {}) for form in forms]
            b.ret(values[-1] if values else None)
        return run

    def declare(self, name: str, arity: int) -> Value:
        return self.module.declare(f"{name}.{next(self.numbers)}", Object, code_type(arity).parameters, export=False)

    def static_closure(self, code: Value) -> Binding:
        return Binding(self.module.static({"code": code, "arity": len(code.type.parameters) - 1}, Closure), code=code)

    def constant(self, datum) -> Value:
        static = self.module.static
        if isinstance(datum, list):
            rest = static({}, Nil)
            for item in reversed(datum):
                rest = static((self.constant(item), rest), Pair)
            return rest.to(Object)
        if isinstance(datum, str):
            if datum not in self.symbols:
                self.symbols[datum] = static((datum,), Symbol)
            return self.symbols[datum].to(Object)
        if isinstance(datum, bool):
            return static({} if datum else None, Truth).to(Object)
        return (static((datum,), Number) if isinstance(datum, int) else static(datum, cmm.String)).to(Object)

    def find(self, name: str, scope: dict) -> Binding:
        """A global that has no definition yet may be given one later, and is false until then."""
        if name not in scope and name not in self.globals:
            if name in self.primitives:
                parameters = [f"x{n}" for n in range(self.primitives[name].__code__.co_argcount - 1)]
                body = "call", 1, ("name", name), [("name", each) for each in parameters]
                return self.static_closure(self.define(self.declare(name, len(parameters)), None, parameters, body, {}))
            self.globals[name] = Binding(self.module.static({}, Box), is_boxed=True)
        return scope.get(name) or self.globals[name]

    def bind(self, b, name: str, value: Value) -> Binding:
        return Binding(b.new(Box, value=value), is_boxed=True) if name in self.assigned else Binding(value)

    def define(self, code: Value, own_name: str | None, parameters: list, body, captured: dict) -> Value:
        with self.module.define(code) as b:
            closure, *arguments = b.parameters
            scope = {name: x._replace(value=closure.captured[at]) for at, (name, x) in enumerate(captured.items())}
            scope[own_name] = Binding(closure, code=code)
            self.tail(b, body, scope | {x: self.bind(b, x, y) for x, y in zip(parameters, arguments, strict=True)})
        return code

    def closure(self, b, form: tuple, scope: dict) -> Binding:
        _, own_name, parameters, body = form
        used = [name for name in names_in(body, "name", "set!") if name not in (own_name, *parameters)]
        captured = {name: scope[name] for name in used if name in scope}
        code = self.define(self.declare(own_name or "lambda", len(parameters)), own_name, parameters, body, captured)
        if not captured:
            return self.static_closure(code)
        held = [binding.value for binding in captured.values()]
        return Binding(b.new(Closure, code=code, arity=len(parameters), captured=held), code=code)

    def tail(self, b, form: tuple, scope: dict, result=None) -> None:
        """Return a form's value, or else put it in `result`."""
        match form:
            case "if", test, yes, no:
                with b.if_(self.value(b, test, scope).to(lowtide.boolean)):
                    self.tail(b, yes, scope, result)
                with b.else_():
                    self.tail(b, no, scope, result)
            case "let", bindings, body:
                inner = {name: self.bind(b, name, self.value(b, value, scope)) for name, value in bindings}
                self.tail(b, body, scope | inner, result)
            case "begin", [*first, last]:
                for each in first:
                    self.value(b, each, scope)
                self.tail(b, last, scope, result)
            case "call", _, callee, _ if result is None and not self.is_primitive(callee, scope):
                b.tail_call(*self.call(b, form, scope))
            case _:
                (b.ret if result is None else result.set)(self.value(b, form, scope))

    def value(self, b, form: tuple, scope: dict) -> Value:
        match form:
            case "quote", datum:
                return self.constant(datum)
            case "name", name:
                binding = self.find(name, scope)
                return binding.value.to(Box).value if binding.is_boxed else binding.value.to(Object)
            case "define", name, ("lambda", *code) if self.globals[name].code is not None:
                self.define(self.globals[name].code, *code, {})
            case "define" | "set!", name, value:
                self.find(name, scope).value.to(Object).to(Box).value = self.value(b, value, scope)
            case "lambda", *_:
                return self.closure(b, form, scope).value.to(Object)
            case "call", line, callee, arguments if self.is_primitive(callee, scope):
                primitive, values = self.primitives[callee[1]], [self.value(b, each, scope) for each in arguments]
                b.at(self.file, line)
                if len(values) != primitive.__code__.co_argcount - 1:
                    b.throw(f"{callee[1]} is given the wrong number of arguments")
                else:
                    return b.const(primitive(b, *values), Object)
            case "call", *_:
                code, *values = self.call(b, form, scope)
                return code(*values)
            case _:
                result = b.var(Object)
                self.tail(b, form, scope, result)
                return result.get()
        return self.constant(False)

    def is_primitive(self, callee: tuple, scope: dict) -> bool:
        return callee[0] == "name" and callee[1] in self.primitives and callee[1] not in scope | self.globals

    def call(self, b, form: tuple, scope: dict) -> list:
        _, line, callee, arguments = form
        if callee[0] == "lambda":
            binding = self.closure(b, callee, scope)
        elif callee[0] != "name" or (binding := self.find(callee[1], scope)).is_boxed:
            binding = Binding(self.value(b, callee, scope))
        values = [self.value(b, each, scope) for each in arguments]
        b.at(self.file, line)
        return self.application(b, binding, values)

    def application(self, b, callee: Binding, values: list) -> list:
        """The code to call, and then what it is passed."""
        closure, wanted = callee.value.to(Closure), code_type(len(values))
        if callee.code is not None and callee.code.type == wanted:
            return [callee.code, closure, *values]
        with b.if_(b.unlikely(closure.arity != len(values))):
            b.throw("a procedure is given the wrong number of arguments")
        return [closure.code.to(wanted), closure, *values]
