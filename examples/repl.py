"""A calculator that compiles each line to machine code, and lets a function be defined again under its callers.

$ python examples/repl.py
> def area(r) = 3 * r * r
> def ring(a, b) = area(a) - area(b)
> ring(2, 1)
9.0
> def area(r) = 3.14 * r * r
> ring(2, 1)
9.42
> def fib(n) = n if n < 2 else fib(n - 1) + fib(n - 2)
> fib(30)
832040.0
"""

import ast
import operator
import re
import sys

import lowtide
from lowtide import f64

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
    ast.Eq: operator.eq,
}


def build(name: str, parameters: list[str], formula: str) -> lowtide.Module:
    """Make a module of one function. What it calls is only declared, so the session or the C library supplies that."""
    module = lowtide.Module()

    def value(node: ast.expr) -> lowtide.Value:
        match node:
            case ast.Constant(int() | float() as number):
                return b.const(number, f64)
            case ast.Name(word) if word in parameters:
                return b.parameters[parameters.index(word)]
            case ast.UnaryOp(ast.USub(), x):
                return -value(x)
            case ast.BinOp(x, sign, y) | ast.Compare(x, [sign], [y]) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value(x), value(y)).to(f64)
            case ast.Call(ast.Name(callee), arguments, []):
                return module.declare(callee, f64, [f64] * len(arguments))(*map(value, arguments))
            case ast.IfExp(condition, if_true, if_false):
                result = b.var(f64)
                with b.if_(value(condition) != 0):
                    result.set(value(if_true))
                with b.else_():
                    result.set(value(if_false))
                return result.get()
        raise SyntaxError(f"`{ast.unparse(node)}` means nothing here")

    with module.define(module.declare(name, f64, [f64] * len(parameters))) as b:
        b.ret(value(ast.parse(formula.strip(), mode="eval").body))
    return module


def run(session: lowtide.Session, line: str) -> float | None:
    """Carry out a definition, or give the value of a formula."""
    if definition := re.fullmatch(r"\s*def (\w+)\(([\w, ]*)\) *=(.*)", line):
        name, parameters, formula = definition.groups()
        session.add(build(name, re.findall(r"\w+", parameters), formula))
        return None
    return session.add(build("the line", [], line))["the line"]()


def main() -> None:
    session = lowtide.Session()
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
            if line.strip() and (answer := run(session, line)) is not None:
                print(answer)
        except (lowtide.Error, SyntaxError) as error:
            print(getattr(error, "cause", error))
        except KeyboardInterrupt:
            print()
        except EOFError:
            return


if __name__ == "__main__":
    main()
