"""Apply a function: directly if its code is known and it has enough arguments, else through the runtime.

The runtime has a routine for each of a few patterns of arguments. Arguments past the longest pattern that fits,
or past a known function's arity, wait on the stack in frames that apply the result to them.
"""

from typing import Final

from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import (
    DOUBLE,
    FLOAT,
    POINTER,
    WORD,
    Address,
    Expression,
    Load,
    Region,
    compare,
    offset,
    tag_of,
)
from lowtide.frontends.cmm.program import Jump
from lowtide.frontends.stg.environment import Element
from lowtide.frontends.stg.layout import TYPE_OF

Argument = Element | None  # a void one counts towards the arity, and takes no place

PATTERNS: Final = "pppppp ppppp pppp pppv ppp ppv pp pv p v n f d".split()  # the longest first
_LETTERS: Final = {POINTER: "p", FLOAT: "f", DOUBLE: "d"}
_SATURATED: Final = 0.9  # the chance that an unknown function is evaluated, and has just the arity of its call


def _pattern(arguments: list[Argument]) -> str:
    letters = "".join("v" if x is None else _LETTERS.get(TYPE_OF[x.rep], "n") for x in arguments[: len(PATTERNS[0])])
    return next(pattern for pattern in PATTERNS if letters.startswith(pattern))


def _passed(arguments: list[Argument]) -> list[Expression]:
    return [argument.location for argument in arguments if argument is not None]


def _waiting_frames(arguments: list[Argument]) -> list[Expression]:
    frame: list[Expression] = []
    while arguments:
        pattern = _pattern(arguments)
        frame += [Address(f"stg_ap_{pattern}_info"), *_passed(arguments[: len(pattern)])]
        arguments = arguments[len(pattern) :]
    return frame


def application(b: Builder, function: Element, arguments: list[Argument]) -> Jump:
    """The jump that applies a function to some arguments."""
    form = function.form
    if 0 < form.arity <= len(arguments):
        closure = None if function.is_stable else function.location  # a static function finds its own
        now, later = arguments[: form.arity], arguments[form.arity :]
        return Jump(Address(form.entry), [closure, *_passed(now)], _waiting_frames(later), b.depth)
    pattern = _pattern(arguments)
    now, later = arguments[: len(pattern)], arguments[len(pattern) :]
    target: Expression = Address(f"stg_ap_{pattern}_fast")
    if not later and not form.arity and not function.is_stable:
        target = _entry_if_saturated(b, function.location, len(now), target)
    return Jump(target, [function.location, *_passed(now)], _waiting_frames(later), b.depth)


def _entry_if_saturated(b: Builder, function: Expression, count: int, otherwise: Expression) -> Expression:
    """Choose a function's own entry if its tag is the number of arguments, and `otherwise` if not.

    The runtime would make the same test, but a jump from here is predicted for this call alone.
    """
    target = b.procedure.new_local(WORD)
    b.assign(target, otherwise)
    with b.when(compare("eq", tag_of(function), count), _SATURATED):
        b.assign(target, Load(WORD, offset(function, -count), Region.FIELDS))
    return target


def evaluation(b: Builder, value: Element, is_constructor: bool = False) -> Jump:
    """The jump that evaluates an untagged pointer. What may be a function is not entered: it would want arguments."""
    pointer = value.location
    may_enter = is_constructor or not value.form.may_be_function
    return Jump(Load(WORD, pointer, Region.FIELDS) if may_enter else Address("stg_ap_0_fast"), [pointer], [], b.depth)
