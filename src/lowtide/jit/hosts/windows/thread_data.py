"""Give each thread its copy of an image's thread-local data. `__tls_get_addr` makes one when the thread first asks."""

import ctypes
import struct
from collections.abc import Sequence
from ctypes import c_int, c_uint, c_void_p
from typing import Final

from lowtide.jit.hosts.windows.loading import HOST, kernel, last_error
from lowtide.jit.loader.process import LinkError, SymbolError

_NO_INDEX: Final = 0xFFFFFFFF
_new_index: Final = kernel("FlsAlloc", c_uint, c_void_p)
_free_index: Final = kernel("FlsFree", c_int, c_uint)


class ThreadData:
    """`slots` has the two words through which code reaches each variable: a `Template`'s address, and an offset."""

    def __init__(self, image: bytes, alignment: int, variables: Sequence[int | str], *unused: object) -> None:
        if names := [variable for variable in variables if isinstance(variable, str)]:
            raise SymbolError(names, f"on Windows, the thread-local '{names[0]}' cannot come from another module")
        self._index = _new_index(HOST.look_up_in_process("_aligned_free"))  # which frees each copy in the end
        if self._index == _NO_INDEX:
            raise LinkError(f"error: cannot set up thread-local data: {last_error().strerror}")
        self._template = ctypes.create_string_buffer(struct.pack("3Q", self._index, len(image), alignment) + image)
        self.slots = b"".join(struct.pack("2Q", ctypes.addressof(self._template), offset) for offset in variables)

    def close(self) -> None:
        _free_index(self._index)
