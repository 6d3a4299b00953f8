"""What a processor's supplement adds to ELF. A target fills it in."""

from collections.abc import Mapping
from typing import NamedTuple


class ElfProcessor(NamedTuple):
    number: int  # `e_machine`
    # ELF's number for each kind of relocation. Those of the first table need only an address, so a section and an
    # offset will do. Those of the second need the symbol itself, as an entry in the global offset table does.
    address_relocations: Mapping[str, int]
    symbol_relocations: Mapping[str, int]
    implied_symbols: Mapping[str, str] = {}  # by kind of relocation: one more symbol that the linker looks for
    has_large_sections: bool = False
    has_dwarf_unwinding: bool = True
    code_marker: str = ""  # a local symbol that tells the linker and other tools where instructions start
    protection_property: int = 0  # the GNU property that lists the protections of control flow,
    protection_bits: Mapping[str, int] = {}  # and the bit for each
    # For assembly text.
    type_prefix: str = "@"  # in `.type f, @function`
    preamble: tuple[str, ...] = ()
    distance_operator: str = ""  # with a width after it, the spelling of `symbol - .` where that will not do
