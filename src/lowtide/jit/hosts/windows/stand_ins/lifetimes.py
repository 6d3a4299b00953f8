"""Each image's exit handlers, as the Itanium C++ ABI has them, and each thread's copy of its thread-local data."""

from typing import Any, Final

from lowtide.builder.module import Module
from lowtide.builder.types import Pointer, Signature, Struct, boolean, i32, ptr, u8, u64

_ACTION: Final = Signature(None, [ptr])
_HANDLER: Final = Struct("Handler", next=ptr, action=_ACTION, argument=ptr, image=ptr)
_TEMPLATE: Final = Struct("Template", index=u64, size=u64, alignment=u64)  # the initial contents follow
_SLOTS: Final = Struct("Slots", template=Pointer(_TEMPLATE), offset=u64)


def build() -> Module:
    module = Module("lifetimes", checks=False)
    _define_exit_handlers(module)
    _define_thread_data(module)
    return module


def _define_exit_handlers(module: Module) -> None:
    latest: Any = module.variable("latest", ptr)
    lock, is_registered = module.variable("lock", ptr).address, module.variable("is_registered", boolean)
    acquire, release = (module.declare(f"{verb}SRWLockExclusive", None, [ptr]) for verb in ("Acquire", "Release"))

    with module.define(take := module.declare("take", Pointer(_HANDLER), [ptr])) as b:
        [image], link, found = b.parameters, b.var(latest.address), b.var(Pointer(_HANDLER))
        acquire(lock)
        with b.while_(lambda: link[0].to(boolean) & ~found.to(boolean)):
            handler = link[0].to(Pointer(_HANDLER))
            with b.if_((handler.image == image) | ~image.to(boolean)):
                link[0] = handler.next
                found.set(handler)
            link.set(b.address_of(handler, "next"))
        release(lock)
        b.ret(found)
    with module.define(finalise := module.declare("__cxa_finalize", None, [ptr])) as b, b.while_(True):
        handler = take(*b.parameters)
        with b.if_(~handler.to(boolean)):
            b.ret()
        handler.action(handler.argument)
        module.declare("free", None, [ptr])(handler)
    with module.define(at_exit := module.declare("finalise_all", None)):
        finalise(None)
    with module.define(module.declare("__cxa_atexit", i32, [_ACTION, ptr, ptr])) as b:
        handler = module.declare("malloc", Pointer(_HANDLER), [u64])(_HANDLER.size)
        with b.if_(~handler.to(boolean)):
            b.ret(-1)
        handler.action, handler.argument, handler.image = b.parameters
        acquire(lock)
        handler.next, is_first = latest.get(), ~is_registered
        latest.set(handler)
        is_registered.set(True)
        release(lock)
        with b.if_(is_first):
            module.declare("_crt_atexit", i32, [ptr])(at_exit)
        b.ret(0)


def _define_thread_data(module: Module) -> None:
    with module.define(module.declare("__tls_get_addr", Pointer(u8), [Pointer(_SLOTS)])) as b:
        template, offset = b.parameters[0].template, b.parameters[0].offset
        last_error = module.declare("GetLastError", i32)()
        block = b.var(module.declare("FlsGetValue", Pointer(u8), [u64])(template.index))
        with b.if_(~block.to(boolean)):
            block.set(module.declare("_aligned_malloc", Pointer(u8), [u64, u64])(template.size + 1, template.alignment))
            module.declare("memcpy", ptr, [ptr, ptr, u64])(block, template + 1, template.size)
            module.declare("FlsSetValue", i32, [u64, ptr])(template.index, block)
        module.declare("SetLastError", None, [i32])(last_error)
        b.ret(block + offset)
