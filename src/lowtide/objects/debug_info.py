"""Write the debugging information entries of an object file, in DWARF 4, as items that both writers read.

There is one compile unit, since an assembler makes one line table. Only the entries that the code and the data refer
to are described, and whatever those refer to in turn.
"""

from collections.abc import Iterable
from typing import Final

from lowtide.objects.debug_entries import Attribute, Entry, Extent, LocationList, Ranges, Ref, Relocated, Unit
from lowtide.objects.dwarf import LINE_TABLE, pack, sleb, uleb
from lowtide.objects.dwarf_names import ATTRIBUTES, LANGUAGES, TAGS
from lowtide.objects.model import Bytes, Item, Label, ObjectFile, SectionKind, Word
from lowtide.support.version import PRODUCER

_ADDR, _DATA4, _STRING, _SDATA, _UDATA, _REF4, _SEC_OFFSET, _EXPRLOC, _FLAG_PRESENT = 1, 6, 8, 13, 15, 19, 23, 24, 25
_BLOCK: Final = 9
_HEADER_SIZE: Final = 11
_NEW_BASE: Final = Bytes(b"\xff" * 8)
_END_OF_LIST: Final = Bytes(bytes(16))
_PLAIN_C: Final = [LANGUAGES[name] for name in ("C89", "C", "C99", "C11")]


def write_debug_info(
    file: ObjectFile, units: Iterable[Unit], functions: list[Entry], addresses: dict[Ref, dict[str, Attribute]]
) -> None:
    """Describe a file's functions, and its variables, to whose entries `addresses` adds some attributes.

    A function's entry, or one within it, may have an "origin": an entry of a unit that gives it its other attributes.
    """
    tree = _Tree({unit.key: unit for unit in units}, addresses)
    root = tree.build(functions)
    root.attributes.setdefault("name", file.source_name)
    _Encoder(file, tree).write(root, [_ranges_of(function) for function in functions])


def _ranges_of(entry: Entry) -> Ranges:
    ranges = entry.attributes["ranges"]
    assert isinstance(ranges, Ranges)
    return ranges


class _Tree:
    """Gathers the entries that are needed, and puts each within its parent. Every child is then an Entry."""

    def __init__(self, units: dict[int, Unit], addresses: dict[Ref, dict[str, Attribute]]) -> None:
        self._units = units
        self._addresses = addresses
        self._described: dict[Ref, Entry | None] = {}
        self.entries: dict[Ref, Entry] = {}  # those in the tree
        self._pending: list[Entry] = []

    def build(self, functions: list[Entry]) -> Entry:
        root = self._root()
        wanted = [child for child in root.children if isinstance(child, Ref)]
        root.children = []
        inlined = {entry.attributes.get("abstract_origin") for function in functions for entry in _within(function)}
        for function in functions:
            self._add_function(function, inlined)
        for ref in [*self._addresses, *wanted]:
            self._entry(ref)
        children: set[Entry] = set()
        for entry in self._pending:  # which grows
            self._follow(entry, children)
        for entry in dict.fromkeys([*functions, *self.entries.values()]):
            if entry not in children:
                self._parent_of(entry, root).children.append(entry)
        for origin in inlined:
            if isinstance(origin, Ref) and origin in self.entries:
                self.entries[origin].attributes["inline"] = 1
        return root

    def _root(self) -> Entry:
        """The compile unit. Of several, it is the first that is not C, since C is the least that any other needs."""
        roots = [root for unit in self._units.values() if (root := unit.describe("")) is not None]
        roots.sort(key=lambda root: root.attributes.get("language") in _PLAIN_C)
        attributes = roots[0].attributes if roots else {}
        producer = f"{attributes['producer']!s}, {PRODUCER}" if "producer" in attributes else PRODUCER
        children = [child for root in roots for child in root.children]
        return Entry("compile_unit", {**attributes, "producer": producer}, children)

    def _add_function(self, function: Entry, inlined: set[Attribute | None]) -> None:
        origin = function.attributes.get("origin")
        if origin is not None and origin in inlined:
            function.attributes["abstract_origin"] = function.attributes.pop("origin")
        for entry in _within(function):
            origin = entry.attributes.pop("origin", None)
            if isinstance(origin, Ref) and (model := self._describe(origin)) is not None:
                entry.attributes = model.attributes | entry.attributes
                self.entries.setdefault(origin, entry)
                if entry is function:
                    entry.parent, entry.children = model.parent, [*entry.children, *model.children]
        self._pending.append(function)

    def _describe(self, ref: Ref) -> Entry | None:
        if ref not in self._described:
            self._described[ref] = self._units[ref.unit].describe(ref.name)
        return self._described[ref]

    def _entry(self, ref: Ref) -> Entry | None:
        entry = self.entries.get(ref)
        if entry is None and (entry := self._describe(ref)) is not None:
            entry.attributes |= self._addresses.get(ref, {})
            self.entries[ref] = entry
            self._pending.append(entry)
        return entry

    def _follow(self, entry: Entry, placed: set[Entry]) -> None:
        """Bring in what an entry refers to. A child that already has a place stays there."""
        for value in entry.attributes.values():
            if isinstance(value, Ref):
                self._entry(value)
        if entry.parent is not None:
            self._entry(entry.parent)
        listed, entry.children = entry.children, []
        for each in listed:
            child = self._entry(each) if isinstance(each, Ref) else each
            if child is not None and child not in placed:
                placed.add(child)
                entry.children.append(child)
                if not isinstance(each, Ref):
                    self._pending.append(child)

    def _parent_of(self, entry: Entry, root: Entry) -> Entry:
        return root if entry.parent is None else self.entries.get(entry.parent, root)


def _within(root: Entry) -> list[Entry]:
    """An entry, and all that lie within it."""
    found = [root]
    for entry in found:
        found += [child for child in entry.children if isinstance(child, Entry)]
    return found


class _Encoder:
    def __init__(self, file: ObjectFile, tree: _Tree) -> None:
        self._file = file
        self._entries = tree.entries
        self._data = bytearray()
        self._words: list[tuple[int, Word]] = []  # each with its place in the data
        self._references: list[tuple[int, Entry]] = []
        self._offsets: dict[Entry, int] = {}
        self._abbreviations: dict[tuple[int, ...], int] = {}
        self._lists: dict[str, list[Item]] = {"ranges": [], "loc": []}

    def write(self, root: Entry, functions: list[Ranges]) -> None:
        order = self._in_order(root)
        self._offsets = {entry: 0 for entry in order if entry is not None}  # bad input may leave some on a circle
        root.attributes["stmt_list"] = LINE_TABLE
        if functions:
            root.attributes |= {"low_pc": 0, "ranges": Ranges("", [each.extents[0] for each in functions])}
        for entry in order:
            if entry is None:
                self._data.append(0)
            else:
                self._entry(entry)
        machine = self._file.machine
        for at, entry in self._references:
            self._data[at : at + 4] = pack(machine, "I", self._offsets[entry])
        header = [Bytes(pack(machine, "IH", _HEADER_SIZE - 4 + len(self._data), 4)), Word(4, ".Ldebug_abbrev")]
        table = b"".join(_abbreviation(shape, code) for shape, code in self._abbreviations.items())
        contents: dict[str, list[Item]] = {
            "abbrev": [Label(".Ldebug_abbrev"), Bytes(table + b"\0")],
            "info": [*header, Bytes(b"\x08"), *self._items()],
            "line": [Label(LINE_TABLE)],
        }
        for name, items in (contents | self._lists).items():
            if items:
                self._file.section(SectionKind.DEBUGGING, name).items += items

    def _in_order(self, root: Entry) -> list[Entry | None]:
        """The entries as they are written, with None after each one's last child."""
        order: list[Entry | None] = []
        stack: list[Entry | None] = [root]
        while stack:
            entry = stack.pop()
            order.append(entry)
            if entry is not None and entry.children:
                stack.append(None)
                stack += [child for child in reversed(entry.children) if isinstance(child, Entry)]
        return order

    def _items(self) -> list[Item]:
        items: list[Item] = []
        start = 0
        for at, word in self._words:
            items += [Bytes(bytes(self._data[start:at])), word]
            start = at + word.size
        return [*items, Bytes(bytes(self._data[start:]))]

    def _entry(self, entry: Entry) -> None:
        self._offsets[entry] = _HEADER_SIZE + len(self._data)
        shape = [TAGS[entry.tag], int(bool(entry.children))]
        fields: list[bytes | Word | Entry] = []
        for name, value in entry.attributes.items():
            for attribute, form, parts in self._attribute(name, value):
                shape += [ATTRIBUTES[attribute], form]
                fields += parts
        self._data += uleb(self._abbreviations.setdefault(tuple(shape), len(self._abbreviations) + 1))
        for field in fields:
            if isinstance(field, bytes):
                self._data += field
            elif isinstance(field, Word):
                self._words.append((len(self._data), field))
                self._data += bytes(field.size)
            else:
                self._references.append((len(self._data), field))
                self._data += bytes(4)

    def _attribute(self, name: str, value: Attribute) -> list[tuple[str, int, list[bytes | Word | Entry]]]:
        """The attributes that stand for one, each with its form and its contents."""
        if isinstance(value, bool):
            return [(name, _FLAG_PRESENT, [])] if value else []
        if isinstance(value, int):
            if name == "low_pc":
                return [(name, _ADDR, [bytes(8)])]
            return [(name, _SDATA, [sleb(value)]) if value < 0 else (name, _UDATA, [uleb(value)])]
        if isinstance(value, str):
            if name == "stmt_list":
                return [(name, _SEC_OFFSET, [Word(4, value)])]
            if name.endswith("_file"):
                return [(name, _UDATA, [uleb(self._file.source_file_number(value))])]
            return [(name, _STRING, [value.encode(errors="surrogateescape").replace(b"\0", b"") + b"\0"])]
        if isinstance(value, bytes):
            return [(name, _BLOCK if name == "const_value" else _EXPRLOC, [uleb(len(value)) + value])]
        if isinstance(value, Ref):
            target = self._entries.get(value)
            return [(name, _REF4, [target])] if target is not None and target in self._offsets else []
        if isinstance(value, Relocated):
            return [(name, _EXPRLOC, [uleb(len(value.steps)), *_fields(value)])]
        if isinstance(value, LocationList):
            return [(name, _SEC_OFFSET, [self._location_list(value)])]
        if len(value.extents) > 1 or not value.base:
            return [(name, _SEC_OFFSET, [self._range_list(value)])]
        [((start, before), (end, after))] = value.extents
        return [("low_pc", _ADDR, [Word(8, start, before)]), ("high_pc", _DATA4, [Word(4, end, after - before, start)])]

    def _open_list(self, section: str, base: str) -> Word:
        """Start a list, and give a reference to it. With a base, its positions need no relocations."""
        items = self._lists[section]
        label = f".Ldebug_{section}{len(items)}"
        items += [Label(label), _NEW_BASE, Word(8, base)] if base else [Label(label)]
        return Word(4, label)

    def _range_list(self, ranges: Ranges) -> Word:
        reference, items = self._open_list("ranges", ranges.base), self._lists["ranges"]
        for extent in ranges.extents:
            items += _bounds(extent, ranges.base)
        items.append(_END_OF_LIST)
        return reference

    def _location_list(self, locations: LocationList) -> Word:
        reference, items = self._open_list("loc", locations.base), self._lists["loc"]
        for extent, expression in locations.places:
            if all(symbol in self._file.symbols for _, symbol in expression.symbols):  # or else it has been dropped
                items += [*_bounds(extent, locations.base), Bytes(pack(self._file.machine, "H", len(expression.steps)))]
                items += [Bytes(field) if isinstance(field, bytes) else field for field in _fields(expression)]
        items.append(_END_OF_LIST)
        return reference


def _fields(expression: Relocated) -> list[bytes | Word]:
    fields: list[bytes | Word] = []
    start = 0
    for offset, symbol in expression.symbols:
        fields += [expression.steps[start:offset], Word(8, symbol)]
        start = offset + 8
    return [*fields, expression.steps[start:]]


def _bounds(extent: Extent, base: str) -> list[Item]:
    return [Word(8, label, offset, base or None) for label, offset in extent]


def _abbreviation(shape: tuple[int, ...], code: int) -> bytes:
    return b"".join([uleb(number) for number in (code, *shape, 0, 0)])
