"""Run code in a loaded program's heap, and keep hold of its objects from Python.

Note [Pointers in Python]
An object's address is good only until the next run or allocation, either of which may collect. Whatever must
last longer is behind a `Handle`. All this happens inside `with heap.lock`, which keeps other threads out.

Note [Calling back]
During a safe call to C the heap is in order, and its stack rests on the caller's frames. A callback may then start a
run of its own above them. If that is left in the middle, only its part of the stack is given up.
"""

import ctypes
import sys
from array import array
from collections.abc import Callable
from ctypes import c_uint64
from functools import cache, partial
from threading import get_ident
from typing import Final, NamedTuple, NoReturn
from weakref import WeakSet

from lowtide.builder.types import Signature, u64
from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.jit.calls import THREAD, Caller
from lowtide.jit.failures import ArgumentError, Failure, OutOfHeap, OutOfStack, WrongType
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import HOST
from lowtide.jit.runtime import Flags, Status, runtime_symbols
from lowtide.support.errors import Error
from lowtide.support.locks import ReentrantLock

_RUN: Final = Signature(u64, [u64] * 4)
_HEAPS: Final["WeakSet[Heap]"] = WeakSet()


class Limits(NamedTuple):
    max_heap: int  # or zero, for the default
    max_stack: int
    gc_stress: bool


@cache
def _in_runtime(name: str, count: int) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(c_uint64, *[c_uint64] * count)(runtime_symbols()[f"lowtide_{name}"])


def _call_runtime(name: str, *arguments: int) -> int:
    return _in_runtime(name, len(arguments))(*arguments)


def read_word(address: int) -> int:
    return c_uint64.from_address(address).value


def read_bytes(byte_array: int) -> bytes:
    return ctypes.string_at(byte_array + 2 * WORD_SIZE, read_word(byte_array + WORD_SIZE))


class Heap:
    """One instance of the runtime, with its heap and its stack. See Note [Pointers in Python]."""

    def __init__(self, image: Image, limits: Limits, release_gil: bool) -> None:
        flags = Flags.ARRAY_BARRIERS | (Flags.STRESS if limits.gc_stress else 0)
        self._state = _call_runtime("create", limits.max_heap, limits.max_stack, flags)
        if not self._state:
            raise OutOfHeap("the system has no room for the heap and the stack: try a lower max_stack")
        image.when_dropped(partial(_call_runtime, "destroy", self._state))  # which puts back the image's CAFs
        self._images: list[Image] = []
        self._limits = limits
        self._prints = False
        self._lock = ReentrantLock()
        self._runner: int | None = None  # the thread that is running code in it
        self._abandoned = 0  # where on the stack the last run began, if it may have been left in the middle
        self._why_unusable = ""  # empty while it can be used
        self._raised: BaseException | None = None  # by a callback, during this run
        self._apply, self._call = (
            Caller(name, runtime_symbols()[name], _RUN, release_gil, False, None).with_entry()
            for name in ("lowtide_apply", "lowtide_call")
        )
        self.addresses: dict[str, int] = {}
        self.dropped: list[int] = []  # handles, since one may be dropped by any thread at any time
        self.add_image(image)
        _HEAPS.add(self)

    def add_image(self, image: Image) -> None:
        """Keep some code for as long as the heap, whose objects may point into it."""
        self._images.append(image)
        self._prints |= any(name.startswith(("lowtide_put_", "fwrite")) for name in image.imports)
        self.addresses |= image.addresses

    @property
    def lock(self) -> ReentrantLock:
        """The lock to hold while using the heap. `with` releases it whenever Ctrl-C comes, as no Python wrapper can."""
        if self._runner == get_ident() and not _call_runtime("resting_place", self._state):
            raise Failure("a function that this library's code has called in this way cannot use the library")
        if self._runner == get_ident() and self._raised is not None:
            raise self._raised
        if self._why_unusable:
            raise Failure(f"this library cannot be used any more: {self._why_unusable}")
        return self._lock

    def _catch_up(self) -> None:
        """Recover from a run that was left in the middle, and release the handles that have been dropped."""
        if self._abandoned:
            if not _call_runtime("abandon", self._state, self._abandoned):
                self._retire("the collector met an invalid pointer")
            self._abandoned = 0
        while self.dropped:
            _call_runtime("release", self._state, self.dropped.pop())

    def _retire(self, why: str) -> None:
        self._why_unusable = why
        self._images[0].keep_for_good()  # since even to free the heap means following its pointers

    def _after_fork(self) -> None:
        """Let a forked child go on without the threads that it has lost."""
        if self._runner not in (None, get_ident()):
            self._retire("another thread was running its code when this process was forked")
        elif self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = ReentrantLock()

    def _interrupt(self, error: BaseException) -> None:
        """End the run when the callback returns. Native code in between pays no heed, so its next callback raises."""
        if self._raised is not None:
            raise self._raised
        self._raised = error
        self._catch_up()
        _call_runtime("interrupt", self._state)

    def apply(self, closure: int, signature: bytes, words: "array[int]", explain: Callable[[int], Error]) -> int:
        """Apply a closure to some words, and give its result. `explain` makes the error for an uncaught exception."""
        letters = ctypes.c_char_p(signature)
        self._run(self._apply, explain, closure, c_uint64.from_buffer(letters).value, words.buffer_info()[0])
        return words[0]

    def call(self, code: int, words: "array[int]", explain: Callable[[int], Error]) -> None:
        self._run(self._call, explain, code, words.buffer_info()[0], 0)

    def _run(self, entry: Callable[..., int], explain: Callable[[int], Error], *arguments: int) -> None:
        if self._prints and sys.stdout is not None:
            sys.stdout.flush()  # the runtime flushes C's stream afterwards, so the two stay in order
        self._catch_up()
        outer, runner, start = THREAD.interrupt, self._runner, _call_runtime("resting_place", self._state)
        try:
            THREAD.interrupt, self._runner = self._interrupt, get_ident()
            status = entry(self._state, *arguments)
            if self._raised is not None:
                raise self._raised
        except BaseException:
            self._abandoned = start
            raise
        finally:
            self._runner, self._raised, THREAD.interrupt = runner, None, outer
            self._catch_up()
        if status == Status.UNCAUGHT:
            raise explain(self.last_exception())
        if status == Status.OUT_OF_HEAP:
            self._raise_out_of_heap()
        if status == Status.OUT_OF_STACK:
            limit = self._limits.max_stack
            raise OutOfStack(
                f"out of stack: {f'max_stack is {limit} bytes' if limit else 'max_stack can raise its limit'}"
            )
        if status == Status.INTERRUPTED:
            raise Failure(
                "this value was lost when a Python function raised, or the code was stopped, as it was computed"
            )
        if status == Status.WRONG_TYPE:
            raise WrongType("compiled code used an `object` as a value of a type that it does not have")
        if status != Status.DONE:
            raise Failure("a value needs itself in order to be computed")

    def _raise_out_of_heap(self) -> NoReturn:
        limit = self._limits.max_heap
        raise OutOfHeap(f"out of heap: {f'max_heap is {limit} bytes' if limit else 'max_heap can raise its limit'}")

    def allocate(self, size: int) -> int:
        self._catch_up()
        return _call_runtime("allocate", self._state, size) or self._raise_out_of_heap()

    def hold(self, pointer: int) -> "Handle":
        self._catch_up()
        return Handle(self, _call_runtime("hold", self._state, pointer) or self._raise_out_of_heap())

    def last_exception(self) -> int:
        return _call_runtime("exception", self._state)

    def hold_statics(self, table: int) -> None:
        _call_runtime("hold_statics", self._state, table)

    def held(self, number: int) -> int:
        return _call_runtime("held", self._state, number)

    def write(self, slot: int, pointer: int) -> None:
        _call_runtime("write", self._state, slot, pointer)


def _after_fork() -> None:
    for heap in _HEAPS:
        heap._after_fork()


HOST.at_fork(after_in_child=_after_fork)


class Handle:
    """A root, which keeps an object alive and follows it as it moves."""

    __slots__ = ("_number", "heap")

    def __init__(self, heap: Heap, number: int) -> None:
        self.heap = heap
        self._number = number

    @property
    def pointer(self) -> int:
        return self.heap.held(self._number)

    def __del__(self) -> None:
        self.heap.dropped.append(self._number)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a value in a library's heap cannot be copied or pickled")
