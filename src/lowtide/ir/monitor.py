"""Watch a compile: every stage runs through here to be timed, checked and shown."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lowtide.errors import Error, InternalError
from lowtide.ir.attributes import SourceLine
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Function


class Remark:
    """Why a pass did, or did not, do something that it might have."""

    def __init__(
        self, pass_name: str, function: Function, subject: str, done: bool, reason: str, line: SourceLine | None
    ) -> None:
        self.pass_name = pass_name
        self.function = function
        self.subject = subject  # such as "the call to @f"
        self.done = done
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        place = "" if self.line is None else f"{self.line.file}:{self.line.line}:{self.line.column}: "
        verdict = "yes" if self.done else "no"
        return f"{place}{self.pass_name} {self.subject} in {self.function}: {verdict}, {self.reason}"


class Monitor:
    def __init__(
        self,
        verify: bool = False,
        after: Callable[[str, Function], None] | None = None,
        remark: Callable[[Remark], None] | None = None,
    ) -> None:
        self.verify = verify
        self.after = after  # told of each stage that leaves a function's graph whole
        self.remark = remark  # a pass words no remark unless this is set
        self.fuel = Fuel()  # the compile's own, once it has begun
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
