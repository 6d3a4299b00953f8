"""Find how a parallel loop updates each variable that outlasts a turn, and refuse what would depend on their order."""

import ast
from collections.abc import Collection
from typing import Final

from lowtide.builder.python.source import Source

_OPERATORS: Final[dict[type, str]] = {
    **{ast.Add: "+", ast.Sub: "+", ast.Mult: "*"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
}


def find_reductions(source: Source, loop: ast.For, carried: Collection[str]) -> dict[str, str]:
    """Give the operator of each carried variable."""
    operators: dict[str, str] = {}
    allowed: set[ast.AST] = set()
    for node in ast.walk(loop):
        match node:
            case ast.AugAssign(target=ast.Name(id=name)) if type(node.op) in _OPERATORS:
                operator, uses = _OPERATORS[type(node.op)], [node.target]
            case ast.Assign(
                targets=[ast.Name(id=name) as target],
                value=ast.Call(func=ast.Name(id="min" | "max" as operator), args=[ast.Name() as first, _]),
            ) if first.id == name:
                uses = [target, first]
            case _:
                continue
        if name in carried and operators.setdefault(name, operator) == operator:
            allowed.update(uses)
    for node in (each for part in (loop.target, *loop.body) for each in ast.walk(part)):
        if isinstance(node, ast.Name) and node.id in carried and node not in allowed:
            raise source.refusal(
                f"'{node.id}' outlasts a turn of this parallel loop, so the loop may only update it, always in one "
                f"way: as `{node.id} += x`, `*=`, `&=`, `|=`, `^=`, or `{node.id} = min({node.id}, x)` or `max`",
                node,
            )
    return operators
