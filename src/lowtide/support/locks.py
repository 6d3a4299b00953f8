"""A lock that Ctrl-C cannot leave held."""

from _thread import RLock


class ReentrantLock(RLock):  # type: ignore[misc]
    """From Python 3.14, a signal's handler may raise between a built-in `__enter__` and the block that it guards.

    No handler runs as a function in Python returns, nor as a loop takes its next item.
    """

    __slots__ = ()

    def __enter__(self) -> None:  # type: ignore[override]
        for _ in iter(self.acquire, None):
            return
