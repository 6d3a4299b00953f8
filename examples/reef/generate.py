"""Turn Reef's checked tree into terms."""

import operator

from lowtide import stg

from .check import INT, known
from .syntax import Node

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    "^": operator.add,
}


def lowtide_type(t) -> type:
    """An int is held bare, in a register or a field. Anything else is a pointer."""
    return int if known(t) == INT else object


def term(node: Node, scope: dict, module: stg.Module):
    """A pattern looks like the term that would build its value, and its binders add to the scope."""
    inner = dict(scope)
    match node.kind, node.parts:
        case "constant", [value]:
            return value
        case "binder", [name]:
            scope[name] = stg.Var(name, lowtide_type(node.type))
            return scope[name]
        case "name" | "constructor", [name]:
            return scope[name]
        case "let", [name, value, body]:
            x = term(name, inner, module)
            if value.kind == "fun":
                return stg.letrec({x: term(value, inner, module)}, term(body, inner, module))
            return stg.let(x, term(value, scope, module), term(body, inner, module))
        case "type", [head, constructors, body]:
            fields = {each.type[0]: list(map(lowtide_type, each.type[1:])) for each in constructors}
            data = module.data(head.type[0], **fields)
            return term(body, scope | {name: data[name] for name in fields}, module)
        case "fun", [parameters, body]:
            return stg.lambda_([term(name, inner, module) for name in parameters], term(body, inner, module))
        case "match", [subject, cases]:
            cases = [(term(left, inner := dict(scope), module), term(right, inner, module)) for left, right in cases]
            return stg.match(term(subject, scope, module), *cases)
    return build(node.kind, [term(part, scope, module) for part in node.parts])


def build(kind: str, parts: list):
    if kind in OPERATORS:  # `strict` also makes a term of a constant, so that Python does not do the arithmetic
        return OPERATORS[kind](*(stg.strict(part).as_(str if kind == "^" else int) for part in parts))
    if kind in ("list", "tuple"):
        return parts if kind == "list" else tuple(parts)
    return {"call": operator.call, "::": stg.cons, "if": stg.if_, ";": stg.do}[kind](*parts)


def generate(program: Node) -> stg.Module:
    module, n = stg.Module(), stg.Var("n", int)
    scope = {"print": stg.prelude.put_line, "show": stg.lambda_([n], n.to(str))}
    module.define(module.declare("main", None), [], term(program, scope, module))
    return module
