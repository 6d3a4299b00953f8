"""Generate the code of the pool of threads. See Note [The pool] and Note [Stopping a parallel loop]."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.hooks import PARALLEL
from lowtide.builder.module import Module
from lowtide.builder.parallel import RUN_CHUNKS
from lowtide.builder.types import Pointer, Type, boolean, i64, ptr, u64
from lowtide.builder.values import Value
from lowtide.jit import hosts
from lowtide.jit.c_api import call_c
from lowtide.jit.hosts.interface import SystemCode
from lowtide.jit.threads.state import POOL, SEAT
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.state import ABORTED, CALL, RAISED, THREAD, THROWN

_Seat: Final = Pointer(SEAT)
_SPINS: Final = 100_000  # tests of a flag, before a thread that waits for it sleeps
_NAP: Final = 20  # microseconds


def pool_module(catches: bool) -> Module:
    """If it `catches`, what a chunk throws is raised in Python."""
    return _Generator(catches).module


class _Generator:
    """Each `_define` method builds one function, and gives it."""

    def __init__(self, catches: bool) -> None:
        self.module = Module("pool", checks=False)
        self._c = partial(call_c, self.module)
        self._system: SystemCode = hosts.part("code").CODE(self.module)
        self._pool: Any = self.module.variable("pool", POOL)
        self._run_chunk = self._define_run_chunk(catches)
        self._take_chunks = self._define_take_chunks()
        self._come_back = self._define_come_back()
        self._worker = self._define_worker(self._define_serve())
        self._define_run(self._define_lead())

    @contextmanager
    def _function(self, name: str, result: Type | None, *parameters: Type) -> Iterator[Builder]:
        with self.module.define(self.module.declare(name, result, parameters)) as b:
            yield b

    def _this_thread(self) -> Any:
        return self._system.this_thread(self._pool.process).to(Pointer(THREAD))

    def _sit(self, b: Builder, seat: Value) -> None:
        b.atomic_store(b.address_of(seat, "thread"), self._this_thread().to(u64))

    def _guard(self, b: Builder, body: Value, seat: Any) -> None:
        """Call `body(seat)` without the GIL, where another thread can stop it."""
        seat.call = b.var(CALL)
        call_export(self.module, "lowtide.guard_with", seat.call.address, body, seat, True)

    @contextmanager
    def _each_seat(self, b: Builder, first: int) -> Iterator[Any]:
        with b.for_range(first, self._pool.workers + 1) as index:
            yield self._pool.seats[index]

    def _define_run_chunk(self, catches: bool) -> Value:
        with self._function("run_chunk", None, *RUN_CHUNKS.parameters) as b:
            function, environment, chunk = b.parameters
            with b.try_() if catches else nullcontext():
                function(environment, chunk)
            if catches:
                with b._catch_anything() as (is_value, payload):
                    call_export(self.module, "lowtide.stop", THROWN, None, is_value.to(i64), payload)
        return b.function

    def _define_take_chunks(self) -> Value:
        with self._function("take_chunks", None) as b, b.while_(True):
            pool = self._pool
            chunk = b.atomic_update(b.address_of(pool, "next_chunk"), "+", 1)
            with b.if_(chunk >= pool.chunks):
                b.ret()
            self._run_chunk(pool.function, pool.environment, chunk)
        return b.function

    def _define_come_back(self) -> Value:
        """Deal with the exception that a seat's call was stopped with. Only the loop's first is kept."""
        with self._function("come_back", None, _Seat) as b:
            [seat], pool, c = b.parameters, self._pool, self._c
            self._system.lock(pool.lock.address)
            seat.thread = 0
            with b.if_(((pool.has_failed | seat.is_cancelled) == 0) & (seat.is_working != 0)):
                pool.has_failed = 1
                c("PyErr_Fetch", *(b.address_of(pool.error, n) for n in range(3)))
                b.atomic_store(b.address_of(pool, "is_open"), 0)
                with self._each_seat(b, 0) as other:
                    with b.if_(b.all(_is_set(b, other, "is_working"), lambda: _is_set(b, other, "thread"))):
                        other.is_cancelled = 1
                        b.compare_exchange(b.address_of(other.call.address, "cause"), 0, ABORTED)
                        self._system.send_stop(pool.process, other.thread.to(Pointer(THREAD)))
            seat.is_cancelled = 0
            b.atomic_store(b.address_of(seat, "is_working"), 0)
            self._system.unlock(pool.lock.address)
            c("PyErr_Clear")
        return b.function

    # Workers.

    def _define_serve(self) -> Value:
        """Join each loop that begins. This ends only by being stopped."""
        with self._function("serve", None, ptr) as b:
            seat, pool = b.parameters[0].to(_Seat), self._pool
            self._sit(b, seat)
            with b.while_(True):
                loops = b.atomic_load(b.address_of(pool, "loops"))
                b.atomic_store(b.address_of(seat, "is_working"), 1)
                with b.if_(_is_set(b, pool, "is_open")):
                    self._take_chunks()
                b.atomic_store(b.address_of(seat, "is_working"), 0)
                spins = b.var(0)
                with b.while_(lambda: b.atomic_load(b.address_of(pool, "loops")) == loops):
                    spins += 1
                    with b.if_(spins > _SPINS):
                        b.atomic_store(b.address_of(seat, "is_asleep"), 1)
                        with b.if_(b.atomic_load(b.address_of(pool, "loops")) == loops):
                            self._system.wait(seat.semaphore.address)
        return b.function

    def _define_worker(self, serve: Value) -> Value:
        with self._function("worker", ptr, ptr) as b:
            seat = b.parameters[0].to(_Seat)
            state = self._c("PyGILState_Ensure")
            with b.while_(True):
                self._guard(b, serve, seat)
                with b.if_(seat.thread == 0):  # the guard could not set this thread up
                    b.break_()
                self._come_back(seat)
            self._c("PyGILState_Release", state)
            b.ret(None)
        return b.function

    def _start_workers(self, b: Builder) -> None:
        """Start those that are missing. If the system refuses one, the pool makes do with fewer."""
        pool = self._pool
        with b.while_(lambda: pool.workers + 1 < pool.size):
            seat = pool.seats[pool.workers + 1]
            self._system.start_semaphore(seat.semaphore.address)
            with b.if_(self._system.start_thread(b, self._worker, seat.address)):
                pool.workers += 1
            with b.else_():
                pool.size = pool.workers + 1

    # The loop's own thread.

    def _wait_for_workers(self, b: Builder) -> None:
        spins = b.var(0)
        with self._each_seat(b, 1) as seat:
            with b.while_(lambda: _is_set(b, seat, "is_working") | _is_set(b, seat, "is_cancelled")):
                spins += 1
                with b.if_(spins > _SPINS):
                    self._system.sleep(_NAP)

    def _define_lead(self) -> Value:
        """Open the loop to the workers, take part in it, and wait for its end."""
        with self._function("lead", None, ptr) as b:
            pool = self._pool
            self._sit(b, b.parameters[0].to(_Seat))
            b.atomic_store(b.address_of(pool, "is_open"), 1)
            b.atomic_update(b.address_of(pool, "loops"), "+", 1)
            with self._each_seat(b, 1) as seat, b.if_(b.atomic_exchange(b.address_of(seat, "is_asleep"), 0) != 0):
                self._system.post(seat.semaphore.address)
            self._take_chunks()
            b.atomic_store(b.address_of(pool, "is_open"), 0)
            self._wait_for_workers(b)
        return b.function

    def _define_run(self, lead: Value) -> None:
        with self._function(PARALLEL, None, *RUN_CHUNKS.parameters) as b:
            (function, environment, chunks), pool, c = b.parameters, self._pool, self._c
            thread = self._this_thread()
            with b.if_(b.any(~thread.to(boolean), lambda: ~thread.call.to(boolean))):  # Python did not make this call
                with b.for_range(chunks) as chunk:
                    function(environment, chunk)
                b.ret()
            call, is_taken = thread.call, b.address_of(pool, "is_taken")
            thread.call = None  # so that nothing stops this thread while it has the pool
            with b.if_(b.any(chunks < 2, pool.size < 2, lambda: b.atomic_exchange(is_taken, 1) != 0)):
                self._resume(b, thread, call)
                with b.for_range(chunks) as chunk:
                    self._run_chunk(function, environment, chunk)
                b.ret()

            state, seat = c("PyGILState_Ensure"), pool.seats[0]
            self._start_workers(b)
            pool.function, pool.environment, pool.chunks, pool.next_chunk = function, environment, chunks, 0
            seat.is_working = 1
            self._guard(b, lead, seat.address)
            with b.if_(c("PyErr_Occurred").to(boolean)):
                self._come_back(seat.address)
            seat.thread, seat.is_cancelled = 0, 0
            has_failed = pool.has_failed != 0
            with b.if_(has_failed):
                python_thread = c("PyEval_SaveThread")
                self._wait_for_workers(b)
                c("PyEval_RestoreThread", python_thread)
                c("PyErr_Restore", *(pool.error[n] for n in range(3)))
                pool.has_failed = 0
            b.atomic_store(is_taken, 0)
            c("PyGILState_Release", state)
            with b.if_(has_failed):
                call.cause, thread.call = RAISED, call
                call_export(self.module, "lowtide.stop", RAISED, None, 0, 0)
            self._resume(b, thread, call)

    def _resume(self, b: Builder, thread: Value, call: Value) -> None:
        """Make a call the current one again, and heed any reason to stop it that arose while it was not."""
        thread.call = call
        with b.if_(self._pool.process.is_interrupted | (call.cause != 0)):
            self._system.send_stop(self._pool.process, thread)


def _is_set(b: Builder, record: Value, flag: str) -> Value:
    return b.atomic_load(b.address_of(record, flag)) != 0
