"""The structures of structured exception handling, and a loop over a thread's frames for generated code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Struct, boolean, ptr, u8, u32, u64

CONTEXT: Final = Struct(
    "CONTEXT",
    head=FixedArray(u64, 16),
    rcx=u64,
    rdx=u64,
    rbx=u64,
    rsp=u64,
    others=FixedArray(u64, 11),
    rip=u64,
    rest=FixedArray(u64, 122),
)
RECORD: Final = Struct(
    "EXCEPTION_RECORD", code=u32, flags=u32, nested=ptr, address=u64, count=u32, details=FixedArray(u64, 15)
)
# What a frame's handler is told of it: the start of a DISPATCHER_CONTEXT.
FRAME: Final = Struct(
    "Frame",
    pc=u64,
    image=u64,
    entry=Pointer(u32),  # its first word is where the function starts, in the image
    establisher=u64,
    target=u64,
    context=Pointer(CONTEXT),
    handler=ptr,
    exception_table=Pointer(u8),
    history=ptr,
)

_FOR_THE_SEARCH: Final = 1


def aligned(address: Any) -> Any:
    """The first address from this one on at which vector registers can be saved."""
    return ((address.to(u64) + 15) >> 4 << 4).to(ptr)


def new_context(b: Builder) -> Any:
    return aligned(b.var(FixedArray(u8, CONTEXT.size + 16)).address).to(Pointer(CONTEXT))


@contextmanager
def each_frame(module: Module, b: Builder) -> Iterator[Any]:
    """Loop outwards from the function that is being built, for as long as there are unwind tables.

    The frame's `context` is already that of its caller.
    """
    frame: Any = b.var(FRAME)
    context = frame.context = new_context(b)
    module.declare("RtlCaptureContext", None, [Pointer(CONTEXT)])(context)
    look_up = module.declare("RtlLookupFunctionEntry", Pointer(u32), [u64, ptr, ptr])
    unwind = module.declare("RtlVirtualUnwind", ptr, [u32, u64, u64, Pointer(u32), Pointer(CONTEXT), ptr, ptr, ptr])
    with b.while_(True):
        frame.pc = context.rip
        frame.entry = look_up(frame.pc, b.address_of(frame.address, "image"), None)
        with b.if_(~frame.entry.to(boolean)):
            b.break_()
        results = (b.address_of(frame.address, name) for name in ("exception_table", "establisher"))
        frame.handler = unwind(_FOR_THE_SEARCH, frame.image, frame.pc, frame.entry, context, *results, None)
        yield frame
