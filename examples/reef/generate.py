"""Turn Reef's checked tree into terms."""

import operator

from lowtide import stg

from .check import INT, known
from .syntax import Node, ReefError

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


def lowtide_type(t) -> type:
    """An int is held bare, in a register or a field. Anything else is a pointer."""
    return int if known(t) == INT else object


def variable(name: Node, scope: dict) -> stg.Var:
    scope[name.parts[0]] = stg.Var(name.parts[0], lowtide_type(name.type))
    return scope[name.parts[0]]


def pattern(node: Node, scope: dict):
    """A pattern looks like the term that would build its value. Its variables are added to the scope."""
    if node.kind == "name":
        return variable(node, scope)
    if node.kind in ("constant", "constructor"):
        return term(node, scope)
    if node.kind not in ("call", "::", "list", "tuple"):
        raise ReefError(node.line, "this is not a pattern")
    return build(node.kind, [pattern(part, scope) for part in node.parts])


def build(kind: str, parts: list):
    match kind:
        case "call":
            return parts[0](*parts[1:])
        case "list" | "tuple":
            return parts if kind == "list" else tuple(parts)
    return {"::": stg.cons, "if": stg.if_, ";": stg.do}[kind](*parts)


def bind(name: Node, value: Node, scope: dict):
    """Gives the scope after a `let`, and a function that puts the `let` round a term."""
    inner = dict(scope)
    x = variable(name, inner)
    if value.kind == "fun":
        return inner, lambda body: stg.letrec({x: term(value, inner)}, body)
    return inner, lambda body: stg.let(x, term(value, scope), body)


def term(node: Node, scope: dict):
    match node.kind, node.parts:
        case "constant", [value]:
            return value
        case "name" | "constructor", [name]:
            return scope[name]
        case "let", [name, value, body]:
            inner, around = bind(name, value, scope)
            return around(term(body, inner))
        case "fun", [parameters, body]:
            inner = dict(scope)
            return stg.lambda_([variable(name, inner) for name in parameters], term(body, inner))
        case "match", [subject, cases]:
            cases = [(pattern(left, inner := dict(scope)), term(right, inner)) for left, right in cases]
            return stg.match(term(subject, scope), *cases)
        case symbol, [left, right] if symbol in OPERATORS or symbol == "^":
            # `strict` also makes a term of a constant, so that Python does not do the arithmetic.
            x, y = (stg.strict(term(side, scope)).as_(str if symbol == "^" else int) for side in (left, right))
            return OPERATORS.get(symbol, operator.add)(x, y)
    return build(node.kind, [term(part, scope) for part in node.parts])


def generate(declarations: list[Node]) -> stg.Module:
    module, n, wrappers = stg.Module(), stg.Var("n", int), []
    scope = {"print": stg.prelude.put_line, "show": stg.lambda_([n], n.to(str))}
    for node in declarations:
        if node.kind == "let":
            scope, around = bind(*node.parts, scope)
            wrappers.append(around)
        else:
            fields = {name: list(map(lowtide_type, types)) for name, types in (each.type for each in node.parts[1])}
            data = module.data(node.type[0], **fields)
            scope = scope | {name: data[name] for name in fields}
    body = None
    for around in reversed(wrappers):
        body = around(body)
    module.define(module.declare("main", None), [], body)
    return module
