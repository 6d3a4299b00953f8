"""Pause Python's cyclic collector. A compile, like the compiler's import, makes few cycles and very many objects."""

import gc
from _thread import allocate_lock


class _Pause:
    """For a `with` statement. The pause is process-wide, so its holders are counted."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._holders = 0
        self._was_enabled = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._holders += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders and self._was_enabled:
                gc.enable()


COLLECTOR_PAUSE = _Pause()
