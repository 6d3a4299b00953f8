"""Translate Python's expressions. Each gives an item, or as a condition, the paths on which it is true and false."""

import ast
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, Final, NamedTuple

from lowtide.builder.builder import Builder
from lowtide.builder.python import indexing, library, objects
from lowtide.builder.python.arithmetic import binary, unary
from lowtide.builder.python.array_members import ATTRIBUTES, array_attribute, array_method
from lowtide.builder.python.built_ins import number_attribute, number_method
from lowtide.builder.python.constants import Constants
from lowtide.builder.python.conversions import truth
from lowtide.builder.python.debug_names import names_of
from lowtide.builder.python.flow import RESULT, Names, Path, PathEnds, fork, merge, pause
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Guarded,
    Item,
    Number,
    RecordItem,
    at_least,
    kind_of,
    lower_bound,
    python_number,
)
from lowtide.builder.python.kinds import NONE, UNBOUND, Known, Scalar, check_size
from lowtide.builder.python.raising import Maker, Raiser
from lowtide.builder.python.source import Refused, Source
from lowtide.builder.types import boolean, i64
from lowtide.builder.values import Value
from lowtide.ir.attributes import SourceLine
from lowtide.support.errors import InputError

OPERATORS: Final[dict[type, str]] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"},
}
_UNSUPPORTED: Final[dict[type, str]] = {
    ast.List: "a list is not supported: use a tuple, or an array that the caller passes",
    ast.Dict: "a dict is not supported",
    ast.Set: "a set is not supported",
    ast.Lambda: "a lambda is not supported: define another native function",
    ast.JoinedStr: "an f-string is supported only in `raise` and `assert`",
    ast.Starred: "`*` is not supported here",
    **dict.fromkeys(
        [ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], "a comprehension is not supported: write a loop"
    ),
}

Branches = tuple[list[Path], list[Path]]


class Linker(ABC):
    """What a function's translation needs from the module that it is part of."""

    constants: Constants
    exception_makers: dict[int, Maker]
    names_variables: bool  # for a debugger

    @abstractmethod
    def call(self, b: Builder, callee: Any, arguments: list[Item], keywords: dict[str, Item]) -> Item | None:
        """Call a native function, or one of the builder's. Gives None if the callee is neither."""


class _Blame(NamedTuple):
    """The context that `at` gives. There is one for each node, so a generator would be too slow."""

    translator: "Expressions"
    node: ast.expr | ast.stmt
    outer: SourceLine | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.translator.b._body.position = self.outer
        if isinstance(error, InputError) and not isinstance(error, Refused):
            raise self.translator.source.refusal(error.cause, self.node) from None


class Expressions:
    """Translates the expressions of one function. `names` has what each local name stands for just now."""

    def __init__(self, b: Builder, source: Source, linker: Linker, names: Names) -> None:
        self.b = b
        self.source = source
        self.linker = linker
        self.names = names
        self.indexer = indexing.Indexer(b)

    def at(self, node: ast.expr | ast.stmt) -> _Blame:
        """Blame a node for what goes wrong within, whether now or when the code runs."""
        body, outer = self.b._body, self.b._body.position
        if outer is None or outer.line != node.lineno:
            body.position = SourceLine(self.source.code.co_filename, node.lineno, 0, body.names)
        if self.linker.names_variables:
            changing = self.source.liveness.assigned_in([node]) if isinstance(node, (ast.For, ast.While)) else ()
            body.set_names(names_of(self.b, {name: x for name, x in self.names.items() if name not in changing}))
        return _Blame(self, node, outer)

    def value(self, node: ast.expr) -> Item:
        if isinstance(node, ast.Name) and isinstance(item := self.names.get(node.id), (Number, ArrayItem)):
            return item  # which records nothing, and cannot fail
        with self.at(node):
            return self._value(node)

    def _value(self, node: ast.expr) -> Item:
        b = self.b
        match node:
            case ast.Constant():
                return self.linker.constants.item(b, node.value)
            case ast.Name():
                return self.name(node.id)
            case ast.Tuple():
                group = Group(tuple(self.values(node.elts)))
                check_size(kind_of(group))
                return group
            case ast.NamedExpr():
                item = self.names[node.target.id] = self.value(node.value)
                return item
            case ast.BinOp():
                return self.operate(node.op, self.value(node.left), self.value(node.right))
            case ast.UnaryOp(op=ast.Not()):
                answer = truth(b, self.value(node.operand))
                return Known(not answer) if isinstance(answer, bool) else python_number(~answer)
            case ast.UnaryOp():
                return unary(b, OPERATORS[type(node.op)], self.value(node.operand))
            case ast.Compare():
                return self._first_decisive(self._comparisons(node), decisive=False)
            case ast.BoolOp():
                last = len(node.values) - 1
                operands = ((self.value(each), n == last) for n, each in enumerate(node.values))
                return self._first_decisive(operands, decisive=isinstance(node.op, ast.Or))
            case ast.IfExp():
                return self._conditional(node)
            case ast.Attribute():
                return self._attribute(self.value(node.value), node.attr)
            case ast.Subscript():
                return self.indexer.get(self.value(node.value), self.keys(node.slice))
            case ast.Call():
                return self._call(node)
        raise InputError(_UNSUPPORTED.get(type(node), "this kind of expression is not supported"))

    def values(self, nodes: Sequence[ast.expr]) -> list[Item]:
        """The items of a tuple or the arguments of a call, in which `*` may unpack a tuple."""
        found: list[Item] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance(whole := self.value(node.value), Group):
                found += whole.items
            else:
                raise InputError(f"`*` can unpack a tuple, but not {kind_of(whole)}")
        return found

    def name(self, name: str) -> Item:
        if name not in self.source.code.co_varnames and name not in self.source.code.co_cellvars:
            return self.linker.constants.item(self.b, self.linker.constants.look_up(self.source, name))
        item, message = self.names.get(name, UNBOUND), Known(f"the local variable '{name}' has no value yet")
        if item is UNBOUND:
            self.raiser().record(UnboundLocalError, [message])
        if isinstance(item, Guarded):
            with self.b.if_(~item.is_bound), suppress(PathEnds):
                self.raiser().record(UnboundLocalError, [message])
            return item.item
        return item

    def raiser(self) -> Raiser:
        return Raiser(self.b, self.linker.exception_makers)

    def operate(self, operator: ast.operator, x: Item, y: Item) -> Item:
        if isinstance(operator, ast.MatMult):
            raise InputError("`@` is not supported: write the loops")
        if isinstance(operator, ast.Add) and isinstance(x, Group) and isinstance(y, Group):
            return Group(x.items + y.items)
        return binary(self.b, OPERATORS[type(operator)], x, y)

    def keys(self, node: ast.expr) -> list[indexing.Key]:
        def key(each: ast.expr) -> indexing.Key:
            if isinstance(each, ast.Slice):
                return slice(*(NONE if x is None else self.value(x) for x in (each.lower, each.upper, each.step)))
            return self.value(each)

        if isinstance(node, ast.Tuple):
            return list(map(key, node.elts))
        return list(only.items) if isinstance(only := key(node), Group) else [only]

    # Conditions.

    def branches(self, node: ast.expr) -> Branches:
        """Test an expression, and leave the present path."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            if_true, if_false = self.branches(node.operand)
            return if_false, if_true
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                return self._in_turn(map(self.branches, node.values), decisive=isinstance(node.op, ast.Or))
            if isinstance(node, ast.Compare):
                found = self._in_turn((self._fork(item) for item, _ in self._comparisons(node)), decisive=False)
                _note_lower_bounds(node, *found)
                return found
            return self._fork(self.value(node))

    def _fork(self, item: Item) -> Branches:
        return fork(self.b, truth(self.b, item), self.names)

    def _in_turn(self, tests: Iterator[Branches], decisive: bool) -> Branches:
        """Make tests until one gives the decisive answer."""
        decided: list[Path] = []
        undecided: list[Path] = []
        with suppress(PathEnds):
            for if_true, if_false in tests:
                decided += if_true if decisive else if_false
                self.names = merge(self.b, if_false if decisive else if_true)
            undecided.append(pause(self.b, self.names))
        return (decided, undecided) if decisive else (undecided, decided)

    def _first_decisive(self, operands: Iterator[tuple[Item, bool]], decisive: bool) -> Item:
        """Give the first operand whose truth is decisive, or else the last. Each comes with whether it is the last."""
        ends: list[Path] = []
        with suppress(PathEnds):
            for item, is_last in operands:
                if is_last:
                    ends.append(pause(self.b, self.names | {RESULT: item}))
                    break
                if_true, if_false = self._fork(item)
                ends += [Path(block, names | {RESULT: item}) for block, names in (if_true if decisive else if_false)]
                self.names = merge(self.b, if_false if decisive else if_true)
        return self._result(ends)

    def _conditional(self, node: ast.IfExp) -> Item:
        ends = []
        for paths, arm in zip(self.branches(node.test), (node.body, node.orelse), strict=True):
            with suppress(PathEnds):
                self.names = merge(self.b, paths)
                item = self.value(arm)
                ends.append(pause(self.b, self.names | {RESULT: item}))
        return self._result(ends)

    def _result(self, ends: list[Path]) -> Item:
        self.names = merge(self.b, ends)
        return self.names.pop(RESULT)

    def _comparisons(self, node: ast.Compare) -> Iterator[tuple[Item, bool]]:
        """Make each comparison of a chain in turn, and say whether it is the last."""
        left = self.value(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            is_display = isinstance(operator, (ast.In, ast.NotIn)) and isinstance(operand, (ast.List, ast.Set))
            right = Group(tuple(self.values(getattr(operand, "elts", [])))) if is_display else self.value(operand)
            yield self._compare(operator, left, right), operand is node.comparators[-1]
            left = right

    def _compare(self, operator: ast.cmpop, x: Item, y: Item) -> Item:
        b, is_negated = self.b, isinstance(operator, (ast.IsNot, ast.NotIn, ast.NotEq))
        are_numbers = isinstance(kind_of(x), Scalar) and isinstance(kind_of(y), Scalar)
        if isinstance(operator, (ast.Is, ast.IsNot)):
            if NONE not in (kind_of(x), kind_of(y)):
                raise InputError("`is` can compare only with None")
            return Known((kind_of(x) == kind_of(y)) != is_negated)
        if isinstance(operator, (ast.In, ast.NotIn)):
            answer = self._contains(y, x)
        elif isinstance(operator, (ast.Eq, ast.NotEq)) and not are_numbers:
            answer = self._equal(x, y)
        else:
            return binary(b, OPERATORS[type(operator)], x, y)
        return Known(answer != is_negated) if isinstance(answer, bool) else python_number(answer ^ is_negated)

    def _contains(self, whole: Item, x: Item) -> Value | bool:
        if isinstance(whole, Group):
            return self._any([self._equal(x, item) for item in whole.items])
        if not (isinstance(whole, ArrayItem) and len(whole.view.shape) == 1):
            raise InputError(f"`in` can look in a tuple or in an array of one dimension, but not in {kind_of(whole)}")
        is_found = self.b.var(False)
        with self.b.for_range(whole.view.shape[0]) as index, self.b.if_(self._equal(x, indexing.element(whole, index))):
            is_found.set(True)
            self.b.break_()
        return is_found.get()

    def _equal(self, x: Item, y: Item) -> Value | bool:
        if isinstance(x, Group) and isinstance(y, Group):
            if len(x.items) != len(y.items):
                return False
            return _negate(self._any([_negate(self._equal(*pair)) for pair in zip(x.items, y.items, strict=True)]))
        kinds = kind_of(x), kind_of(y)
        if isinstance(x, Known) and isinstance(y, Known) and all(map(_is_immutable, (x.value, y.value))):
            return bool(x.value == y.value)
        if NONE in kinds and not any(isinstance(each, ArrayItem) for each in (x, y)):
            return False
        return truth(self.b, binary(self.b, "==", x, y))

    def _any(self, answers: list[Value | bool]) -> Value | bool:
        if all(isinstance(each, bool) for each in answers):
            return any(answers)
        result = self.b.const(False, boolean)
        for answer in answers:
            result |= answer
        return result

    # Attributes and calls.

    def _attribute(self, whole: Item, name: str) -> Item:
        if isinstance(whole, ArrayItem):
            return array_attribute(whole, name)
        if isinstance(whole, RecordItem):
            return self.indexer.get(whole, [Known(name)])
        if isinstance(whole, Group) and name in (fields := getattr(whole.python_class, "_fields", ())):
            return whole.items[fields.index(name)]
        if isinstance(kind_of(whole), Scalar) and name in ("real", "imag"):
            return number_attribute(self.b, whole, name)
        if not isinstance(whole, Known):
            raise InputError(f"the attribute `{name}` of {kind_of(whole)} is not supported")
        return self.linker.constants.item(self.b, self.linker.constants.attribute(whole, name))

    def _call(self, node: ast.Call) -> Item:
        if isinstance(node.func, ast.Attribute):
            whole = self.value(node.func.value)
            if isinstance(whole, (ArrayItem, Number)) or isinstance(kind_of(whole), Scalar):
                return self._method(whole, node.func.attr, node)
            callee = self._attribute(whole, node.func.attr)
        else:
            callee = self.value(node.func)
        if not isinstance(callee, Known):
            raise InputError(f"{kind_of(callee)} cannot be called")
        function, arguments = callee.value, self.values(node.args)
        if any(keyword.arg is None for keyword in node.keywords):
            raise InputError("`**` is not supported in a call")
        keywords = {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}
        if (result := self.linker.call(self.b, function, arguments, keywords)) is not None:
            return result
        if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
            fields = bind(self.b, self.linker.constants, callee, inspect.signature(function), arguments, keywords)
            return Group(tuple(fields), function)
        return library.call(self.b, callee, arguments, keywords)

    def _method(self, whole: Item, name: str, node: ast.Call) -> Item:
        arguments = self.values(node.args)
        if isinstance(whole, ArrayItem):
            result = None if node.keywords else array_method(self.b, whole, name, arguments)
        else:
            result = None if arguments or node.keywords else number_method(self.b, whole, name)
        if result is None:
            hint = ": write a loop" if isinstance(whole, ArrayItem) else ""
            if name in ATTRIBUTES:
                hint = f": `{name}` is an attribute, and takes no parentheses"
            raise InputError(f"this call of the method `{name}` of {kind_of(whole)} is not supported{hint}")
        return result


def _note_lower_bounds(test: ast.Compare, if_true: list[Path], if_false: list[Path]) -> None:
    """Note what a test such as `j >= 0` or `0 <= i < n` shows, so that an index need not be counted from the end."""
    match test.left, test.ops[0], test.comparators[0]:
        case ast.Name(id=name), operator, ast.Constant(value=int(bound)):
            symbol = OPERATORS.get(type(operator), "")
        case ast.Constant(value=int(bound)), operator, ast.Name(id=name):
            symbol = OPERATORS.get(type(operator), "").translate(str.maketrans("<>", "><"))
        case _:
            return
    paths = if_true if symbol in (">", ">=") else if_false if symbol in ("<", "<=") and len(test.ops) == 1 else []
    is_reassigned = any(isinstance(node, ast.NamedExpr) for node in ast.walk(test))
    for _, names in [] if is_reassigned else paths:
        if isinstance(item := names.get(name), Number) and item.kind.type == i64:
            least = bound + (symbol in (">", "<="))
            known = at_least(item, max(lower_bound(item), least))
            names[name] = known._replace(was_tested=item.was_tested or least >= 0)


def _is_immutable(value: object) -> bool:
    return value is None or isinstance(value, (str, Enum, type)) or objects.is_numpy(value, "dtype")


def _negate(answer: Value | bool) -> Value | bool:
    return not answer if isinstance(answer, bool) else ~answer


def bind(
    b: Builder,
    constants: Constants,
    callee: Known,
    signature: inspect.Signature,
    arguments: list[Item],
    keywords: dict[str, Item],
) -> list[Item]:
    """Give an item for each parameter in turn, from a call's arguments and the defaults."""
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise InputError(f"in this call of {callee}, {error}") from None
    return [
        given[name] if name in given else constants.item(b, parameter.default)
        for name, parameter in signature.parameters.items()
    ]
