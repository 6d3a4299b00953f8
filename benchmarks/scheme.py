"""Time a language's compiler that is written on `lowtide.cmm`: building a module, loading it, and running it.

The language is a small Scheme, translated in the plainest way, so the module has many small functions that are
full of type tests and allocations. The program is about 120 functions, and the module holds several copies of it.
Each figure is the least of its rounds, in CPU time.
"""

import argparse
import re
import time
from itertools import count
from pathlib import Path

import lowtide
from lowtide import Signature, cmm, i64
from lowtide.cmm import Array, Object, Record

SOURCE = Path(__file__).with_suffix(".scm")
ANSWER = 538080
RUNS = 500

Number = Record("Number", value=i64)
Pair = Record("Pair", car=Object, cdr=Object)
Marker = Record("Marker")
Closure = Record("Closure", code=lowtide.ptr, arity=i64, captured=Array[Object])

ARITHMETIC = {
    "+": lambda b, x, y: x + y,
    "-": lambda b, x, y: x - y,
    "*": lambda b, x, y: x * y,
    "quotient": lambda b, x, y: b.quotient(x, y),
    "remainder": lambda b, x, y: b.remainder(x, y),
}
COMPARISONS = {"=": lambda x, y: x == y, "<": lambda x, y: x < y}


def parse(text: str) -> list:
    stack: list[list] = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(";.*", "", text)):
        if token == "(":
            stack.append([])
        else:
            item = stack.pop() if token == ")" else int(token) if token.isdigit() else token
            stack[-1].append(item)
    return stack[0]


def names_in(expression) -> list[str]:
    if isinstance(expression, list):
        return [name for part in expression for name in names_in(part)]
    return [expression] if isinstance(expression, str) else []


def code_type(arity: int) -> Signature:
    return Signature(Object, [Closure, *[Object] * arity], convention="tail")


class Compiler:
    """Every function takes its closure and then its arguments. False is None."""

    def __init__(self, definitions: list, copies: int = 1) -> None:
        self.module = module = cmm.Module("scheme")
        self.numbers = count()
        self.constants = {name: module.variable(name, Object) for name in ("#t", "nil")}
        mains = []
        for _ in range(copies):
            self.functions = {name: self.declare(name, len(formals)) for _, (name, *formals), _ in definitions}
            for _, (name, *formals), body in definitions:
                self.define(self.functions[name], formals, [], body)
            mains.append(self.functions["main"])
        with module.define(module.declare("run", i64)) as b:
            for constant in self.constants.values():
                constant.set(b.new(Marker))
            b.ret(sum(main(None).to(Number).value for main in mains))

    def declare(self, name: str, arity: int):
        return self.module.declare(f"{name}.{next(self.numbers)}", Object, code_type(arity).parameters, export=False)

    def define(self, function, parameters: list[str], captured: list[str], body) -> None:
        with self.module.define(function) as b:
            closure, *arguments = b.parameters
            scope = {name: closure.captured[at] for at, name in enumerate(captured)}
            self.tail(b, body, scope | dict(zip(parameters, arguments, strict=True)))

    def tail(self, b, expression, scope: dict, result=None) -> None:
        """Return an expression's value, or else put it in `result`."""
        match expression:
            case ["if", test, if_true, if_false]:
                with b.if_(self.value(b, test, scope).to(lowtide.boolean)):
                    self.tail(b, if_true, scope, result)
                with b.else_():
                    self.tail(b, if_false, scope, result)
            case ["cond", [test, then], *rest]:
                self.tail(b, ["if", test, then, ["cond", *rest]] if rest else then, scope, result)
            case ["let", bindings, body]:
                self.tail(b, body, scope | {name: self.value(b, x, scope) for name, x in bindings}, result)
            case [head, *arguments] if result is None and not self.is_built_in(head):
                b.tail_call(*self.application(b, head, arguments, scope))
            case _:
                (b.ret if result is None else result.set)(self.value(b, expression, scope))

    def is_built_in(self, head) -> bool:
        return head in ("lambda", "cons", "car", "cdr", "null?", "number?", *ARITHMETIC, *COMPARISONS)

    def value(self, b, expression, scope: dict):
        match expression:
            case int():
                return b.new(Number, value=expression).to(Object)
            case "#f":
                return b.const(None, Object)
            case str() if expression in scope:
                return scope[expression]
            case str() if expression in self.constants:
                return self.constants[expression].get()
            case str():
                return self.closure(b, self.functions[expression], [])
            case ["if" | "cond" | "let", *_]:
                result = b.var(Object)
                self.tail(b, expression, scope, result)
                return result.get()
            case ["lambda", parameters, body]:
                captured = [name for name in dict.fromkeys(names_in(body)) if name in scope]
                function = self.declare("lambda", len(parameters))
                self.define(function, parameters, captured, body)
                return self.closure(b, function, [scope[name] for name in captured])
            case [head, *arguments] if self.is_built_in(head):
                return self.primitive(b, head, [self.value(b, x, scope) for x in arguments])
            case [head, *arguments]:
                callee, *values = self.application(b, head, arguments, scope)
                return callee(*values)

    def primitive(self, b, name: str, values: list):
        if name == "cons":
            return b.new(Pair, car=values[0], cdr=values[1]).to(Object)
        if name in ("car", "cdr"):
            return values[0].to(Pair)[name]
        if name in ARITHMETIC:
            return b.new(Number, value=ARITHMETIC[name](b, *(x.to(Number).value for x in values))).to(Object)
        if name in COMPARISONS:
            truth = COMPARISONS[name](*(x.to(Number).value for x in values))
        else:
            truth = values[0] == self.constants["nil"] if name == "null?" else b.is_(values[0], Number)
        return b.select(truth, self.constants["#t"], None)

    def closure(self, b, function, captured: list):
        arity = len(function.type.parameters) - 1
        return b.new(Closure, code=function, arity=arity, captured=captured or None).to(Object)

    def application(self, b, head, arguments: list, scope: dict) -> list:
        """A callee, and then what it is passed."""
        values = [self.value(b, x, scope) for x in arguments]
        if isinstance(head, str) and head not in scope:
            return [self.functions[head], None, *values]
        closure = self.value(b, head, scope).to(Closure)
        with b.if_(closure.arity != len(values)):
            b.throw(len(values))
        return [closure.code.to(code_type(len(values))), closure, *values]


def measure(level: int, copies: int) -> tuple[float, float, float]:
    start = time.process_time()
    module = Compiler(parse(SOURCE.read_text()), copies).module
    built = time.process_time()
    library = lowtide.jit(module, level=level)
    loaded = time.process_time()
    assert all(library.run() == copies * ANSWER for _ in range(RUNS))
    return built - start, loaded - built, time.process_time() - loaded


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scheme", description=__doc__)
    parser.add_argument("-O", dest="level", type=int, choices=[0, 1, 2], default=2)
    parser.add_argument("--copies", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [measure(options.level, options.copies) for _ in range(options.rounds)]
    building, compiling, running = map(min, zip(*rounds, strict=True))
    print(f"build {building:.2f} s, compile and load {compiling:.2f} s, run {running:.2f} s")


if __name__ == "__main__":
    main()
