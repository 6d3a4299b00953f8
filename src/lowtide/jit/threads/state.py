"""The records of the pool of threads. See Note [The pool]."""

from typing import Final

from lowtide.builder.outlining import OUTLINED
from lowtide.builder.types import FixedArray, Pointer, Struct, i32, ptr, u8, u64
from lowtide.jit.traps.state import CALL, LOCK, PROCESS

MOST_THREADS: Final = 256

SEAT: Final = Struct(
    "Seat",
    call=CALL,  # the record of the thread's guarded call
    thread=u64,  # its record: zero until that call has begun, and once the thread has come back from it
    is_working=u8,  # and so may be using the loop's environment
    is_cancelled=u8,  # another thread has stopped its call, which it has yet to come back from
    is_asleep=u8,
    semaphore=FixedArray(u64, 13),  # any system's, with room to keep the next seat off this one's cache lines
)

POOL: Final = Struct(
    "Pool",
    seats=FixedArray(SEAT, MOST_THREADS),  # the first is for the loop's own thread
    process=Pointer(PROCESS),
    size=i32,  # how many threads there should be
    workers=i32,  # how many have been started
    is_taken=u8,
    is_open=u8,  # whether a worker may join the loop
    lock=LOCK,  # held by a thread that has come back from a stopped call
    has_failed=u8,
    error=FixedArray(ptr, 3),  # as `PyErr_Fetch` gives it
    loops=u64,  # how many have begun
    function=OUTLINED,
    environment=ptr,
    chunks=u64,
    next_chunk=u64,
)
