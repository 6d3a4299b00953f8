"""Load an image's thread-local data through the system's dynamic linker, which alone can give each thread a copy.

It is handed a shared library with no code: just the data's initial image, and two words to fill in
for each variable. Compiled code then reaches its variables exactly as a shared library's code does.
"""

import ctypes
import tempfile
from collections.abc import Sequence
from typing import Final

from lowtide.jit.hosts.linux.shared_library import DATA, DYNAMIC, HEADERS_SIZE, LOAD, TLS, SharedLibrary
from lowtide.jit.loader import object_file as elf
from lowtide.jit.loader.process import PAGE_SIZE, LinkError, c_function

_dlclose: Final = c_function("dlclose", ctypes.c_int, ctypes.c_void_p)


class ThreadData:
    """Loaded thread-local data. `slots` has the two words through which code reaches each variable."""

    def __init__(
        self,
        image: bytes,
        alignment: int,
        variables: Sequence[int | str],
        libraries: Sequence[ctypes.CDLL],
        elf_machine: int,
        relocations: Sequence[int],
    ) -> None:
        """Each variable is an offset into the image, or the name of one that the process or a library defines."""
        file = SharedLibrary()
        tags = [(elf.NEEDED, file.add_string(library._name)) for library in libraries]
        dynamic = file.add_dynamic_tables(tags + _relocate_slots(file, variables, relocations))
        segments = [(DYNAMIC, DATA, *dynamic, 8), (TLS, DATA, file.add(image, alignment), len(image), alignment)]
        try:
            with tempfile.NamedTemporaryFile(prefix="lowtide-", suffix=".so") as stream:
                stream.write(file.finish(elf_machine, [(LOAD, DATA, 0, file.size, PAGE_SIZE), *segments]))
                stream.flush()
                self._handle = ctypes.CDLL(stream.name)._handle
        except OSError as error:
            raise LinkError(f"error: cannot set up thread-local data: {error}") from None
        base = ctypes.c_size_t.from_address(self._handle).value  # a handle is a `link_map`, which opens with this
        self.slots = ctypes.string_at(base + HEADERS_SIZE, 16 * len(variables))

    def close(self) -> None:
        _dlclose(self._handle)


def _relocate_slots(
    file: SharedLibrary, variables: Sequence[int | str], relocations: Sequence[int]
) -> list[tuple[int, int]]:
    """Add the slots and their relocations, and give the dynamic tags that lead to those."""
    slots, table = file.add(bytes(16 * len(variables))), bytearray()
    for index, variable in enumerate(variables):
        symbol, addend = (
            (file.add_symbol(variable, elf.THREAD_OBJECT), 0) if isinstance(variable, str) else (0, variable)
        )
        for word, number in enumerate(relocations):
            table += elf.RELOCATION.pack(slots + 16 * index + 8 * word, number, symbol, addend)
    return [(elf.RELA, file.add(table)), (elf.RELASZ, len(table)), (elf.RELAENT, elf.RELOCATION.size)]
