"""Where the commands begin, each in a process of its own.

The cyclic collector is kept from ever looking at what their imports make, or at what their last compile leaves.
That would be a tenth of the work.
"""

import gc
from importlib import import_module

from lowtide.cli import signals
from lowtide.support.gc_pause import COLLECTOR_PAUSE


def main() -> int:
    return _start("main", "main")


def main_c() -> int:
    return _start("cc", "main_c")


def main_cxx() -> int:
    return _start("cc", "main_cxx")


def main_ghc() -> int:
    return _start("ghc", "main")


def main_rustc() -> int:
    return _start("rustc", "main")


def _start(module: str, function: str) -> int:
    signals.set_defaults()
    COLLECTOR_PAUSE.make_permanent()
    command = getattr(import_module(f"lowtide.cli.{module}"), function)
    gc.freeze()
    status: int = command()
    gc.freeze()
    return status
