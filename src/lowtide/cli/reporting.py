"""What the `lowtide` command checks and says during a compile."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from lowtide.cli.flags import PRINTABLE
from lowtide.cli.progress import ProgressLine
from lowtide.ir.module import Function
from lowtide.ir.monitor import Monitor


def wants_reports(flags: Namespace) -> bool:
    return bool(flags.print_after or flags.remarks or flags.time_passes)


@contextmanager
def reporting(flags: Namespace) -> Iterator[Monitor]:
    printed = PRINTABLE if "all" in flags.print_after else flags.print_after

    def after(stage: str, function: Function) -> None:
        if flags.verify:
            from lowtide.analysis.verifier import verify

            verify(function.body)
        if stage in printed:
            from lowtide.frontends.llvm.printer import print_function

            _say(f"; {function} after {stage}\n{print_function(function)}")

    with ProgressLine(wanted=not wants_reports(flags)) as line:
        monitor = Monitor(flags.verify, after, _say if flags.remarks else None, line.show)
        monitor.seconds = {} if flags.time_passes else None
        yield monitor
    if monitor.seconds is not None:
        total = sum(monitor.seconds.values())
        for name, seconds in [*monitor.seconds.items(), ("total", total)]:
            _say(f"{name:<16}{seconds:8.3f} s {seconds / total:7.1%}")


def _say(report: object) -> None:
    print(report, file=sys.stderr)
