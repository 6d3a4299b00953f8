"""Tell gdb about loaded code, through its JIT interface: a list of object files, and a function that it breaks on.

gdb looks for those two by name among the process's files, and Python has neither. So they are put in a shared library
of their own. That lives in memory, under a path that a debugger can open whenever it attaches.
"""

import ctypes
import os
import struct
from ctypes import c_char_p, c_int, c_size_t, c_uint32
from functools import cache, partial
from typing import Any, Final

from lowtide.jit.hosts.linux.shared_library import CODE, DATA, DYNAMIC, LOAD, SharedLibrary
from lowtide.jit.loader import object_file as elf
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import PAGE_SIZE, RECORDS_LOCK, c_function
from lowtide.objects.loading import Loading

_BREAKPOINT, _DESCRIPTOR = "__jit_debug_register_code", "__jit_debug_descriptor"
_REGISTER, _UNREGISTER = 1, 2
_ADDRESS_IN_HEADER: Final = 16  # of a section
_CLOSE_ON_EXEC: Final = 1

_memfd_create: Final = c_function("memfd_create", c_int, c_char_p, c_uint32)  # which conda's builds of `os` lack


class _Entry(ctypes.Structure):
    _fields_ = (("next", c_size_t), ("previous", c_size_t), ("file", c_size_t), ("size", c_size_t))


class _Descriptor(ctypes.Structure):
    _fields_ = (("version", c_uint32), ("action", c_uint32), ("changed", c_size_t), ("first", c_size_t))


_ENTRIES: Final[dict[int, _Entry]] = {}  # by address


def _library_file(machine: int, code: bytes) -> bytes:
    """A library of one function and one variable. It has section headers too, since gdb finds symbols by those."""
    file = SharedLibrary()
    text = file.add(code, 16)
    data = file.add(bytes(_Descriptor(version=1)), PAGE_SIZE)
    file.add_symbol(_BREAKPOINT, elf.FUNCTION, 1, text, len(code))
    file.add_symbol(_DESCRIPTOR, elf.OBJECT, 2, data, ctypes.sizeof(_Descriptor))
    sections = [
        (".text", elf.LOADED | elf.EXECUTABLE, text, len(code)),
        (".data", elf.LOADED | elf.WRITABLE, data, ctypes.sizeof(_Descriptor)),
    ]
    dynamic = file.add_dynamic_tables([], sections)
    segments = [(LOAD, CODE, 0, text + len(code), PAGE_SIZE), (LOAD, DATA, data, file.size - data, PAGE_SIZE)]
    return file.finish(machine, [*segments, (DYNAMIC, DATA, *dynamic, 8)])


@cache
def _interface(machine: int, code: bytes) -> tuple[Any, Any] | None:
    """The descriptor and the function, or None if this system will not load them."""
    try:
        descriptor = _memfd_create(b"lowtide-gdb", _CLOSE_ON_EXEC)
        os.write(descriptor, _library_file(machine, code))
        library = ctypes.PyDLL(f"/proc/{os.getpid()}/fd/{descriptor}")
    except OSError:
        return None
    return _Descriptor.in_dll(library, _DESCRIPTOR), library[_BREAKPOINT]


def register(image: Image, data: bytes, loading: Loading) -> None:
    """Show a debugger the symbols, lines and frames of the object that an image was loaded from, while that lasts."""
    interface = _interface(elf.machine_of(data), loading.empty_function)
    if interface is None:
        return
    descriptor, notify = interface
    file = ctypes.create_string_buffer(data, len(data))
    for header, address in image.section_addresses.items():
        struct.pack_into("<Q", file, header + _ADDRESS_IN_HEADER, address)
    entry = _Entry(0, 0, ctypes.addressof(file), len(data))
    address = ctypes.addressof(entry)
    _ENTRIES[address] = entry
    with RECORDS_LOCK:  # and nothing is called before `notify`, so the collector cannot drop an image meanwhile
        entry.next = descriptor.first
        if entry.next:
            _ENTRIES[entry.next].previous = address
        descriptor.action, descriptor.changed, descriptor.first = _REGISTER, address, address
        notify()
    image.when_dropped(partial(_unregister, descriptor, notify, address, file))


def _unregister(descriptor: Any, notify: Any, address: int, _file: object) -> None:
    entry = _ENTRIES[address]
    with RECORDS_LOCK:
        if entry.next:
            _ENTRIES[entry.next].previous = entry.previous
        if entry.previous:
            _ENTRIES[entry.previous].next = entry.next
        else:
            descriptor.first = entry.next
        descriptor.action, descriptor.changed = _UNREGISTER, address
        notify()
    del _ENTRIES[address]
