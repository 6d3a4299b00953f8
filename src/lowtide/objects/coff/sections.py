"""COFF's name for each kind of section, and the sections of one file as its two writers both take them."""

from typing import Final
from zlib import crc32

from lowtide.objects import model
from lowtide.objects.coff.unwind_tables import with_unwind_tables
from lowtide.objects.model import TEMPORARY, Bytes, Label, ObjectFile, Section, SectionKind, Word
from lowtide.support.errors import InputError

DIRECTIVES: Final = ".drectve"
LARGEST_ALIGNMENT: Final = 8192

# Each kind's section, and what comes before a suffix. Linkers sort by suffixes, and `.tls$ZZZ` ends a thread's data.
_NAMES: Final = {
    SectionKind.CODE: (".text", "$"),
    SectionKind.READ_ONLY: (".rdata", "$"),
    SectionKind.RELOCATED: (".rdata", "$"),
    SectionKind.DATA: (".data", "$"),
    SectionKind.ZEROS: (".bss", "$"),
    SectionKind.THREAD_DATA: (".tls$", "$"),
    SectionKind.THREAD_ZEROS: (".tls$0", ""),
    SectionKind.EXCEPTION_TABLES: (".gcc_except_table", "$"),
    SectionKind.DEBUGGING: (".debug", "_"),
}
_KINDS_BY_NAME: Final = {".text": SectionKind.CODE, ".data": SectionKind.DATA, ".bss": SectionKind.ZEROS}
_STARTUPS: Final = (SectionKind.CONSTRUCTORS, SectionKind.DESTRUCTORS)
_LEAST_PRIORITY: Final = 65535


def name_for(kind: SectionKind, suffix: str, for_mingw: bool) -> str:
    if kind not in _STARTUPS:
        name, separator = _NAMES[kind]
        return name + separator + suffix if suffix else name
    is_constructor = kind is SectionKind.CONSTRUCTORS
    if for_mingw:
        return (".ctors" if is_constructor else ".dtors") + (f".{_LEAST_PRIORITY - int(suffix):05}" if suffix else "")
    if is_constructor:
        return ".CRT$XCT" + suffix if suffix else ".CRT$XCU"
    return f".CRT$XTY{_LEAST_PRIORITY - int(suffix):05}" if suffix else ".CRT$XTX"


def kind_of(name: str) -> SectionKind | None:
    return _KINDS_BY_NAME.get(name.partition("$")[0])


class Plan:
    """A file's sections in their final form, and how the linker is to choose among those of comdats.

    A section of a comdat that defines a global symbol is kept or dropped by that `leader`. Any other `follows` one that
    has a leader. GNU ld ignores that, so for MinGW the unwind tables go `by_name` instead, as GCC's do.
    """

    def __init__(self, file: ObjectFile, for_mingw: bool) -> None:
        self.file = file
        sections = [_as_gcc_names_it(x) if for_mingw else x for x in file.sections.values()]
        self.sections = with_unwind_tables(_with_tables_in_code(sections))
        self.leaders: dict[Section, str] = {}
        self.follows: dict[Section, Section] = {}
        self.by_name: set[Section] = set()
        self.weak: dict[str, None] = {name: None for name, entry in file.symbols.items() if entry.binding == "weak"}
        self._find_comdats(for_mingw)
        for index, section in enumerate(self.sections):
            if section.alignment > LARGEST_ALIGNMENT:
                raise InputError(f"COFF cannot align '{section.name}' to more than {LARGEST_ALIGNMENT} bytes")
            if section.kind is SectionKind.DESTRUCTORS or (for_mingw and section.kind is SectionKind.CONSTRUCTORS):
                words = [item for item in reversed(section.items) if isinstance(item, Word)]  # as ELF would run them
                self.sections[index] = Section(section.name, section.kind, section.group, section.alignment, words)
                if section in self.follows:
                    self.follows[self.sections[index]] = self.follows[section]
        for name, entry in file.symbols.items():
            if entry.kind == "indirect_function":
                raise InputError(f"'{name}' is an ifunc, which COFF does not have", entry.place)

    def _find_comdats(self, for_mingw: bool) -> None:
        aliases = [(name, entry.alias_of[0]) for name, entry in self.file.symbols.items() if entry.alias_of]
        shared: set[str] = set()
        firsts: dict[str | None, Section] = {}
        grouped = [section for section in self.sections if section.group is not None]
        for section in grouped:
            names = [item.name for item in section.items if isinstance(item, Label) and self._is_global(item.name)]
            if names:
                self.leaders[section] = section.group if section.group in names else names[0]
                firsts.setdefault(section.group, section)
                shared.update(names)
        for name in [*shared, *(name for name, target in aliases if target in shared)]:
            self.weak.pop(name, None)  # the comdat does that work
        code = None
        for section in grouped:
            code = section if section.kind is SectionKind.CODE else code
            if section.kind is SectionKind.UNWIND_TABLES and code is not None and code in self.leaders:
                if for_mingw:
                    self.by_name.add(section)
                else:
                    self.follows[section] = code
            elif section not in self.leaders and section.group in firsts:
                self.follows[section] = firsts[section.group]

    def _is_global(self, name: str) -> bool:
        return name in self.file.symbols and self.file.symbols[name].binding != "local"

    def default_names(self) -> dict[str, str]:
        """The global name of each weak symbol's own definition, which must differ from those in other files."""
        own = [
            name for name, entry in self.file.symbols.items() if entry.binding == "global" and entry.kind != "untyped"
        ]
        mark = crc32(ascii([self.file.source_name, own]).encode()) if self.weak else 0
        return {name: f".weak.{name}.{mark:08x}" for name in self.weak}

    def directives(self, with_commons: bool) -> list[Section]:
        """The section of options for the linker, if there are any."""
        symbols, options = self.file.symbols, list(self.file.linker_options)
        options += [
            f'-export:"{name}"' + ("" if symbols[name].kind == "function" else ",data") for name in self.file.exports
        ]
        for name, entry in symbols.items() if with_commons else []:
            if entry.common_alignment > 1:
                options.append(f'-aligncomm:"{name}",{entry.common_alignment.bit_length() - 1}')
        text = "".join([" " + option for option in options]).encode(errors="surrogateescape")
        return [Section(DIRECTIVES, SectionKind.NOTES, items=[Bytes(text)])] if text else []


def _as_gcc_names_it(section: Section) -> Section:
    """GNU ld matches comdats by their sections' names too, and GCC has none in `.bss`."""
    if section.group is None or section.kind is not SectionKind.ZEROS:
        return section
    return Section(f".data${section.group}", SectionKind.DATA, section.group, section.alignment, section.items)


def _with_tables_in_code(sections: list[Section]) -> list[Section]:
    """Put a comdat's jump tables after its code. GNU ld would keep them when it drops that, or the other way round."""
    merged: list[Section] = []
    code: dict[str | None, Section] = {}
    for section in sections:
        if section.kind is SectionKind.CODE and section.group is not None:
            code[section.group] = Section(section.name, section.kind, section.group, section.alignment, section.items)
    for section in sections:
        home = code.get(section.group)
        if home is not None and section.kind is SectionKind.READ_ONLY and _is_anonymous(section):
            home.align(section.alignment)
            home.items += section.items
        else:
            merged.append(home if home is not None and home.name == section.name else section)
    return merged


def _is_anonymous(section: Section) -> bool:
    return all(item.name.startswith(TEMPORARY) for item in section.items if isinstance(item, model.Label))
