"""Turn a section's items into bytes and relocations. A writer of object files starts from the result."""

from typing import Final

from lowtide.objects import model
from lowtide.objects.model import Fixup, Item, ObjectFile, Section, SectionKind
from lowtide.support.errors import InputError

_BY_BASE: Final = {None: "absolute", model.IMAGE_BASE: "image", model.SECTION_START: "section"}


class Image:
    """A section as bytes. One that is all zeros has a size and no data."""

    def __init__(self, section: Section) -> None:
        self.section = section
        self.size = 0
        self.data = bytearray()
        self.relocations: list[Fixup] = []
        self.words: list[tuple[int, model.Word]] = []


class Procedure:
    """One function's code. `events` are its unwind directives and source lines, each with its offset in it."""

    def __init__(self, start: model.ProcedureStart, offset: int) -> None:
        self.start = start
        self.offset = offset
        self.size = 0
        self.events: list[tuple[int, Item]] = []


class Assembly:
    def __init__(self, file: ObjectFile) -> None:
        self.file = file
        self.images: list[Image] = []
        self.labels: dict[str, tuple[Image, int]] = {}
        self.procedures: list[Procedure] = []

    def add(self, section: Section) -> None:
        image = Image(section)
        self.images.append(image)
        for item in section.items:
            self._add_item(image, item)

    def resolve(self) -> None:
        """Fill in whatever needs no linker."""
        for name, entry in self.file.symbols.items():
            if entry.alias_of is not None:
                home, offset = self.labels[entry.alias_of[0]]
                self.labels[name] = (home, offset + entry.alias_of[1])
        for image in self.images:
            image.relocations = [fixup for fixup in image.relocations if not self._patch(image, fixup)]
            for offset, word in image.words:
                self._resolve_word(image, offset, word)

    def _add_item(self, image: Image, item: Item) -> None:
        offset = image.size
        if isinstance(item, model.Code):
            for fixup in item.fixups:
                image.relocations.append(Fixup(offset + fixup.offset, fixup.kind, fixup.symbol, fixup.addend))
            image.data += item.data
        elif isinstance(item, model.Label):
            self.labels[item.name] = (image, offset)
        elif isinstance(item, (model.Unwind, model.Line)):
            self.procedures[-1].events.append((offset - self.procedures[-1].offset, item))
        elif isinstance(item, model.Bytes):
            image.data += item.data
        elif isinstance(item, model.Word):
            image.words.append((offset, item))
            image.data += bytes(item.size)
        elif isinstance(item, (model.Align, model.Zeros)):
            count = item.count if isinstance(item, model.Zeros) else -offset % item.alignment
            is_code = image.section.kind is SectionKind.CODE and isinstance(item, model.Align)
            image.size += count
            if image.section.kind not in model.ONLY_ZEROS:
                image.data += self.file.machine.padding(count) if is_code else bytes(count)
        elif isinstance(item, model.ProcedureStart):
            self.procedures.append(Procedure(item, offset))
        elif isinstance(item, model.ProcedureEnd):
            self.procedures[-1].size = self.file.symbols[item.name].size = offset - self.procedures[-1].offset
        if len(image.data) > image.size:
            image.size = len(image.data)

    def _patch(self, image: Image, fixup: Fixup) -> bool:
        home, offset = self.labels.get(fixup.symbol, (None, 0))
        entry = self.file.symbols.get(fixup.symbol)
        is_fixed = entry is None or (entry.binding == "local" and entry.kind != "indirect_function")
        patch = self.file.machine.patches.get(fixup.kind)
        if home is not image or patch is None or not is_fixed:
            return False
        patch(image.data, fixup.offset, offset + fixup.addend - fixup.offset)
        return True

    def _resolve_word(self, image: Image, offset: int, word: model.Word) -> None:
        machine = self.file.machine
        if word.base is None or word.base in _BY_BASE:
            image.relocations.append(Fixup(offset, f"{_BY_BASE[word.base]}{8 * word.size}", word.symbol, word.addend))
            return
        base_home, base = (image, offset) if word.base == "." else self.labels.get(word.base, (None, 0))
        home, target = self.labels.get(word.symbol, (None, 0))
        entry = self.file.symbols.get(word.symbol)
        may_be_replaced = entry is not None and entry.binding == "weak" and base_home is image
        if home is not None and home is base_home and not may_be_replaced:
            value = (target + word.addend - base) % (1 << 8 * word.size)
            image.data[offset : offset + word.size] = value.to_bytes(
                word.size, "big" if machine.big_endian else "little"
            )
        elif base_home is image:
            image.relocations.append(
                Fixup(offset, f"relative{8 * word.size}", word.symbol, word.addend + offset - base)
            )
        else:
            raise InputError(f"the linker cannot compute the distance from '{word.base}' to '{word.symbol}'")
