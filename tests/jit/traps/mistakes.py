"""Libraries that go wrong in every way, and a seeded run of random mistakes: `python -m tests.jit.traps.mistakes`."""

import array
import ctypes
import gc
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import lowtide
from lowtide import cmm, i64, ptr

NATIVE = """
@count = global i64 0
@blank = global [4000 x i8] zeroinitializer
@format = constant [7 x i8] c"%f %ld\\00"
@message = constant [25 x i8] c"100%% bad: %lld and %llu\\00"
declare void @llvm.trap()
declare void @lowtide_check_failed(i32, ptr, i64, i64) noreturn
declare i64 @ask(i64)
declare i64 @strlen(ptr)
declare i32 @strcmp(ptr, ptr)
declare void @qsort(ptr, i64, i64, ptr)
declare i32 @usleep(i32)
declare void @abort()
declare void @__assert_fail(ptr, ptr, i32, ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)


define i64 @divide(i64 %x, i64 %y) {
  %q = sdiv i64 %x, %y
  ret i64 %q
}
define i128 @divide_wide(i128 %x, i128 %y) {
  %q = sdiv i128 %x, %y
  ret i128 %q
}
define i64 @peek(ptr %p) {
  %x = load i64, ptr %p
  ret i64 %x
}
define void @poke(ptr %unused, i64 %address) {
  %p = inttoptr i64 %address to ptr
  store i64 1, ptr %p
  ret void
}
define i64 @length(ptr %p) {
  %n = call i64 @strlen(ptr %p)
  ret i64 %n
}
define void @call(ptr %f) {
  call void %f()
  ret void
}
declare ptr @localtime_r(ptr, ptr)
define void @date_to(i64 %address) {
  %p = inttoptr i64 %address to ptr
  call ptr @localtime_r(ptr @count, ptr %p)
  ret void
}
define void @trap() {
  call void @llvm.trap()
  unreachable
}
define void @give_up() {
  call void @abort()
  unreachable
}
define void @assert(ptr %condition, ptr %file) {
  call void @__assert_fail(ptr %condition, ptr %file, i32 7, ptr null)
  unreachable
}
define void @check(i32 %kind) {
  call void @lowtide_check_failed(i32 %kind, ptr @message, i64 -1, i64 -1)
  unreachable
}
define i64 @deep(i64 %n, ptr %each) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
more:
  call void %each()
  %m = sub i64 %n, 1
  %x = call i64 @deep(i64 %m, ptr %each)
  %y = mul i64 %x, 3
  %z = xor i64 %y, %n
  ret i64 %z
end:
  ret i64 0
}
define void @huge_frame() {
  %p = alloca [1500000000 x i8]
  store volatile i8 1, ptr %p
  ret void
}
define void @frame_of(i64 %size) {
  %p = alloca i8, i64 %size
  store volatile i8 1, ptr %p
  ret void
}
define void @nothing() {
  ret void
}
define void @allocate() {
  call void @qsort(ptr @blank, i64 2, i64 2000, ptr @strcmp) ; which uses malloc and free for so large an element
  ret void
}
define void @print() {
  %p = alloca [64 x i8]
  %n = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %p, i64 64, ptr @format, double 1.5, i64 2)
  ret void
}
define void @sleep() {
  %r = call i32 @usleep(i32 900000)
  ret void
}
define void @call_back() {
  %x = call i64 @ask(i64 1)
  ret void
}
define void @repeat(ptr %each, ptr %stop) {
  br label %loop
loop:
  call void %each()
  %n = load volatile i64, ptr @count
  %m = add i64 %n, 1
  store volatile i64 %m, ptr @count
  %flag = load volatile i8, ptr %stop
  %done = icmp ne i8 %flag, 0
  br i1 %done, label %end, label %loop
end:
  ret void
}
define i64 @inverse(i64 %x) {
  %y = call i64 @ask(i64 %x)
  store volatile i64 %x, ptr @count
  ret i64 %y
}
"""
ON_WINDOWS = sys.platform == "win32"
if ON_WINDOWS:
    NATIVE = NATIVE.replace("900000", "900").replace("usleep", "Sleep")
    NATIVE = NATIVE.replace("(ptr @count, ptr %p)", "(ptr %p, ptr @count)").replace("localtime_r", "_gmtime64_s")
NEVER = bytes(1)  # as the flag that ends `repeat`


def native(**options) -> lowtide.Library:
    return lowtide.jit(NATIVE, **{"symbols": {"ask": lambda x: 100 // x}, **options})


def collected(**options) -> lowtide.Library:
    """`churn` keeps an old array full of young records, so that it is always in a write barrier or a collection."""
    module, Box = cmm.Module(), cmm.Record("Box", x=i64)
    boxes = module.variable("boxes", cmm.Array[Box])
    strlen = module.foreign("strlen", i64, [ptr])

    @module.function
    def start(b):
        boxes.set(b.new(cmm.Array[Box], 100))
        with b.for_range(100) as i:
            boxes[i] = b.new(Box, x=i)

    @module.function
    def churn(b, turns: i64):
        with b.for_range(turns) as i:
            boxes[i % 100] = b.new(Box, x=i % 100)

    @module.function
    def spin(b):
        with b.while_(True):
            boxes[0].x = 0

    @module.function
    def total(b) -> i64:
        s = b.var(0)
        with b.for_range(100) as i:
            s += boxes[i].x
        b.ret(s)

    @module.function
    def length(b, p: ptr) -> i64:
        boxes[1] = b.new(Box, x=1)
        b.ret(strlen(p))

    library = lowtide.jit(module, **options)
    library.start()
    return library


def _interrupt_by_timer(delay: float) -> None:
    """Windows calls `raise` in a thread of its own, as it calls the same handlers for Ctrl-C."""
    kernel, handle, raise_ = ctypes.CDLL("kernel32"), ctypes.c_void_p(), ctypes.CDLL("ucrtbase")["raise"]
    assert kernel.CreateTimerQueueTimer(ctypes.byref(handle), None, raise_, signal.SIGINT, int(1000 * delay), 0, 0)


@contextmanager
def interrupter() -> Iterator[Callable[[float], object]]:
    """Gives a function that asks for a SIGINT after so many seconds. It comes from a process, which needs no GIL."""
    if ON_WINDOWS:
        yield _interrupt_by_timer
        return
    receive, send = os.pipe()
    parent = os.getpid()
    if not (child := os.fork()):
        os.close(send)
        while request := os.read(receive, 8):
            time.sleep(array.array("d", request)[0])
            os.kill(parent, signal.SIGINT)
        os._exit(0)
    try:
        yield lambda delay: os.write(send, array.array("d", [delay]))
    finally:
        os.close(send)
        os.close(receive)
        os.waitpid(child, 0)


class _MallocStatistics(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f in_use g h".split()]


def bytes_in_use() -> int:
    """An estimate from `malloc`, Python and the count of mappings. Under QEMU, the resident size is QEMU's."""
    gc.collect()
    if ON_WINDOWS:
        return 64 * sys.getallocatedblocks()
    statistics = ctypes.CFUNCTYPE(_MallocStatistics)(("mallinfo2", ctypes.CDLL(None)))()
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return statistics.in_use + statistics.mapped + 64 * sys.getallocatedblocks() + 8192 * mappings


class Run:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.libraries = [native(), native(release_gil=True)]
        self.heap = collected(release_gil=True, max_heap=1 << 22)
        self.errors: list[BaseException] = []

    def make_a_mistake(self, chance: random.Random) -> None:
        library, buffer, n = chance.choice(self.libraries), bytearray(8), chance.randrange(1, 1000)
        each = chance.choice([library.nothing, library.allocate, library.print]).address
        mistakes = [
            (lowtide.Failure, library.peek, None),
            (lowtide.Failure, library.poke, buffer, n),
            (lowtide.Failure, library.length, n),
            (lowtide.Failure, library.call, n & ~3),
            (lowtide.Failure, library.trap),
            (lowtide.Failure, self.heap.length, n),
            (lowtide.Failure, library.trap.ctypes),
            (IndexError, library.check, 1),
            (ZeroDivisionError, library.divide, n, 0),
            (ZeroDivisionError, library.inverse, 0),
            (TypeError, library.divide, 1.5, n),
            (OverflowError, library.divide, 1 << 70, n),
            (RecursionError, library.huge_frame),
        ]
        if threading.current_thread() is not threading.main_thread():  # whose stack takes too long to fill
            mistakes.append((RecursionError, library.deep, -1, each))
        kind, function, *arguments = chance.choice(mistakes)
        with pytest.raises(kind):
            function(*arguments)
        buffer.append(0)
        assert (library.divide(7 * n, n), library.inverse(n), self.heap.total()) == (7, 100 // n, 4950)

    def work(self, number: int, count: int) -> None:
        chance = random.Random(f"{self.seed} {number}")
        try:
            for _ in range(count):
                self.make_a_mistake(chance)
        except BaseException as error:
            self.errors.append(error)

    def round(self, number: int, interrupt: Callable[[float], object]) -> None:
        chance = random.Random(f"{self.seed} round {number}")
        threads = [threading.Thread(target=self.work, args=(3 * number + i, 200)) for i in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(25):
            library = chance.choice(self.libraries)
            steps = [library.nothing, library.allocate, library.print, library.sleep, library.call_back]
            loops = [partial(library.repeat, step.address, NEVER) for step in steps]
            loop = chance.choice([*loops, partial(self.heap.churn, 1 << 60), self.heap.spin])
            with pytest.raises(KeyboardInterrupt):
                interrupt(chance.uniform(0, 0.002))
                loop()
            self.make_a_mistake(chance)
        for thread in threads:
            thread.join()
        assert not self.errors, self.errors


def main(seed: int, rounds: int) -> None:
    """Prints by how many bytes the process grew after the first two rounds."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.stack_size(1 << 18)
    run, sizes = Run(seed), []
    run.heap.churn(1 << 20)
    with interrupter() as interrupt:
        for number in range(rounds):
            run.round(number, interrupt)
            sizes.append(bytes_in_use())
    print(sizes[-1] - sizes[1])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
