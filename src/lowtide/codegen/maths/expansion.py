"""Expand each maths opcode that is no instruction: by a formula, or else by calling the C library."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.maths import exponentials, logarithms, rounding, trigonometry
from lowtide.codegen.maths.quadrants import Angle, reduce_angle
from lowtide.codegen.maths.reals import Real, Site
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor, has_instruction

_ROUNDINGS: Final[dict[int, Callable[[Real], Real]]] = {
    ops.FLOOR: rounding.floor,
    ops.CEIL: rounding.ceil,
    ops.ROUNDZERO: rounding.towards_zero,
    ops.ROUND: rounding.half_away,
    ops.ROUNDEVEN: rounding.half_even,
    ops.RINT: rounding.in_current_mode,
    ops.NEARBYINT: rounding.in_current_mode,
}
_OF_ANGLES: Final[dict[str, Callable[[Real, Angle], Real]]] = {
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
}
_FORMULAE: Final[dict[str, Callable[..., Real]]] = {
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "exp10": exponentials.exp10,
    "expm1": exponentials.expm1,
    "sinh": exponentials.sinh,
    "cosh": exponentials.cosh,
    "tanh": exponentials.tanh,
    "erf": exponentials.erf,
    "erfc": exponentials.erfc,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "log1p": logarithms.log1p,
    "asinh": logarithms.asinh,
    "acosh": logarithms.acosh,
    "atanh": logarithms.atanh,
    "pow": logarithms.power,
    "asin": trigonometry.asin,
    "acos": trigonometry.acos,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
}


def expand_maths(b: Builder, node: Node, processor: Processor, is_strict: bool) -> Node:
    """The value of a pinned node. Strict code calls, since a formula raises exceptions: see Note [Strict floats]."""
    site, name = Site(b, processor, node), ops.MATHS_NAMES[node.op]
    operands = [Real(site, x) for x in node.inputs]
    if name in _OF_ANGLES:
        return _circular(site, operands[0])
    if name in _FORMULAE:
        return _FORMULAE[name](*operands).node
    beats_calls = (node.type.is_vector and processor.vector_bits) or has_instruction(processor, ops.FLOOR, node.type)
    if node.op in _ROUNDINGS and beats_calls and not is_strict:
        return _ROUNDINGS[node.op](operands[0]).node
    return idioms.call_maths_on_lanes(b, name, node.inputs)


def _circular(site: Site, x: Real) -> Node:
    """Expand the sine, cosine and tangent of one angle in one block together, since they share its reduction."""
    node, graph = site.anchor, site.builder.graph
    graph.tidy()
    family = [user for user in x.node.uses if ops.MATHS_NAMES.get(user.op) in _OF_ANGLES and user.block is node.block]
    family = family or [node]  # a constant's uses are not recorded
    site.anchor = min(family, key=node.block.body.index)
    angle = reduce_angle(abs(x))
    values = {user: _OF_ANGLES[ops.MATHS_NAMES[user.op]](x, angle).node for user in family}
    for user in family:
        if user is not node:
            graph.replace(user, values[user])
    return values[node]
