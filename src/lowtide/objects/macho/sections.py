"""Mach-O's sections. A name is a specifier, as in assembly text: `segment,section[,type[,attribute+attribute]]`."""

from typing import Final, NamedTuple

from lowtide.objects.model import SectionKind
from lowtide.support.errors import InputError, Place

THREAD_VARIABLES: Final = "__DATA,__thread_vars,thread_local_variables"
COMPACT_UNWIND: Final = "__LD,__compact_unwind,regular,debug"
PRIORITY_MARK: Final = "#"  # in the name of a list of constructors, which the writers merge with the others

_NAMES: Final = {
    SectionKind.CODE: "__TEXT,__text,regular,pure_instructions",
    SectionKind.READ_ONLY: "__TEXT,__const",
    SectionKind.RELOCATED: "__DATA,__const",
    SectionKind.DATA: "__DATA,__data",
    SectionKind.ZEROS: "__DATA,__bss,zerofill",
    SectionKind.THREAD_DATA: "__DATA,__thread_data,thread_local_regular",
    SectionKind.THREAD_ZEROS: "__DATA,__thread_bss,thread_local_zerofill",
    SectionKind.CONSTRUCTORS: "__DATA,__mod_init_func,mod_init_funcs",
    SectionKind.DESTRUCTORS: "__DATA,__mod_term_func,mod_term_funcs",
    SectionKind.EXCEPTION_TABLES: "__TEXT,__gcc_except_tab",
    SectionKind.UNWIND_TABLES: "__TEXT,__eh_frame,coalesced,no_toc+strip_static_syms+live_support",
}
# What the name of a well-known section implies.
_IMPLIED: Final = {
    ",".join(name.split(",")[:2]): name.split(",") for name in [*_NAMES.values(), "__TEXT,__cstring,cstring_literals"]
}
_TYPES: Final = {
    "regular": 0,
    "zerofill": 1,
    "cstring_literals": 2,
    "4byte_literals": 3,
    "8byte_literals": 4,
    "literal_pointers": 5,
    "mod_init_funcs": 9,
    "mod_term_funcs": 10,
    "coalesced": 11,
    "interposing": 13,
    "16byte_literals": 14,
    "thread_local_regular": 17,
    "thread_local_zerofill": 18,
    "thread_local_variables": 19,
}
_ATTRIBUTES: Final = {
    "pure_instructions": 1 << 31,
    "no_toc": 1 << 30,
    "strip_static_syms": 1 << 29,
    "no_dead_strip": 1 << 28,
    "live_support": 1 << 27,
    "debug": 1 << 25,
}
_LONGEST_NAME: Final = 16


class Specifier(NamedTuple):
    segment: str
    section: str
    type: str = "regular"
    attributes: str = ""

    def __str__(self) -> str:
        return f"{self.segment},{self.section},{self.type},{self.attributes}".rstrip(",")

    @property
    def flags(self) -> int:
        return _TYPES[self.type] | sum({_ATTRIBUTES[word] for word in self.attributes.split("+") if word})

    @property
    def is_zero_fill(self) -> bool:
        return self.type.endswith("zerofill")


def parse(name: str, place: Place | None = None) -> Specifier:
    parts = _parts(name)
    if not 2 <= len(parts) <= 4 or not all(map(_is_name, parts[:2])):
        rule = f"'segment,section', each of up to {_LONGEST_NAME} letters, digits, dots and underscores"
        raise InputError(f"the section '{name}' is not one for Mach-O, whose names are {rule}", place)
    specifier = Specifier(*parts)
    if specifier.type not in _TYPES or any(word not in _ATTRIBUTES for word in specifier.attributes.split("+") if word):
        raise InputError(f"the type or an attribute of the section '{name}' is not supported", place)
    return specifier


def _parts(name: str) -> list[str]:
    parts = [part.strip() for part in name.partition(PRIORITY_MARK)[0].split(",")]
    return _IMPLIED.get(",".join(parts), parts)


def _is_name(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and text.isascii() and text.replace(".", "_").isidentifier()


def name_for(kind: SectionKind, suffix: str = "") -> str:
    """The section for a kind of contents. No definition needs one of its own: see Note [Atoms]."""
    if kind is SectionKind.DEBUGGING:
        return f"__DWARF,__debug_{suffix},regular,debug"
    has_priority = suffix and kind in (SectionKind.CONSTRUCTORS, SectionKind.DESTRUCTORS)
    return _NAMES[kind] + (PRIORITY_MARK + suffix if has_priority else "")


def kind_of(name: str) -> SectionKind | None:
    parts = _parts(name)
    return SectionKind.ZEROS if parts[2:3] == ["zerofill"] else None
