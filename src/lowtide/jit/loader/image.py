"""Map an object file into this process, link it and run its constructors, and undo all that when it is dropped.

An image has three parts: code and stubs, read-only data and slots, and writable data. A slot is what a linker calls a
GOT entry, and a stub a PLT entry. Whatever lies outside the image is reached through one of them, so distance never
matters. Code is written first and made executable afterwards, so no page is ever both.
"""

import struct
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from lowtide.ir.layout import align_up
from lowtide.jit import hosts
from lowtide.jit.hosts.interface import HANDLE, READ_ONLY
from lowtide.jit.loader import object_file as elf
from lowtide.jit.loader import pages
from lowtide.jit.loader.object_file import Section, Symbol
from lowtide.jit.loader.process import HOST, LinkError, Resolver, SymbolError
from lowtide.objects.loading import Aim, Loading

_PERMANENT: Final[list["Image"]] = []


class Image:
    """Loaded code, which stays for as long as this object does."""

    def __init__(
        self,
        data: bytes,
        loading: Loading,
        resolver: Resolver,
        keep: object = None,
        allocate: pages.Allocator = pages.Pages,
    ) -> None:
        """Load an object. `keep` owns the addresses that the resolver gives, and lives as long as the image."""
        self._undo: list[Callable[[], object]] = []
        self._keep = keep
        linker = _Linker(data, loading, resolver, allocate, self._undo)
        linker.link()
        self.addresses = linker.exported()
        self.imports = list(linker.imports)
        self.code = linker.code.start, linker.code.size
        self.memory = linker.memory
        self.section_addresses = linker.section_addresses()
        self._functions = linker.functions()
        self._constructors = linker.function_array(elf.CONSTRUCTORS)
        self._destructors = linker.function_array(elf.DESTRUCTORS)
        self._handle = linker.start
        if any(name.startswith("__cxa_thread_atexit") for name in self.imports):
            self.keep_for_good()  # a thread's destructors cannot be withdrawn, so their code must stay

    def start(self, call: Callable[[int], object]) -> None:
        """Give each constructor to `call`. The destructors will run when the image is dropped, or else at exit."""
        self._undo.append(partial(HOST.run_exit_handlers, self._handle))
        self._queue_destructors()
        for address in self._constructors:
            call(address)

    def _queue_destructors(self) -> None:
        for address in self._destructors:
            HOST.at_exit(address, self._handle)
        self._destructors = []

    def run_destructors(self) -> None:
        """Run them now, with the image's exit handlers, and never again."""
        self._queue_destructors()
        HOST.run_exit_handlers(self._handle)

    def keep_for_good(self) -> None:
        """Never unload this image."""
        _PERMANENT.append(self)

    def when_dropped(self, action: Callable[[], object]) -> None:
        """Run an action just before the image is unloaded. The action must not refer to the image."""
        self._undo.append(action)

    def write_perf_map(self) -> None:
        """Name the functions in the file where `perf` looks for generated code."""
        lines = "".join(f"{address:x} {size:x} {name}\n" for name, address, size in self._functions)
        with open(HOST.perf_map(), "ab") as stream:
            stream.write(lines.encode(errors="surrogateescape"))

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit, other threads may still be running the code, and the C library will run the destructors.
        while self._undo and not is_finalizing():
            self._undo.pop()()


class _Linker:
    """Lays one object out in memory and applies its relocations. It adds to `undo` whatever must be reversed."""

    def __init__(
        self,
        data: bytes,
        loading: Loading,
        resolver: Resolver,
        allocate: pages.Allocator,
        undo: list[Callable[[], object]],
    ) -> None:
        self._loading = loading
        self._resolver = resolver
        self._undo = undo
        self._machine = elf.machine_of(data)
        self._sections, self._symbols = elf.read_object(data)
        self.imports: dict[str, int] = {}
        self._slots: dict[Symbol, int] = {}  # each with its index in the table
        self._stubs: dict[Symbol, int] = {}
        self._thread_slots: dict[Symbol, int] = {}
        self._scan_relocations()
        self._stub_table = self._add_table(elf.EXECUTABLE, loading.stub_size * len(self._stubs))
        self._slot_table = self._add_table(0, 8 * len(self._slots))
        self._target_table = self._add_table(0, 8 * len(self._stubs))  # the words that the stubs jump through
        self._thread_table = self._add_table(0, 16 * len(self._thread_slots))
        self.code, self._constants, _ = parts = self._map(allocate)
        self.start = self.code.start
        self._views = [(part.start, part.view()) for part in reversed(parts)]

    def link(self) -> None:
        self.imports[HANDLE] = self.start
        for section in self._sections:
            if section.data:
                self._write(section.address, section.data)
            if section.relocations:
                self._relocate(section)
        for symbol in self._stubs:
            self._write(self._callee(symbol), self._loading.stub(self._callee(symbol), self._target(symbol)))
            self._write(self._target(symbol), struct.pack("<Q", self._definition(symbol)))
        for symbol in self._slots:
            self._write(self._slot(symbol), struct.pack("<Q", self._address(symbol)))
        if self._thread_slots:
            self._link_thread_data()
        pages.make_executable(self.code)
        for symbol in self._stubs:
            if symbol.kind == elf.INDIRECT_FUNCTION:
                self._write(self._target(symbol), struct.pack("<Q", HOST.resolve_ifunc(self._definition(symbol))))
        self._constants.protect(READ_ONLY)
        self._undo += HOST.register_unwind_tables([(s.name, s.address, s.size) for s in self._sections], self.start)

    def exported(self) -> dict[str, int]:
        return {
            symbol.name: self._address(symbol)
            for symbol in self._symbols
            if not symbol.is_local and symbol.section is not None and not symbol.section.flags & elf.PER_THREAD
        }

    def functions(self) -> list[tuple[str, int, int]]:
        """The name, the address and the size of each function."""
        return [(s.name, self._definition(s), s.size) for s in self._symbols if s.kind == elf.FUNCTION and s.section]

    def section_addresses(self) -> dict[int, int]:
        """Where each section of the file was put, by the offset of its header."""
        return {section.header: section.address for section in self._sections if section.header}

    def function_array(self, type_: int) -> list[int]:
        """The constructors or the destructors, by priority. A section whose name gives no priority goes last."""
        sections = [section for section in self._sections if section.type == type_]
        sections.sort(key=lambda s: int(suffix) if (suffix := s.name.rpartition(".")[2]).isdecimal() else 1 << 16)
        return [address for s in sections for [address] in struct.iter_unpack("<Q", self._view(s.address, s.size))]

    # Planning.

    def _scan_relocations(self) -> None:
        """Find the imports, and decide which symbols need slots and stubs."""
        wanted: dict[Symbol, None] = {}
        for section in self._sections:
            for _, number, symbol, _ in section.relocations:
                relocation = self._loading.relocations.get(number)
                if relocation is None:
                    raise LinkError(f"error: the loader cannot apply relocation {number}, to '{symbol.name}'")
                if symbol.section is None:
                    wanted[symbol] = None
                if relocation.aim is Aim.THREAD_SLOTS:
                    self._thread_slots.setdefault(symbol, len(self._thread_slots))
                elif relocation.aim is Aim.SLOT:
                    self._slots.setdefault(symbol, len(self._slots))
                elif relocation.aim in (Aim.CALLEE, Aim.IN_IMAGE) and symbol.section is None:
                    self._stubs.setdefault(symbol, len(self._stubs))
        for symbol in self._symbols:
            if symbol.kind == elf.INDIRECT_FUNCTION:
                self._stubs.setdefault(symbol, len(self._stubs))
        missing = []
        for symbol in wanted:
            address = self._resolver.find(symbol.name)
            if address is None and not symbol.is_weak and symbol.name != HANDLE:
                missing.append(symbol.name)
            self.imports[symbol.name] = address or 0
        if missing:
            listed = ", ".join(f"'{name}'" for name in missing)
            raise SymbolError(missing, f"nothing defines {listed}: not the module, a library or this process")

    def _add_table(self, flags: int, size: int) -> Section:
        self._sections.append(Section("", elf.LOADED | flags, size, 16))
        return self._sections[-1]

    def _map(self, allocate: pages.Allocator) -> Sequence[pages.Part]:
        """Give each section its address. The result is the pages of the code, the constants and the variables."""
        parts: tuple[list[Section], ...] = [], [], []
        for section in sorted(self._sections, key=lambda section: not section.flags & elf.PER_THREAD):
            is_variable = section.flags & elf.WRITABLE and not section.name.startswith(".data.rel.ro")
            parts[0 if section.flags & elf.EXECUTABLE else 2 if is_variable else 1].append(section)
        sizes = []
        for part in parts:
            size = 0
            for section in part:
                section.address = align_up(size, section.alignment)
                size = section.address + section.size
                if section.name == ".eh_frame":
                    size += 4  # for the zero that ends it
            sizes.append(size)
        memory = self.memory = allocate(sizes, max(section.alignment for section in self._sections))
        self._undo.append(memory.release)
        for part, extent in zip(parts, memory.parts, strict=True):
            for section in part:
                section.address += extent.start
        return memory.parts

    # Addresses.

    def _definition(self, symbol: Symbol) -> int:
        return self.imports[symbol.name] if symbol.section is None else symbol.section.address + symbol.offset

    def _address(self, symbol: Symbol) -> int:
        """The one address by which a symbol is known. That of an ifunc is its stub's."""
        return self._callee(symbol) if symbol.kind == elf.INDIRECT_FUNCTION else self._definition(symbol)

    def _callee(self, symbol: Symbol) -> int:
        index = self._stubs.get(symbol)
        return self._definition(symbol) if index is None else self._stub_table.address + self._loading.stub_size * index

    def _target(self, symbol: Symbol) -> int:
        return self._target_table.address + 8 * self._stubs[symbol]

    def _slot(self, symbol: Symbol) -> int:
        return self._slot_table.address + 8 * self._slots[symbol]

    def _thread_slot(self, symbol: Symbol) -> int:
        return self._thread_table.address + 16 * self._thread_slots[symbol]

    # Writing.

    def _view(self, address: int, size: int) -> memoryview:
        for start, view in self._views:
            if address >= start:
                return view[address - start : address - start + size]
        raise AssertionError("the address is outside the image")

    def _write(self, address: int, data: bytes) -> None:
        self._view(address, len(data))[:] = data

    def _relocate(self, section: Section) -> None:
        aims = {
            Aim.SYMBOL: self._address,
            Aim.CALLEE: self._callee,
            Aim.IN_IMAGE: lambda symbol: self._callee(symbol) - self.start,
            Aim.SLOT: self._slot,
            Aim.THREAD_SLOTS: self._thread_slot,
        }
        for offset, number, symbol, addend in section.relocations:
            aim, size, fill = self._loading.relocations[number]
            place = section.address + offset
            try:
                fill(self._view(place, size), aims[aim](symbol) + addend, place)
            except OverflowError:
                raise LinkError(f"error: '{symbol.name}' is out of reach of a reference in {section.name}") from None

    def _link_thread_data(self) -> None:
        sections = [section for section in self._sections if section.flags & elf.PER_THREAD]
        start = min((section.address for section in sections), default=self.start)
        end = max((section.address + section.size for section in sections), default=start)
        data = hosts.part("thread_data", "thread-local data in this process").ThreadData(
            bytes(self._view(start, end - start)),
            max((section.alignment for section in sections), default=1),
            [self._definition(symbol) - start if symbol.section else symbol.name for symbol in self._thread_slots],
            self._resolver.libraries,
            self._machine,
            self._loading.thread_relocations,
        )
        self._undo.append(data.close)
        self._write(self._thread_table.address, data.slots)
