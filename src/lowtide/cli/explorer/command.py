"""Compile with a recorder listening, and give the page."""

import re
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from lowtide.cli.explorer.listing import History
from lowtide.cli.explorer.page import write_page
from lowtide.cli.explorer.recorder import Recorder
from lowtide.codegen.target import Target
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.stg.spelling import demangle
from lowtide.ir.module import Module
from lowtide.ir.monitor import Monitor
from lowtide.support.errors import InputError, UsageError
from lowtide.support.inputs import Input
from lowtide.support.version import PRODUCER


def page_of(histories: list[History], target: Target, paths: Sequence[str], level: int) -> bytes:
    title = ", ".join(Path(path).name for path in paths)
    details = f"{target.name} · -O{level} · {PRODUCER}"
    return write_page(histories, title, details, lambda cause: print(f"lowtide: warning: {cause}", file=sys.stderr))


def record(
    inputs: Sequence[Input], options: Options, monitor: Monitor, patterns: Sequence[str] = ()
) -> tuple[list[History], Target]:
    """Compile, and give the histories of the functions that match any pattern, or with no patterns of all."""
    recorder = Recorder(inputs, lambda name: not patterns or any(_matches(name, x) for x in patterns), monitor)

    def on_linked(module: Module) -> None:
        _check_patterns(patterns, [function.name for function in module.functions()])
        recorder.on_linked(module)

    _, target = compile_inputs(inputs, options._replace(emit="asm", jobs=1), monitor, on_linked=on_linked)
    return recorder.histories(), target


def _matches(name: str, pattern: str) -> bool:
    return pattern in (name, f"@{name}") or any(fnmatchcase(x, pattern) for x in (name, *_source_names(name)))


def _source_names(symbol: str) -> list[str]:
    """What Cmm and STG call the code with this symbol. A closure's code goes by its top-level binding's name."""
    match = re.fullmatch(r"(.+?)(\$\d+)?_info", symbol)
    if match is None:
        return []
    module, _, binding = map(demangle, match[1].rpartition("_"))
    return [match[1], binding, f"{module}.{binding}"]


def _check_patterns(patterns: Sequence[str], names: list[str]) -> None:
    if not names:
        raise InputError("there is no function to explore")
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in names):
            known = list(dict.fromkeys(x for name in names for x in (*_source_names(name)[1:2], name)))
            close = [name for name in known if pattern in name][:3] or get_close_matches(pattern, known)
            hint = f": did you mean {' or '.join(map(repr, close))}?" if close else ""
            raise UsageError(f"no function is called {pattern!r}{hint}")
