"""Shore's code generator: a tree in, a Lowtide module out."""

import operator
from collections import ChainMap

from lowtide import Builder, Module, Value, i32, i64, ptr

from .syntax import Node, Parser, ShoreError

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


def generate(text: str, file: str) -> Module:
    module, program = Module(file), Parser(text).program()
    functions = {}
    for node in program:  # declare them all first, so that any may call any other
        name, parameters, _ = node.parts
        if name in functions:
            raise ShoreError(node.line, f"'{name}' is defined twice")
        functions[name] = module.declare(f"shore_{name}", i64, [i64] * len(parameters), convention="tail")
    for node in program:
        name, parameters, body = node.parts
        with module.define(functions[name]) as b:
            b.at(file, node.line)
            variables = ChainMap(dict(zip(parameters, map(b.var, b.parameters), strict=True)))
            Generator(module, b, functions, variables).block(body)
            b.ret(0)
    if "main" in functions and not functions["main"].type.parameters:
        add_entry_point(module, functions["main"])
    return module


def add_entry_point(module: Module, start: Value) -> None:
    @module.function
    def main(b) -> i32:
        with b.try_():
            b.ret(start().to(i32))
        with b.catch() as line:
            module.declare("dprintf", i32, [i32, ptr, ...])(2, "%s:%lld: division by zero\n", module.name, line)
            b.ret(1)


class Generator:
    def __init__(self, module: Module, b: Builder, functions: dict[str, Value], variables: ChainMap) -> None:
        self.module, self.b, self.functions, self.variables = module, b, functions, variables

    def block(self, statements: list[Node]) -> None:
        self.variables = self.variables.new_child()
        for statement in statements:
            self.statement(statement)
        self.variables = self.variables.parents

    def statement(self, node: Node) -> None:
        b = self.b
        b.at(self.module.name, node.line)
        match node.kind, node.parts:
            case "let", (name, value):
                self.variables[name] = b.var(self.expression(value))
            case "=", (name, value):
                self.variable(node, name).set(self.expression(value))
            case "if", (condition, then, otherwise):
                with b.if_(self.truth(condition)):
                    self.block(then)
                with b.else_():
                    self.block(otherwise)
            case "while", (condition, body):
                with b.while_(lambda: self.truth(condition)):
                    self.block(body)
            case "print", (value,):
                self.module.declare("printf", i32, [ptr, ...])("%ld\n", self.expression(value))
            case "return", (Node(kind="call") as call,):
                b.tail_call(self.callee(call), *map(self.expression, call.parts[1]))
            case "return", (value,):
                b.ret(self.expression(value))
            case "do", (value,):
                self.expression(value)

    def expression(self, node: Node) -> Value:
        b = self.b
        match node.kind, node.parts:
            case "number", (number,):
                return b.const(number, i64)
            case "name", (name,):
                return self.variable(node, name).get()
            case "call", (_, arguments):
                return self.callee(node)(*map(self.expression, arguments))
            case "and", (left, right):
                return b.all(self.truth(left), lambda: self.truth(right)).to(i64)
            case "or", (left, right):
                return b.any(self.truth(left), lambda: self.truth(right)).to(i64)
            case "/" | "%", (left, right):
                return self.divide(node, self.expression(left), self.expression(right))
        return OPERATORS[node.kind](*map(self.expression, node.parts)).to(i64)

    def truth(self, node: Node) -> Value:
        return self.expression(node) != 0

    def divide(self, node: Node, x: Value, y: Value) -> Value:
        b = self.b
        result = b.var(i64)
        with b.if_(y == 0):
            b.throw(node.line)
        with b.if_(y == -1):  # the machine may trap on the least integer divided by this
            result.set(-x if node.kind == "/" else 0)
        with b.else_():
            result.set(OPERATORS[node.kind](x, y))
        return result.get()

    def variable(self, node: Node, name: str) -> Value:
        if name not in self.variables:
            raise ShoreError(node.line, f"there is no variable '{name}'")
        return self.variables[name]

    def callee(self, call: Node) -> Value:
        name, arguments = call.parts
        if name not in self.functions or len(self.functions[name].type.parameters) != len(arguments):
            raise ShoreError(call.line, f"there is no function '{name}' of {len(arguments)} parameters")
        return self.functions[name]
