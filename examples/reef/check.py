"""Infer Reef's types, after Hindley and Milner. Lowtide takes them on trust, so this is what makes Reef safe.

A type is an Unknown, or a tuple of a name and other types.
"""

from .syntax import COMPARISONS, Node, ReefError

INT, BOOL, STRING, UNIT = ("Int",), ("Bool",), ("String",), ("Unit",)
CONSTANTS = {int: INT, bool: BOOL, str: STRING, type(None): UNIT}


class Unknown:
    found = None


def known(t):
    """With all that has been found put in."""
    if isinstance(t, Unknown):
        return t if t.found is None else known(t.found)
    return (t[0], *map(known, t[1:]))


def unknowns(t) -> set[Unknown]:
    return {t} if isinstance(t := known(t), Unknown) else set().union(*map(unknowns, t[1:]))


def function(first, *rest):
    return ("Function", first, function(*rest)) if rest else first


def show(t) -> str:
    return "?" if isinstance(t := known(t), Unknown) else f"({t[0]} {' '.join(map(show, t[1:]))})" if t[1:] else t[0]


def unify(wanted, given, line: int):
    a, b = sorted([known(wanted), known(given)], key=lambda t: not isinstance(t, Unknown))
    if isinstance(a, Unknown) and a not in unknowns(b):
        a.found = b
    elif isinstance(a, tuple) and (a[0], len(a)) == (b[0], len(b)):
        for pair in zip(known(wanted)[1:], known(given)[1:], strict=True):
            unify(*pair, line)
    elif a is not b:
        raise ReefError(line, f"expected {show(wanted)}, not {show(given)}")
    return wanted


def instance(t, generic: dict):
    return generic.get(t, t) if isinstance(t := known(t), Unknown) else (t[0], *(instance(x, generic) for x in t[1:]))


def written(node: Node, parameters: dict):
    """The type that some syntax names."""
    head, *arguments = node.parts if node.kind == "call" else [node]
    if head.kind in ("tuple", "=>"):
        return ("Tuple" if head.kind == "tuple" else "Function", *(written(x, parameters) for x in head.parts))
    if head.kind == "constructor":
        return (head.parts[0], *(written(x, parameters) for x in arguments))
    if head.kind != "name" or head.parts[0] not in parameters:
        raise ReefError(node.line, "this is not a type")
    return parameters[head.parts[0]]


def infer(node: Node, scope: dict):
    """The scope has each name's type, and the unknowns in it that each use may choose afresh. A binder adds to it."""
    line, result, inner = node.line, Unknown(), dict(scope)
    match node.kind, node.parts:
        case "constant", [value]:
            result = CONSTANTS[type(value)]
        case "binder", [name]:
            scope[name] = result, set()
        case "name" | "constructor", [name]:
            if name not in scope:
                raise ReefError(line, f"there is no '{name}'")
            result = instance(scope[name][0], {x: Unknown() for x in scope[name][1]})
        case "let", [name, value, body]:
            t = unify(infer(name, inner), infer(value, inner if value.kind == "fun" else scope), line)
            inner[name.parts[0]] = t, unknowns(t).difference(*(unknowns(u) - free for u, free in scope.values()))
            result = infer(body, inner)
        case "type", [head, constructors, body]:
            parameters = {x.parts[0]: Unknown() for x in head.parts[1:]}
            head.type = written(head, parameters)
            for constructor in constructors:
                name, *fields = constructor.type = written(constructor, parameters)
                inner[name] = function(*fields, head.type), set(parameters.values())
            result = infer(body, inner)
        case "fun", [parameters, body]:
            result = function(*(infer(x, inner) for x in parameters), infer(body, inner))
        case "match", [subject, cases]:
            t = infer(subject, scope)
            for pattern, body in cases:
                unify(t, infer(pattern, inner := dict(scope)), pattern.line)
                unify(result, infer(body, inner), body.line)
        case kind, parts:
            types, a = [infer(part, scope) for part in parts], Unknown()
            *wanted, result = {
                "call": [function(*types[1:], result), *types[1:], result],
                "if": [BOOL, a, a, a],
                ";": [*[UNIT] * (len(types) - 1), a, a],
                "list": [*[a] * len(types), ("List", a)],
                "tuple": [*types, ("Tuple", *types)],
                "::": [a, ("List", a), ("List", a)],
                "^": [STRING] * 3,
            }.get(kind, [INT, INT, BOOL if kind in COMPARISONS else INT])
            for t, given, part in zip(wanted, types, parts, strict=True):
                unify(*((given, t) if kind == "call" else (t, given)), part.line)
    node.type = result
    return result


def check(program: Node) -> None:
    infer(program, {"print": (function(STRING, UNIT), set()), "show": (function(INT, STRING), set())})
