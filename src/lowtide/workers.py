"""Forked processes that each do one task and send back its bytes.

A fork shares the parent's graphs for nothing, where pickling them would cost more than reading them did.
No worker outlives its parent, however that ends.
"""

import fcntl
import os
import select
import signal
from collections.abc import Callable
from typing import NoReturn

from lowtide.errors import InternalError


class _Worker:
    def __init__(self, pid: int, lifeline: int) -> None:
        self.pid = pid
        self.lifeline = lifeline  # the end of a pipe whose closing kills the worker


class Workers:
    def __init__(self) -> None:
        self._running: dict[int, _Worker] = {}  # by the pipe that brings the result

    def __len__(self) -> int:
        return len(self._running)

    def stop(self) -> None:
        """End any that are still running."""
        for worker in self._running.values():
            os.kill(worker.pid, signal.SIGKILL)
        for results in list(self._running):
            self._bury(results)

    def start(self, task: Callable[[], bytes]) -> None:
        (results, to_parent), (from_parent, lifeline) = os.pipe(), os.pipe()
        # An interrupt must find the parent with its books in order, and must not unwind the child's copy of its stack.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pid = os.fork()
            if not pid:
                held = [end for pipe, worker in self._running.items() for end in (pipe, worker.lifeline)]
                _serve(task, to_parent, from_parent, [results, lifeline, *held])
            self._running[results] = _Worker(pid, lifeline)
        except OSError:
            os.close(results)
            os.close(lifeline)
            raise
        finally:
            os.close(to_parent)
            os.close(from_parent)
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)

    def collect(self, wait: bool) -> list[bytes]:
        """What the workers that have finished send. With `wait`, at least one does, if any is running."""
        poll = select.poll()
        for results in self._running:
            poll.register(results, select.POLLIN)
        return [self._receive(results) for results, _ in poll.poll(None if wait and self._running else 0)]

    def _receive(self, results: int) -> bytes:
        with open(results, "rb", closefd=False) as stream:
            data = stream.read()
        status = self._bury(results)
        if status < 0:
            hint = ", perhaps for want of memory: try -j 1" if -status == signal.SIGKILL else ""
            raise InternalError(f"a worker was ended by a signal ({signal.strsignal(-status)}){hint}")
        if status:
            raise InternalError(f"a worker stopped with status {status}")
        return data

    def _bury(self, results: int) -> int:
        worker = self._running.pop(results)
        try:
            return os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])
        finally:
            os.close(results)
            os.close(worker.lifeline)


def _serve(task: Callable[[], bytes], to_parent: int, from_parent: int, inherited: list[int]) -> NoReturn:
    """The child's whole life. Interrupts stay blocked, since the parent answers them for everyone."""
    status = 1
    try:
        # Have the kernel send SIGIO, which is fatal, when the lifeline's other end closes.
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(from_parent, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(from_parent, fcntl.F_SETFL, os.O_ASYNC)
        for end in inherited:
            os.close(end)
        with open(to_parent, "wb") as stream:
            stream.write(task())
        status = 0
    finally:
        os._exit(status)
