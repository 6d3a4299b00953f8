"""Turn each procedure's unwind directives into the tables of Windows: an entry in `.pdata`, and its codes in `.xdata`.

The codes describe only a prologue, which must open the procedure. The directives have the names of `.seh_`'s,
and their registers are numbered as in instructions. An exception table directly follows its procedure's codes.
"""

import struct
from collections.abc import Iterable
from typing import Final

from lowtide.objects import model
from lowtide.objects.dwarf import start_label
from lowtide.objects.model import IMAGE_BASE, Bytes, Item, Label, Section, SectionKind, Unwind, Word

ENTRIES, CODES = ".pdata", ".xdata"
ENTRY_SIZE: Final = 12

_PUSH, _LARGE_ALLOCATION, _SMALL_ALLOCATION, _SET_FRAME, _SAVE_VECTOR, _SAVE_FAR_VECTOR = 0, 1, 2, 3, 8, 9
_VERSION: Final = 1
_HAS_HANDLERS: Final = 3 << 3  # for the search, and for the unwinding


def with_unwind_tables(sections: Iterable[Section]) -> list[Section]:
    """The same sections with no unwind directives or exception tables, and after each of code its two new ones."""
    kept: list[Section] = []
    exception_tables: dict[str, list[Item]] = {}
    for section in sections:
        if section.kind is SectionKind.EXCEPTION_TABLES:
            exception_tables |= _by_label(section.items)
        else:
            kept.append(section)
    result: list[Section] = []
    for section in kept:
        result += _Describer(section, exception_tables).run() if section.kind is SectionKind.CODE else [section]
    return result


def _by_label(items: list[Item]) -> dict[str, list[Item]]:
    tables: dict[str, list[Item]] = {}
    table: list[Item] = []
    for item in items:
        if isinstance(item, Label):
            table = tables[item.name] = []
        table.append(item)
    return tables


class _Describer:
    """Describes the procedures of one section."""

    def __init__(self, section: Section, exception_tables: dict[str, list[Item]]) -> None:
        self._items = section.items
        self._exception_tables = exception_tables
        self._code = Section(section.name, section.kind, section.group, section.alignment)
        suffix = "".join(section.name.partition("$")[1:])
        self._entries = Section(ENTRIES + suffix, SectionKind.UNWIND_TABLES, section.group, 4)
        self._codes = Section(CODES + suffix, SectionKind.UNWIND_TABLES, section.group, 4)

    def run(self) -> list[Section]:
        start, offset = model.ProcedureStart(""), 0
        directives: list[tuple[int, Unwind]] = []
        for item in self._items:
            if isinstance(item, Unwind):
                directives.append((offset, item))
                continue
            if isinstance(item, model.Code):
                offset += len(item.data)
            elif isinstance(item, model.ProcedureStart):
                start, offset, directives = item, 0, []
            elif isinstance(item, model.ProcedureEnd) and not any(x.directive == "undefined" for _, x in directives):
                self._describe(start, directives)
            self._code.items.append(item)
        return [self._code, self._codes, self._entries] if self._entries.items else [self._code]

    def _describe(self, start: model.ProcedureStart, directives: list[tuple[int, Unwind]]) -> None:
        end, label = ".LZ" + start.name, ".LU" + start.name
        self._code.items.append(Label(end))
        self._entries.items += [Word(4, name, 0, IMAGE_BASE) for name in (start_label(start.name), end, label)]
        self._codes.align(4)
        self._codes.items += [Label(label), Bytes(_information(directives, start.personality is not None))]
        if start.personality is not None and start.exception_table is not None:
            self._codes.items.append(Word(4, start.personality, 0, IMAGE_BASE))
            self._codes.items += self._exception_tables[start.exception_table]


def _information(directives: list[tuple[int, Unwind]], has_handler: bool) -> bytes:
    """An UNWIND_INFO, up to its handler. Each directive comes with the offset at which its instruction ends."""
    codes = b"".join([bytes([offset]) + _code(directive) for offset, directive in reversed(directives)])
    frames = [x.operands[0] | x.operands[1] for _, x in directives if x.directive == "setframe"]  # a multiple of 16
    prologue_size = directives[-1][0] if directives else 0
    head = [_VERSION | (_HAS_HANDLERS if has_handler else 0), prologue_size, len(codes) // 2, sum(frames)]
    return bytes(head) + codes + bytes(-len(codes) % 4)


def _code(directive: Unwind) -> bytes:
    first, last = directive.operands[0], directive.operands[-1]
    if directive.directive == "pushreg":
        return bytes([first << 4 | _PUSH])
    if directive.directive == "setframe":
        return bytes([_SET_FRAME])
    if directive.directive == "savexmm":
        if last < 16 << 16:
            return struct.pack("<BH", first << 4 | _SAVE_VECTOR, last // 16)
        return struct.pack("<BI", first << 4 | _SAVE_FAR_VECTOR, last)
    assert directive.directive == "stackalloc"
    if first <= 128:
        return bytes([first // 8 - 1 << 4 | _SMALL_ALLOCATION])
    if first < 8 << 16:
        return struct.pack("<BH", _LARGE_ALLOCATION, first // 8)
    return struct.pack("<BI", 1 << 4 | _LARGE_ALLOCATION, first)
