"""The records that Python, the guard and the signal handlers share. See Note [Leaving compiled code]."""

from typing import Final

from lowtide.builder.types import FixedArray, Pointer, Signature, Struct, boolean, i32, i64, ptr, u64

RESERVE_SIZE: Final = 1 << 16  # see Note [The stack's reserve]
LOCK: Final = FixedArray(u64, 8)  # room for any system's, as is the next
JUMP_BUFFER: Final = FixedArray(u64, 40)

# Why a call was stopped. The kinds of `builder/failed_checks.py`, which are positive, are causes too.
RAISED: Final = -1  # Python's exception is already set
FAULT: Final = -2  # `a` is the signal, and `b` the address
OUT_OF_STACK: Final = -3
THROWN: Final = -4  # `a` is whether it was a value of the builder's, and `b` that value
ABORTED: Final = -5  # for a failed `assert`, the message is its condition, `a` its file's name and `b` its line
FREED: Final = -6  # see Note [Addresses that outlive their code]

CALL: Final = Struct(
    "Call",
    registers=JUMP_BUFFER,
    stack=u64,  # an address in the guard's frame
    cause=i32,
    message=ptr,
    a=i64,
    b=i64,
    python_thread=ptr,  # its state, if the GIL was released
    cannot_trap=boolean,  # as a native function's cannot, by a division or an instruction, though it may fault
    deadline=i64,  # if it is not zero, see Note [Called back by a library]
)

THREAD: Final = Struct(
    "Thread",
    call=Pointer(CALL),  # the current one, or null while Python runs
    identity=u64,
    timer=ptr,
    has_timer=boolean,
    is_waiting=boolean,  # for control to come back to compiled code; see Note [Stopping at a safe place]
    is_reserve_open=boolean,  # see Note [The stack's reserve]
    reserve=u64,
    reserve_size=u64,
)

HANDLER: Final = Struct("Handler", signal=i32, flags=i32, code=u64)

# See Note [Leaving with no guard].
REPORT: Final = Struct("Report", cause=i32, message=ptr, a=i64, b=i64)
MAY_LEAVE_LIBRARY: Final = Signature(boolean, [ptr, boolean])  # a fault's context, and whether there is a current call
# That context or null, whether the fault was a call of a bad address, and a report's fields.
LEAVE_UNGUARDED: Final = Signature(boolean, [ptr, boolean, i32, ptr, i64, i64])

PROCESS: Final = Struct(
    "Process",
    thread_key=u64,  # under which each thread has its record
    stop_signal=i32,  # which makes a thread look for a reason to stop
    main_thread=Pointer(THREAD),
    is_interrupted=boolean,  # by a signal whose Python handler may not have run yet
    prepare=ptr,  # a Python function, which sets up this thread and the signal handlers
    report=ptr,  # a Python function, which raises the exception for a cause
    classify=ptr,  # and one which gives a class that needs no arguments to be that exception
    may_leave_library=MAY_LEAVE_LIBRARY,  # these two are null until the system's `rescue` is loaded
    leave_unguarded=LEAVE_UNGUARDED,
    orphan=Pointer(REPORT),  # of a mistake in a thread that is not Python's, until it is raised
    handlers=FixedArray(HANDLER, 8),  # as `prepare` left them
    last_call=i64,  # its time, in nanoseconds
    checks=i32,  # how often the handlers have been checked of late
    was_check_partial=boolean,  # the last time, since it was for a call that cannot trap
    code_map=ptr,
    lock=LOCK,  # over the next two, and the protection of code
    waiting=i32,  # the number of threads that are
    is_code_blocked=boolean,
)
