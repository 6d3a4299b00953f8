"""Generate the walk that finds a shared library's frames under compiled code. See Note [Called back by a library]."""

from typing import Final

from lowtide.builder.module import Module
from lowtide.builder.types import Pointer, Struct, boolean, ptr, u64
from lowtide.builder.values import Value
from lowtide.jit.hosts.interface import SystemCode
from lowtide.jit.traps.code_map import COMPILED, FOREIGN

_WALK: Final = Struct(
    "Walk",
    end=u64,  # an address in the guard's frame
    has_met_code=boolean,  # the frames before that are Lowtide's own, such as a signal handler's
    foreign_frame=u64,  # where the previous frame starts, if it was a library's
    start=u64,  # the bounds of the outermost frame of a library so far, and where it returns to
    stop=u64,
    return_address=u64,
)


def define_divert_return(system: SystemCode, kind_of_code: Value) -> Value:
    """Define a function that makes the outermost library function of a call return to address zero.

    It takes an address in the guard's frame, and gives whether there was such a function.
    """
    module = system.module
    walk_stack = system.define_stack_walk(_define_visit(module, kind_of_code))
    with module.define(module.declare("divert_return", boolean, [u64])) as b:
        walk, is_done = b.var(_WALK), b.var(False)
        walk.end = b.parameters[0]
        walk_stack(walk.address)
        with b.for_range(walk.start, walk.stop, 8) as address:  # the unwinder does not say where in the frame it is
            word = address.to(Pointer(u64))
            with b.if_(word[0] == walk.return_address):
                word[0] = 0
                is_done.set(True)
        b.ret(is_done)
    return b.function


def _define_visit(module: Module, kind_of_code: Value) -> Value:
    """Define what the unwinder calls for each frame, from the innermost outwards."""
    with module.define(module.declare("visit_frame", boolean, [ptr, u64, u64])) as b:
        walk, pc, sp = b.parameters[0].to(Pointer(_WALK)), b.parameters[1], b.parameters[2]
        with b.if_(walk.has_met_code & (sp > walk.end)):
            b.ret(False)
        kind = kind_of_code(pc)
        with b.if_(kind == COMPILED):
            walk.has_met_code = True
            with b.if_(walk.foreign_frame != 0):
                walk.start, walk.stop, walk.return_address = walk.foreign_frame, sp, pc
        walk.foreign_frame = b.select(walk.has_met_code & (kind == FOREIGN), sp, 0)
        b.ret(True)
    return b.function
