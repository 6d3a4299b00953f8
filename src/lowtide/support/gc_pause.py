"""Pause Python's cyclic collector. A compile, like the compiler's import, makes few cycles and very many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from lowtide.support.locks import ReentrantLock


class _Pause:
    """A context manager that pauses the collector. The pause is process-wide, so its holders are counted."""

    def __init__(self) -> None:
        self._lock = ReentrantLock()
        self._holders = 0
        self._was_enabled = False
        self._is_for_good = False

    def make_permanent(self) -> None:
        """Stop the collector, in a process that is Lowtide's own.

        What one holder leaves is collected when the next one comes, so that the last one's garbage never is.
        """
        gc.disable()
        self._is_for_good = True

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                if self._is_for_good:
                    gc.collect()
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._holders += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders and self._was_enabled:
                gc.enable()


COLLECTOR_PAUSE = _Pause()


@contextmanager
def importing() -> Iterator[None]:
    """Pause the collector for an import, and move what that makes, which lasts, to the oldest generation."""
    with COLLECTOR_PAUSE:
        yield
        if not gc.get_freeze_count():  # what the program itself has frozen must stay so
            gc.freeze()
            gc.unfreeze()
