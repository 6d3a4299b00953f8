"""Make the shared libraries call a program's own `malloc` and `operator new`, as the dynamic linker would have.

See Note [Replaced allocators]. The libraries have been running, and hold blocks from the C library's heap, which the
program's allocator must never see. So that heap is closed, and what frees or resizes a block is reached through a
guard that knows the old blocks by their addresses.
"""

import ctypes
import os
from collections.abc import Iterator, Mapping
from ctypes import c_char_p, c_size_t, c_ssize_t, c_uint
from typing import Final

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.jit import host
from lowtide.jit.hosts.interface import WRITABLE
from lowtide.jit.loader import object_file as elf
from lowtide.jit.loader.allocators import frees
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.pages import Extent
from lowtide.jit.loader.process import PAGE_SIZE, Resolver, c_function
from lowtide.support.inputs import Input

_BLOCK_SIZES: Final = (1 << 16, 1 << 12, *range(1032, 0, -16))  # glibc keeps apart the free blocks of each small size

_IS_OLD: Final = """
@old_heap = global [2 x i64] zeroinitializer
define internal i1 @is_old(ptr %block) {
  %start = load i64, ptr @old_heap
  %size = load i64, ptr getelementptr (i64, ptr @old_heap, i64 1)
  %address = ptrtoint ptr %block to i64
  %offset = sub i64 %address, %start
  %is_old = icmp ult i64 %offset, %size
  ret i1 %is_old
}
"""
# No form of `operator delete` has more than three parameters, and to pass more than it has is harmless.
_FREE_GUARD: Final = """
declare void @{name}(ptr, i64, i64) nobuiltin
define void @guard.{name}(ptr %block, i64 %second, i64 %third) {{
  %is_old = call i1 @is_old(ptr %block)
  br i1 %is_old, label %done, label %new
new:
  call void @{name}(ptr %block, i64 %second, i64 %third)
  br label %done
done:
  ret void
}}
"""
_REALLOC_GUARD: Final = """
declare ptr @realloc(ptr, i64) nobuiltin
declare i64 @malloc_usable_size(ptr)
declare ptr @memcpy(ptr, ptr, i64)
define ptr @guard.realloc(ptr %block, i64 %size) {
  %is_old = call i1 @is_old(ptr %block)
  %own = select i1 %is_old, ptr null, ptr %block
  %result = call ptr @realloc(ptr %own, i64 %size)
  %succeeded = icmp ne ptr %result, null
  %must_copy = and i1 %is_old, %succeeded
  br i1 %must_copy, label %copy, label %done
copy:
  %held = call i64 @malloc_usable_size(ptr %block)
  %shrinks = icmp ult i64 %size, %held
  %kept = select i1 %shrinks, i64 %size, i64 %held
  call ptr @memcpy(ptr %result, ptr %block, i64 %kept)
  br label %done
done:
  ret ptr %result
}
"""


class _LinkMap(ctypes.Structure):
    """The dynamic linker's public record of one loaded file."""

    _fields_ = (("base", c_size_t), ("name", c_char_p), ("dynamic", c_size_t), ("next", c_size_t))


class _HeapStatistics(ctypes.Structure):
    _fields_ = (("size", c_uint), ("others", c_uint * 9))


def interpose(allocator: Mapping[str, int]) -> None:
    """Bind the libraries to these functions, for as long as the process lasts."""
    slots = [(name, slot) for library in _libraries() for name, slot in _bindings(library) if name in allocator]
    guards = _load_guards(allocator)
    guards.keep_for_good()
    bounds = (c_size_t * 2).from_address(guards.addresses["old_heap"])
    bounds[0], bounds[1] = _close_heap()
    for name, slot in slots:
        Extent(slot - slot % PAGE_SIZE, PAGE_SIZE).protect(WRITABLE)
        c_size_t.from_address(slot).value = guards.addresses.get(f"guard.{name}", allocator[name])


def _load_guards(allocator: Mapping[str, int]) -> Image:
    text = _IS_OLD + "".join(_FREE_GUARD.format(name=name) for name in allocator if frees(name))
    if "realloc" in allocator:
        text += _REALLOC_GUARD
    data, target = compile_inputs([Input("guards", text)], Options(0, host.host()))
    return Image(data, host.loading(target), Resolver(allocator, []))


def _close_heap() -> Extent:
    """Use up the free blocks of the C library's heap, so that any block at these addresses is an old one."""
    malloc = c_function("malloc", c_size_t, c_size_t)
    end = c_function("sbrk", c_size_t, c_ssize_t)(0)
    start = end - c_function("mallinfo", _HeapStatistics)().size
    for size in _BLOCK_SIZES:
        while start <= malloc(size) < end:
            pass
    return Extent(start, end - start)


def _libraries() -> Iterator[_LinkMap]:
    """The shared libraries of this process, apart from Python and its extensions, which keep the old heap."""
    address = ctypes.CDLL(None)._handle
    while address:
        library = _LinkMap.from_address(address)
        name = os.path.basename(library.name)
        if name and b"python" not in name:
            yield library
        address = library.next


def _bindings(library: _LinkMap) -> Iterator[tuple[str, int]]:
    """The name and the address of each word that the dynamic linker filled in with a symbol's address."""
    tags, entry = {}, library.dynamic
    while tag := c_size_t.from_address(entry).value:
        tags[tag] = c_size_t.from_address(entry + 8).value
        entry += 16
    for table, size in (elf.RELA, elf.RELASZ), (elf.JMPREL, elf.PLTRELSZ):
        relocations = ctypes.string_at(tags[table], tags[size]) if tags.get(size) else b""
        for offset, _, symbol, _ in elf.RELOCATION.iter_unpack(relocations):
            name = c_uint.from_address(tags[elf.SYMTAB] + 24 * symbol).value
            yield os.fsdecode(ctypes.string_at(tags[elf.STRTAB] + name)), library.base + offset
