"""What a `for` loops over: a range, an array, a tuple, and `enumerate`, `zip` and `reversed` of those."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from lowtide.builder.arrays import count_steps
from lowtide.builder.failed_checks import BAD_VALUE
from lowtide.builder.python import indexing
from lowtide.builder.python.arithmetic import binary
from lowtide.builder.python.conversions import integer, require, require_if, truth
from lowtide.builder.python.expressions import Expressions
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    at_least,
    kind_of,
    lower_bound,
    python_number,
    scalar_of,
)
from lowtide.builder.python.kinds import Known, Scalar, fits
from lowtide.builder.python.markers import parallel_range
from lowtide.builder.types import i64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError


class Iteration(NamedTuple):
    """A range of i64 values, and the item for each."""

    start: Value
    stop: Value
    step: Value | int
    item: Callable[[Value], Item]
    is_parallel: bool = False


class _Sequence(NamedTuple):
    """Some items, which are found by their positions from zero."""

    length: Value
    item: Callable[[Value], Item]


def iteration(e: Expressions, node: ast.expr) -> Iteration:
    with e.at(node):
        callee = _callee(e, node)
        if callee is range or callee is parallel_range:
            assert isinstance(node, ast.Call)
            return _range(e, node)._replace(is_parallel=callee is parallel_range)
        length, item = _sequence(e, node)
        return Iteration(e.b.const(0, i64), length, 1, item)


def _callee(e: Expressions, node: ast.expr) -> object:
    """What an expression calls, if that is a plain name or one in a module."""
    function = node.func if isinstance(node, ast.Call) else None
    if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name):
        function = function if isinstance(e.value(function.value), Known) else None
    elif not isinstance(function, ast.Name):
        return None
    return callee.value if function is not None and isinstance(callee := e.value(function), Known) else None


def _range(e: Expressions, node: ast.Call) -> Iteration:
    b, arguments = e.b, e.values(node.args)
    if node.keywords or not 1 <= len(arguments) <= 3:
        raise InputError("`range` takes from one to three arguments, by position")
    start, stop, step = (Known(0), *arguments, Known(1)) if len(arguments) == 1 else (*arguments, Known(1))[:3]
    first, limit, stride = (integer(b, each, "an argument of `range`") for each in (start, stop, step))
    if not (isinstance(step, Known) and step.value and fits(-step.value, i64)):
        require(b, stride != 0, BAD_VALUE, "the step of a range is zero")
        is_natural = scalar_of(start, "`range`").is_natural and scalar_of(step, "`range`").is_natural
        return Iteration(first, limit, stride, lambda index: python_number(index, is_natural))
    least = lower_bound(start) if step.value > 0 else lower_bound(stop) + 1
    return Iteration(first, limit, int(step.value), lambda index: at_least(python_number(index), least))


def _sequence(e: Expressions, node: ast.expr) -> _Sequence:
    b, callee = e.b, _callee(e, node)
    if isinstance(node, ast.Call) and callee is range:
        start, stop, step, item, _ = _range(e, node)
        return _Sequence(count_steps(start, stop, b.const(step, i64)), lambda n: item(start + n * step))
    if isinstance(node, ast.Call) and callee is reversed and len(node.args) == 1 and not node.keywords:
        length, item = _sequence(e, node.args[0])
        return _Sequence(length, lambda n: item(length - 1 - n))
    if isinstance(node, ast.Call) and callee is enumerate:
        return _enumerate(e, node)
    if isinstance(node, ast.Call) and callee is zip:
        return _zip(e, node)
    whole = Group(tuple(e.values(node.elts))) if isinstance(node, ast.List) else e.value(node)
    if isinstance(whole, Group):
        return _Sequence(b.const(len(whole.items), i64), indexing.table_of(b, whole))
    if not isinstance(whole, ArrayItem):
        hint = ": use `range`" if isinstance(kind_of(whole), Scalar) else indexing.advice_on(whole)
        raise InputError(f"a `for` cannot loop over {kind_of(whole)}{hint}")
    return _Sequence(whole.view.shape[0], partial(indexing.element, whole))


def _enumerate(e: Expressions, node: ast.Call) -> _Sequence:
    starts = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
    if not node.args or len(starts) > 1 or any(keyword.arg != "start" for keyword in node.keywords):
        raise InputError("`enumerate` takes what to loop over, and perhaps a start")
    length, item = _sequence(e, node.args[0])
    given = e.value(starts[0]) if starts else Known(0)
    start = python_number(integer(e.b, given, "the start of `enumerate`"), scalar_of(given, "this").is_natural)
    return _Sequence(length, lambda n: Group((binary(e.b, "+", python_number(n, is_natural=True), start), item(n))))


def _zip(e: Expressions, node: ast.Call) -> _Sequence:
    if not node.args or any(keyword.arg != "strict" for keyword in node.keywords):
        raise InputError("`zip` takes what to loop over, and perhaps `strict`")
    parts = [_sequence(e, each) for each in node.args]
    is_strict = truth(e.b, e.value(node.keywords[0].value)) if node.keywords else False
    for part in parts[1:]:
        require_if(e.b, is_strict, part.length == parts[0].length, BAD_VALUE, "the arguments of `zip` differ in length")
    return _Sequence(reduce(e.b.min, [part.length for part in parts]), lambda n: Group(tuple(x.item(n) for x in parts)))
