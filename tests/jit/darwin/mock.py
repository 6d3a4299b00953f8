"""Run pytest with the JIT's layer for macOS, over `system.c`: `python -m tests.jit.darwin.mock LIBRARY ARGUMENTS`.

The code is still for x86-64 and its usual convention. This shows that the layer is whole, and agrees with a second
reading of Apple's structures. It cannot show that either agrees with a Mac.
"""

import ctypes
import os
import signal
import sys
from functools import partial

import pytest

from lowtide.jit import cache
from lowtide.jit.host import host
from lowtide.support import host as this_system


def pretend(library: str) -> None:
    find = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(("apple_dlsym", ctypes.CDLL(library)))

    def function_type(real, *signature, **options):
        """A type whose instances are found by the mock's `dlsym`, if they are asked for by name."""
        prototype = real(*signature, **options)
        return lambda given: prototype(find(None, given[0].encode()) if isinstance(given, tuple) else given)

    host().abi.system = this_system.SYSTEM = "darwin"
    cache.cache_folder = partial(os.path.dirname, library)  # which keeps this code from any real system
    signal.SIGBUS, os.sysconf = 10, {"SC_PAGESIZE": 16384}.get
    real_types = ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE
    ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE = (partial(function_type, real) for real in real_types)
    from lowtide.jit.hosts.darwin import loading, traps  # noqa: F401

    ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE = real_types
    libraries = loading.HOST.support_libraries
    libraries |= {"libstdc++.so.6": libraries.pop("libc++.1.dylib"), "libgcc_s.so.1": ("_",), "libm.so.6": ("",)}


if __name__ == "__main__":
    pretend(sys.argv[1])
    sys.exit(pytest.main(sys.argv[2:]))
