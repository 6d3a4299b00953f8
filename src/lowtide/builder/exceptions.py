"""Throwing and catching. A thrown value is a C++ exception of type `long`, so the two languages interoperate."""

from typing import Final

from lowtide.builder import values
from lowtide.builder.draft import Draft
from lowtide.builder.types import Signature, boolean, i64, ptr
from lowtide.builder.values import Value

PERSONALITY: Final = "__gxx_personality_v0"
_TYPE_OF_LONG: Final = "_ZTIl"


def _type_of_long(draft: Draft) -> str:
    draft.support[_TYPE_OF_LONG] = f"@{_TYPE_OF_LONG} = external constant ptr"
    return f"@{_TYPE_OF_LONG}"


def throw(draft: Draft, payload: str) -> None:
    exception = draft.call_support("ptr", "__cxa_allocate_exception", ("i64", "8"))
    draft.body.add(f"store i64 {payload}, ptr {exception}")
    draft.support["__cxa_throw"] = "declare void @__cxa_throw(ptr, ptr, ptr) noreturn"
    routine = Value(draft, Signature(None, [ptr, ptr, ptr]), "@__cxa_throw")
    routine(values.computed(draft, ptr, exception), Value(draft, ptr, _type_of_long(draft)), None)
    draft.body.end("unreachable", [])


def land(draft: Draft, anything: bool = False) -> tuple[Value, Value]:
    """Open a landing pad. Gives whether a value was thrown and, if so, that value.

    Unless `anything` is to be caught, other exceptions go on their way.
    """
    body, type_ = draft.body, _type_of_long(draft)
    body.catches = True
    draft.support[PERSONALITY] = f"declare i32 @{PERSONALITY}(...)"
    pad = body.compute(f"landingpad {{ ptr, i32 }} catch ptr {type_}{' catch ptr null' * anything}")
    exception, selector = (body.compute(f"extractvalue {{ ptr, i32 }} {pad}, {index}") for index in (0, 1))
    wanted = draft.call_support("i32", "llvm.eh.typeid.for.p0", ("ptr", type_))
    is_value = body.compute(f"icmp eq i32 {selector}, {wanted}")
    if not anything:  # once inlined, this pad also stops for whatever its caller's does
        caught, other = body.new_block(), body.new_block()
        body.branch(is_value, caught, other, other)
        body.end(f"resume {{ ptr, i32 }} {pad}", [], caught)
    address = draft.call_support("ptr", "__cxa_begin_catch", ("ptr", exception))
    if anything:  # another exception may be too small to read from
        address = body.compute(f"select i1 {is_value}, ptr {address}, ptr {type_}")
    payload = values.compute(draft, i64, f"load i64, ptr {address}")
    draft.call_support("void", "__cxa_end_catch")
    return values.computed(draft, boolean, is_value), payload
