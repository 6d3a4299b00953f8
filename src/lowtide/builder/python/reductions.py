"""Find how a parallel loop updates each variable that outlasts a turn, and refuse what would depend on their order."""

import ast
from collections.abc import Collection, Mapping
from typing import Final

from lowtide.builder.builder import Builder
from lowtide.builder.parallel import Reduction
from lowtide.builder.python.arithmetic import binary
from lowtide.builder.python.built_ins import extreme
from lowtide.builder.python.conversions import cast
from lowtide.builder.python.items import Item, numpy_number
from lowtide.builder.python.kinds import PYTHON_CLASSES, Known, Origin, Scalar
from lowtide.builder.python.source import Source
from lowtide.builder.python.storage import Cell, assemble
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

_OPERATORS: Final[dict[type, str]] = {
    **{ast.Add: "+", ast.Sub: "+", ast.Mult: "*"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
}
_IDENTITIES: Final = {"+": -0.0, "*": 1.0, "^": 0.0}  # the other operators may take one value twice


def reductions_of(b: Builder, source: Source, loop: ast.For, cells: Mapping[str, Cell]) -> list[Reduction]:
    """`cells` has the variables that outlast a turn."""
    operators = _find_operators(source, loop, cells)
    _refuse_races(source, loop.body, set(source.liveness.assigned_in([loop.target, *loop.body])))
    return [_reduction(b, name, cell, operators[name]) for name, cell in cells.items()]


def _reduction(b: Builder, name: str, cell: Cell, operator: str) -> Reduction:
    """Partial results are combined as any two numbers are, since one may be Python's and the next NumPy's."""
    kind, first = cell.kind, cell.get()
    if not isinstance(kind, Scalar):
        raise InputError(f"a parallel loop can update only a number that has a value before it, not '{name}'")
    if operator in _IDENTITIES:
        identity = Known(PYTHON_CLASSES[kind.category](_IDENTITIES[operator]))
        first = numpy_number(cast(b, identity, kind.type)) if kind.origin is Origin.NUMPY else identity

    def combine(parts: list[Value]) -> None:
        pair: tuple[Item, Item] = cell.get(), assemble(kind, iter(parts))
        cell.set(extreme(operator, b, *pair) if operator in ("min", "max") else binary(b, operator, *pair))

    return Reduction(cell.variables, lambda: cell.set(first), combine)


def _find_operators(source: Source, loop: ast.For, carried: Collection[str]) -> dict[str, str]:
    operators: dict[str, str] = {}
    allowed: set[ast.AST] = set()
    for operator, target, read in filter(None, map(_as_update, ast.walk(loop))):
        if target.id in carried and operators.setdefault(target.id, operator) == operator:
            allowed |= {target, read}
    if isinstance(loop.target, ast.Name) and loop.target.id in carried:
        raise source.refusal(f"'{loop.target.id}' cannot be read after this loop, whose turns have no order", loop)
    for node in (each for part in (loop.target, *loop.body) for each in ast.walk(part)):
        if isinstance(node, ast.Name) and node.id in carried and node not in allowed:
            raise source.refusal(
                f"'{node.id}' outlasts a turn of this parallel loop, so the loop may only update it, always in one "
                f"way: as `{node.id} += x`, `*=`, `&=`, `|=`, `^=`, or `{node.id} = min({node.id}, x)` or `max`",
                node,
            )
    return operators


def _refuse_races(source: Source, statements: list[ast.stmt], varying: set[str]) -> None:
    """Refuse an update of an element that every turn is sure to make. `varying` names may differ among the turns."""

    def varies(node: ast.expr) -> bool:
        return any(isinstance(each, ast.Name) and each.id in varying for each in ast.walk(node))

    for node in statements:
        if isinstance(node, ast.For) and not varies(node.iter):
            counters = source.liveness.assigned_in([node.target]).keys() - source.liveness.assigned_in(node.body)
            _refuse_races(source, node.body, varying - counters)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Subscript) and not varies(node.target):
            cause = "every turn of this parallel loop updates this element, so the threads would lose updates"
            raise source.refusal(f"{cause}: use a variable, or an index that differs among the turns", node)
        elif any(isinstance(each, (ast.Break, ast.Continue)) for each in ast.walk(node)):
            return


def _as_update(node: ast.AST) -> tuple[str, ast.Name, ast.expr] | None:
    """If a statement updates a variable, give the operator, and where the variable is set and read."""
    operator: str
    match node:
        case ast.AugAssign(target=ast.Name() as target) if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)], target, target
        case ast.Assign(targets=[ast.Name() as target], value=ast.Call(func=ast.Name(id="min" | "max" as operator))):
            assert isinstance(node.value, ast.Call)
            terms = node.value.args[:1]  # with the variable second, a NaN would make the order matter
        case ast.Assign(targets=[ast.Name() as target], value=ast.BinOp(op=op)) if type(op) in _OPERATORS:
            operator = _OPERATORS[type(op)]
            terms = _terms(node.value, operator)
        case _:
            return None
    return next(((operator, target, x) for x in terms if isinstance(x, ast.Name) and x.id == target.id), None)


def _terms(node: ast.expr, operator: str) -> list[ast.expr]:
    """The operands of a chain of one operator, without those that are subtracted."""
    if not (isinstance(node, ast.BinOp) and _OPERATORS.get(type(node.op)) == operator):
        return [node]
    return _terms(node.left, operator) + ([] if isinstance(node.op, ast.Sub) else _terms(node.right, operator))
