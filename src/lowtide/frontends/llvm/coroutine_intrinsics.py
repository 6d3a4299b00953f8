"""Read the intrinsics of LLVM's switched-resume coroutines. A token is read as a pointer.

Those that work on a handle become plain loads and calls. The rest become the markers of `ir/coroutines.py`.
"""

from typing import Final

from lowtide.ir import coroutines, ops
from lowtide.ir.attributes import CallSite, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.intrinsic import Intrinsic, Leaves
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Data, Reference, Symbol, Variable
from lowtide.ir.types import I1, PTR, VOID, Type
from lowtide.support.errors import InputError

_NOOP: Final = "coroutine.noop"


def _marker(marker: str, shape: str, passed: slice = slice(0)) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        return coroutines.mark(b, marker, result, [leaf for [leaf] in arguments[passed]])

    return Intrinsic(shape, expand)


def _checked_alignment(alignment: Node) -> Node:
    if alignment.value & alignment.value - 1:
        raise InputError("an alignment must be a power of two")
    return alignment


def _id(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [alignment], [promise], *_ = arguments
    coroutines.mark(b, coroutines.DESCRIBE, VOID, [promise, _checked_alignment(alignment)])
    return [b.const(PTR, 0)]


def _free(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [is_allocated] = coroutines.mark(b, coroutines.IS_ALLOCATED, I1, [])
    return [b.select(is_allocated, arguments[1][0], b.const(PTR, 0))]


def _suspend(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [token], [is_final] = arguments
    return [coroutines.suspend(b, None if token.is_const(0) else token, bool(is_final.value))]


def _end(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    """Until LLVM 21 this also tells whether it is in a continuation."""
    coroutines.end(b, is_unwinding=bool(arguments[1][0].value))
    return [] if result is VOID else [b.xor(coroutines.mark(b, coroutines.IN_RAMP, I1, [])[0], 1)]


def _continue(b: Builder, frame: Node, offset: int, *attributes: str) -> list[Node]:
    continuation = b.load(PTR, b.offset(frame, offset), 8)
    return b.call(CallSite(coroutines.CONTINUATION, frozenset(attributes)), continuation, [frame])


def _resume(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return _continue(b, arguments[0][0], coroutines.RESUME_OFFSET, coroutines.RESUMES)


def _destroy(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return _continue(b, arguments[0][0], coroutines.DESTROY_OFFSET)


def _done(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.binary(ops.EQ, b.load(PTR, b.offset(arguments[0][0], coroutines.RESUME_OFFSET), 8), 0)]


def _promise(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [pointer], [alignment], [from_promise] = arguments
    distance = coroutines.promise_offset(_checked_alignment(alignment).value or 1)
    return [b.offset(pointer, -distance if from_promise.value else distance)]


def _await_suspend(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [awaiter], [frame], [wrapper] = arguments
    return b.call(CallSite(Signature.of(result, PTR, PTR)), wrapper, [awaiter, frame])


def _await_transfer(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [following] = _await_suspend(b, arguments, PTR)
    return _continue(b, following, coroutines.RESUME_OFFSET, coroutines.TRANSFERS)


def _noop_frame(module: Module) -> Symbol:
    """The frame of a coroutine that does nothing, and is never done."""
    known = module.symbols.get(_NOOP)
    if known is not None and known.place is None:
        return known
    function, frame = Function(f"{_NOOP}.continue", coroutines.CONTINUATION), Variable(_NOOP)
    function.graph = graph = Graph(coroutines.CONTINUATION, module.layout)
    graph.terminate(graph.entry, ops.RETURN, [], [])
    frame.constant, frame.size, frame.alignment, frame.data = True, coroutines.HEADER_SIZE, 8, Data()
    frame.data.references = {x: Reference(8, function) for x in (coroutines.RESUME_OFFSET, coroutines.DESTROY_OFFSET)}
    for symbol in (function, frame):
        symbol.linkage = "internal"
        module.add_private(symbol)
    return frame


COROUTINES: Final = {
    "coro.id": Intrinsic("c ptr ptr ptr -> ptr", _id),
    "coro.alloc": _marker(coroutines.IS_ALLOCATED, "ptr -> i1"),
    "coro.size": _marker(coroutines.SIZE, "-> n"),
    "coro.align": _marker(coroutines.ALIGNMENT, "-> n"),
    "coro.begin": _marker(coroutines.BEGIN, "ptr ptr -> ptr", slice(1, 2)),
    "coro.frame": _marker(coroutines.FRAME, "-> ptr"),
    "coro.free": Intrinsic("ptr ptr -> ptr", _free),
    "coro.save": _marker(coroutines.SAVE, "ptr -> ptr"),
    "coro.suspend": Intrinsic("ptr c -> i8", _suspend),
    "coro.end": Intrinsic("ptr c -> i1 | ptr c ptr -> i1 | ptr c ptr -> void", _end),
    "coro.is_in_ramp": _marker(coroutines.IN_RAMP, "-> i1"),
    "coro.await.suspend.void": Intrinsic("ptr ptr ptr -> void", _await_suspend),
    "coro.await.suspend.bool": Intrinsic("ptr ptr ptr -> i1", _await_suspend),
    "coro.await.suspend.handle": Intrinsic("ptr ptr ptr -> void", _await_transfer),
    "coro.resume": Intrinsic("ptr -> void", _resume),
    "coro.destroy": Intrinsic("ptr -> void", _destroy),
    "coro.done": Intrinsic("ptr -> i1", _done),
    "coro.promise": Intrinsic("ptr c c -> ptr", _promise),
    "coro.noop": Intrinsic("-> ptr", lambda b, arguments, _: [b.graph.address(_noop_frame(b.module))]),
}
