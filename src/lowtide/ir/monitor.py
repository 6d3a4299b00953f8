"""Watch a compile: every stage runs through here to be timed, checked and shown."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lowtide.errors import Error, InternalError
from lowtide.ir.module import Function


class Monitor:
    def __init__(self, verify: bool = False, after: Callable[[str, Function], None] | None = None) -> None:
        self.verify = verify
        self.after = after  # told of each stage that leaves a function's graph whole
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, function: Function | None = None, on_graph: bool = False) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
            self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
            if on_graph and function is not None:
                function.body.tidy()
                if self.after is not None:
                    self.after(name, function)
        except (Error, OSError):
            raise
        except Exception as fault:
            where = f"'{name}'" if function is None else f"'{name}', on {function}"
            raise InternalError(f"internal error in {where}: {type(fault).__name__}: {fault}") from fault
