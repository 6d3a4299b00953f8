"""Generate the calls of Linux and glibc that POSIX does not settle, or that other systems lack."""

from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import Struct, i32, ptr, u32
from lowtide.builder.values import Value
from lowtide.jit.hosts.linux.traps import MONOTONIC_CLOCK, SIGNALS
from lowtide.jit.hosts.posix.code import SIGNATURES, TIME, Context, PosixCode
from lowtide.support.host import machine

TIMER_SETTING: Final = Struct("itimerspec", interval=TIME, first=TIME)
_CONTEXTS: Final = {
    "x86_64": Context(program_counter=168, stack_pointer=160, first_argument=104, link_register=None),
    "aarch64": Context(program_counter=440, stack_pointer=432, first_argument=184, link_register=424),
}


class _LinuxCode(PosixCode):
    signals = SIGNALS
    context = _CONTEXTS[machine()]
    monotonic_clock = MONOTONIC_CLOCK
    errno_location = "__errno_location"
    signatures = SIGNATURES | {
        "pthread_mutex_lock": (i32, [ptr]),
        "pthread_mutex_unlock": (i32, [ptr]),
        "sem_init": (i32, [ptr, i32, u32]),
        "sem_post": (i32, [ptr]),
        "sem_wait": (i32, [ptr]),
        "timer_settime": (i32, [ptr, i32, ptr, ptr]),
    }

    def lock(self, lock: Value) -> None:
        self.call("pthread_mutex_lock", lock)

    def unlock(self, lock: Value) -> None:
        self.call("pthread_mutex_unlock", lock)

    def start_semaphore(self, semaphore: Value) -> None:
        self.call("sem_init", semaphore, 0, 0)

    def wait(self, semaphore: Value) -> None:
        self.call("sem_wait", semaphore)

    def post(self, semaphore: Value) -> None:
        self.call("sem_post", semaphore)

    def set_timer(self, b: Builder, thread: Any, milliseconds: Any) -> None:
        setting = b.var(TIMER_SETTING)
        setting.first.nanoseconds = setting.interval.nanoseconds = milliseconds * 1_000_000
        self.call("timer_settime", thread.timer, 0, setting.address, None)


def chain_module() -> Module:
    return _LinuxCode(Module("chain")).define_chain()


CODE: Final = _LinuxCode
