"""Forked processes that each answer one request at a time.

A fork shares the parent's graphs for nothing, where pickling them would cost more than reading them did.
But afterwards both sides copy each page that they write to, so a worker is kept for as long as its copy will do.
No worker outlives its parent, however that ends.
"""

import fcntl
import os
import pickle
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NoReturn, TypeVar

from lowtide.support.errors import InternalError

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class _Worker:
    """A worker's process, and the parent's ends of the pipes to it."""

    def __init__(self, pid: int, requests: int, answers: int, lifeline: int) -> None:
        self.pid = pid
        self.requests = requests
        self.answers = answers
        self.ends = [requests, answers, lifeline]  # closing the last kills the worker
        self.is_busy = False
        self.is_outdated = False


class Workers(Generic[Request, Answer]):
    """A pool that forks a worker whenever a request finds none idle. Each answers with `serve`."""

    def __init__(self, serve: Callable[[Request], Answer]) -> None:
        self._serve = serve
        self._workers: list[_Worker] = []

    def busy(self) -> int:
        return sum(worker.is_busy for worker in self._workers)

    def send(self, request: Request) -> None:
        """Send a request to a worker that is idle, or else to a new one."""
        worker = next((worker for worker in self._workers if not worker.is_busy), None) or self._fork()
        worker.is_busy = True
        with suppress(BrokenPipeError):  # `collect` says what became of it
            _write(request, worker.requests)

    def outdate(self) -> None:
        """Have each worker end once it has answered, since this process is about to differ from its copy."""
        for worker in self._workers:
            worker.is_outdated = True

    def collect(self, wait: bool) -> list[Answer]:
        """Give the answers that are ready. With `wait` there is at least one, if any worker is busy."""
        busy = {worker.answers: worker for worker in self._workers if worker.is_busy}
        poll = select.poll()
        for end in busy:
            poll.register(end, select.POLLIN)
        return [self._receive(busy[end]) for end, _ in poll.poll(None if wait and busy else 0)]

    def stop(self) -> None:
        for worker in self._workers:
            os.kill(worker.pid, signal.SIGKILL)
        for worker in list(self._workers):
            self._reap(worker)

    def _fork(self) -> _Worker:
        (from_parent, requests), (answers, to_parent), (watched, lifeline) = os.pipe(), os.pipe(), os.pipe()
        # An interrupt must not come before the parent has listed the child, nor unwind the child's copy of its stack.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._workers.append(_Worker(os.fork(), requests, answers, lifeline))
            if not self._workers[-1].pid:
                self._work(from_parent, to_parent, watched)
            return self._workers[-1]
        except OSError:
            _close([requests, answers, lifeline])
            raise
        finally:
            _close([from_parent, to_parent, watched])
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)

    def _work(self, requests: int, answers: int, lifeline: int) -> NoReturn:
        """Serve requests in the child until it is ended. Interrupts stay blocked, since the parent handles them."""
        try:
            # Have the kernel send SIGIO, which is fatal, when the lifeline's other end closes.
            signal.signal(signal.SIGIO, signal.SIG_DFL)
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
            _close([end for worker in self._workers for end in worker.ends])
            with open(requests, "rb") as stream:
                while True:
                    _write(self._serve(pickle.load(stream)), answers)
        finally:
            os._exit(1)

    def _receive(self, worker: _Worker) -> Answer:
        try:
            with open(worker.answers, "rb", closefd=False) as stream:
                answer: Answer = pickle.load(stream)
        except (EOFError, pickle.UnpicklingError):
            raise InternalError(_describe_exit(self._reap(worker))) from None
        worker.is_busy = False
        if worker.is_outdated:
            self._reap(worker)
        return answer

    def _reap(self, worker: _Worker) -> int:
        """End a worker, if it has not ended, and give its exit status."""
        self._workers.remove(worker)
        _close(worker.ends)
        return os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])


def _write(message: object, end: int) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)  # all of it first, so that the reader is not kept waiting
    with open(end, "wb", closefd=False) as stream:
        stream.write(data)


def _close(ends: list[int]) -> None:
    for end in ends:
        os.close(end)


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"a worker stopped with status {status}"
    hint = ", perhaps for want of memory: try -j 1" if -status == signal.SIGKILL else ""
    return f"a worker was ended by a signal ({signal.strsignal(-status)}){hint}"
