"""Load the pool of threads, which all libraries share, and empty it in a forked child. See Note [The pool]."""

import ctypes
import os
from functools import cache, partial

from lowtide.builder.hooks import PARALLEL
from lowtide.jit.ctypes_types import ctypes_type
from lowtide.jit.generated import generated, load
from lowtide.jit.loader.process import HOST, Resolver
from lowtide.jit.threads.state import MOST_THREADS, POOL
from lowtide.jit.traps import code_map
from lowtide.jit.traps.process import guard_symbols
from lowtide.support.cores import available_cores
from lowtide.support.errors import UsageError


def _thread_count() -> int:
    asked = os.environ.get("LOWTIDE_THREADS") or str(min(available_cores(), MOST_THREADS))
    if asked not in map(str, range(1, MOST_THREADS + 1)):
        raise UsageError(f"LOWTIDE_THREADS must be a number from 1 to {MOST_THREADS}, not {asked!r}")
    return int(asked)


def _reset(address: int, size: int) -> None:
    """Make the pool one that has yet to start a worker."""
    ctypes.memset(address, 0, POOL.size)
    pool = ctypes_type(POOL).from_address(address)
    pool.process, pool.size = guard_symbols()["lowtide.process"], size


@cache
def run_chunks() -> int:
    """The address of `lowtide_parallel`."""
    size, catches = _thread_count(), Resolver({}, []).find("__cxa_throw") is not None
    image = load(generated("lowtide.jit.threads.generate", "pool_module", catches, key=catches), guard_symbols())
    image.keep_for_good()
    code_map.add(image)
    reset = partial(_reset, image.addresses["pool"], size)
    reset()
    HOST.at_fork(after_in_child=reset)
    return image.addresses[PARALLEL]
