"""Name symbols as Mach-O does, and cut an object's contents into atoms, for both writers. See Note [Atoms]."""

from typing import Final

from lowtide.objects import model
from lowtide.objects.macho import sections
from lowtide.objects.macho.sections import Specifier
from lowtide.objects.model import INTERIOR, TEMPORARY, VERBATIM, Item, Label, ObjectFile, Section, SectionKind
from lowtide.support.errors import InputError, Place

_PER_THREAD: Final = (SectionKind.THREAD_DATA, SectionKind.THREAD_ZEROS)
_MOST_SECTIONS: Final = 250  # a symbol has one byte for its section's number, and a writer adds a few


def mangle(name: str) -> str:
    """A symbol's name in the file. An assembler drops one that starts with `L`, and a linker one with `l`."""
    if name.startswith(TEMPORARY):
        return ("L" if name.startswith(INTERIOR) else "l") + name.removeprefix(TEMPORARY)
    return name[1:] if name.startswith(VERBATIM) else "_" + name


def symbol_of(atom: Section) -> str | None:
    """The label that names an atom. A list of constructors has none, and nor has debugging information."""
    return next((x.name for x in atom.items if isinstance(x, Label) and not x.name.startswith(INTERIOR)), None)


class Atoms:
    """The atoms of each section of a file. Each is a `Section` of the model's, with the name of its real one."""

    def __init__(self, file: ObjectFile) -> None:
        self._file = file
        self._specifiers: dict[tuple[str, str], Specifier] = {}
        self.by_section: dict[Specifier, list[Section]] = {}
        self.are_separable = not file.preface
        for name, entry in file.symbols.items():
            if entry.kind == "indirect_function" or (entry.kind == "thread_object" and entry.common_alignment):
                what = "is both common and thread-local" if entry.common_alignment else "is an ifunc"
                raise InputError(f"@{name} {what}, which is not supported in Mach-O", entry.place)
            self.are_separable &= entry.alias_of is None or not entry.alias_of[1]
        for section in sorted(file.sections.values(), key=_priority):
            for atom in self._cut(section):
                self._place(atom)
        if len(self.by_section) > _MOST_SECTIONS:
            raise InputError(f"there are too many sections for Mach-O: the limit is {_MOST_SECTIONS}")

    def add(self, atom: Section, place: Place | None = None) -> None:
        """Put an atom at the end of the section that it names. The first to name one gives it its type."""
        specifier = sections.parse(atom.name, place)
        specifier = self._specifiers.setdefault((specifier.segment, specifier.section), specifier)
        self.by_section.setdefault(specifier, []).append(atom)

    def _cut(self, section: Section) -> list[Section]:
        """Start an atom at each symbol, or at the alignment before it."""
        if section.kind is SectionKind.DEBUGGING:
            return [section]
        atoms: list[Section] = []
        is_named = is_in_procedure = False
        for item in section.items:
            is_symbol = isinstance(item, Label) and not item.name.startswith(INTERIOR)
            if not atoms or (is_named and not is_in_procedure and (is_symbol or isinstance(item, model.Align))):
                atoms.append(Section(section.name, section.kind))
                is_named = False
            atom = atoms[-1]
            if isinstance(item, model.Align):
                atom.alignment = max(atom.alignment, item.alignment)
            elif isinstance(item, (model.ProcedureStart, model.ProcedureEnd)):
                is_in_procedure = isinstance(item, model.ProcedureStart)
            elif is_symbol:
                self.are_separable &= all(isinstance(before, model.Align) for before in atom.items)
                is_named = True
            atom.items.append(item)
        return atoms

    def _place(self, atom: Section) -> None:
        name = symbol_of(atom)
        entry = self._file.symbols.get(name or "")
        if name is not None and atom.kind in _PER_THREAD:
            self._add_thread_variable(name, atom)
        elif entry is not None and entry.binding == "weak" and atom.kind is SectionKind.ZEROS:  # which cannot be merged
            self.add(_atom(SectionKind.DATA, atom.alignment, atom.items))
        else:
            self.add(atom, None if entry is None else entry.place)

    def _add_thread_variable(self, name: str, atom: Section) -> None:
        """Give the name to a descriptor: the function that finds a thread's copy, a key, and the initial value."""
        initial = name + "$tlv$init"
        self.add(_atom(atom.kind, atom.alignment, [Label(initial) if isinstance(x, Label) else x for x in atom.items]))
        words: list[Item] = [model.Word(8, "_tlv_bootstrap"), model.Zeros(8), model.Word(8, initial)]
        self.add(Section(sections.THREAD_VARIABLES, SectionKind.DATA, None, 8, [model.Align(8), Label(name), *words]))


def _atom(kind: SectionKind, alignment: int, items: list[Item]) -> Section:
    return Section(sections.name_for(kind), kind, None, alignment, items)


def _priority(section: Section) -> tuple[int, str]:
    """A key that puts code first, and the lists of constructors in order. Linkers do not order those of two files."""
    return section.kind is not SectionKind.CODE, section.name.partition(sections.PRIORITY_MARK)[2] or "last"
