"""Watch a compile: every stage runs through here to be timed, checked and shown."""

import sys
from collections.abc import Callable
from time import perf_counter

from lowtide.ir.attributes import SourceLine
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.support.errors import Error, InternalError, Place

Progress = Callable[[str, int, int], None]  # told of some work, and how many functions of how many are through it
Naming = Callable[[Function, object, Node | Block], None]  # told what a reader has made of a variable or a label


class Remark:
    """Why a pass did, or did not, do something that it might have."""

    def __init__(
        self,
        pass_name: str,
        function: Function,
        subject: str,
        done: bool,
        reason: str,
        line: SourceLine | None,
        at: Node | Block | None = None,
    ) -> None:
        self.pass_name = pass_name
        self.function = function
        self.subject = subject  # such as "the call to @f"
        self.done = done
        self.reason = reason
        self.line = line
        self.at = at  # the call, or the loop's header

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
        progress: Progress | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self.verify = verify
        self.after = after  # told of each stage that leaves a function's graph whole
        self.remark = remark  # a pass words no remark unless this is set
        self.progress = progress or _ignore_progress
        self.warn = warn or _print_warning  # told of each warning that the input itself asks for
        self.warn_of_assembly: Callable[[str, Place | None], None] = _print_placed_warning  # for the assembler
        self.show: Callable[[str, object], None] | None = None  # given a Cmm module, or a Job, after a stage
        self.before: Callable[[str, Function | None], None] | None = None  # told of each stage as it starts
        self.idle: Callable[[str, Function], None] | None = None  # told of an idle pass, in place of `after`
        self.naming: Naming | None = None
        self.fuel = Fuel()  # the compile's own, once it has begun
        self.seconds: dict[str, float] | None = None  # if it is set, the time of each stage is added to it

    def stage(self, name: str, function: Function | None = None, on_graph: bool = False) -> "Stage":
        """Begin a stage, in a `with` statement. `on_graph` says that it leaves the function's graph whole."""
        if self.before is not None:
            self.before(name, function)
        return Stage(self, name, function, on_graph)


def _print_warning(cause: str) -> None:
    print(f"warning: {cause}", file=sys.stderr)


def _print_placed_warning(cause: str, place: Place | None) -> None:
    print("" if place is None else f"{place.file}:{place.line}:{place.column}: ", end="", file=sys.stderr)
    _print_warning(cause)


def _ignore_progress(work: str, done: int, total: int) -> None:
    pass


class Stage:
    __slots__ = ("_function", "_monitor", "_name", "_on_graph", "_start", "changed")

    def __init__(self, monitor: Monitor, name: str, function: Function | None, on_graph: bool) -> None:
        self._monitor = monitor
        self._name = name
        self._function = function
        self._on_graph = on_graph
        self._start = 0.0 if monitor.seconds is None else perf_counter()
        self.changed = True  # a pass that has found nothing to do says so here

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, kind: object, fault: BaseException | None, traceback: object) -> None:
        if fault is not None:
            self._blame(fault)
            return
        monitor, name, function = self._monitor, self._name, self._function
        if monitor.seconds is not None:
            monitor.seconds[name] = monitor.seconds.get(name, 0.0) + perf_counter() - self._start
        if self._on_graph and function is not None:
            try:
                function.body.tidy()
                if not self.changed and monitor.idle is not None:
                    monitor.idle(name, function)
                elif monitor.after is not None:
                    monitor.after(name, function)
            except Exception as late_fault:
                self._blame(late_fault)
                raise

    def _blame(self, fault: BaseException) -> None:
        """Raise whatever is Lowtide's own fault again, with the stage and the function."""
        if isinstance(fault, Exception) and not isinstance(fault, (Error, OSError)):
            where = f"'{self._name}'" if self._function is None else f"'{self._name}', on {self._function}"
            raise InternalError(f"internal error in {where}: {type(fault).__name__}: {fault}") from fault
