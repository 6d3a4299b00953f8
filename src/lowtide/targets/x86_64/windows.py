"""Windows: Microsoft's convention for C, with MinGW's tools or Microsoft's, and the variant that the JIT loads.

The conventions that only Lowtide's own code speaks, for tail calls and for STG, are the same as on Linux.
"""

from functools import cache
from typing import Final

from lowtide.codegen.abi import Abi
from lowtide.codegen.convention import CallPlan
from lowtide.ir.attributes import Signature
from lowtide.ir.layout import DataLayout
from lowtide.objects.coff.format import Coff
from lowtide.objects.coff.unwind_tables import with_unwind_tables
from lowtide.objects.elf.format import Elf
from lowtide.objects.model import ObjectFile, ObjectFormat, SectionKind
from lowtide.support.errors import InputError
from lowtide.targets.x86_64 import system_v
from lowtide.targets.x86_64.elf import PROCESSOR
from lowtide.targets.x86_64.elf_relocations import BY_ADDRESS, IN_IMAGE
from lowtide.targets.x86_64.registers import (
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RSI,
    XMM,
)
from lowtide.targets.x86_64.win64 import Win64

# Only the low halves of vector registers are preserved, so each call's plan lists those.
_REGISTERS: Final = system_v.REGISTERS._replace(
    order=((RAX, RCX, RDX, R8, R9, R10, R11, RSI, RDI, RBX, RBP, R14, R15, R12, R13), XMM[:14]),
    preserved=frozenset([RSI, RDI, RBX, RBP, R12, R13, R14, R15]),
)
_C_NAMES: Final = {"__gxx_personality_v0": "__gxx_personality_seh0", "_ZTIl": "_ZTIx"}  # `long` has only 32 bits
_FOR_MINGW: Final = {name: f"__mingw_{name}" for name in ("asprintf", "sprintf")}  # which print floats as C says
_MINGW, _MSVC = "x86_64-w64-windows-gnu", "x86_64-pc-windows-msvc"


class _Loadable(Elf):
    """ELF with the unwind tables of Windows. The loader then has one format to read, on every system."""

    def __init__(self) -> None:
        super().__init__(PROCESSOR._replace(address_relocations=BY_ADDRESS | IN_IMAGE, has_dwarf_unwinding=False))
        self.points_at_personality = False

    def write_object(self, file: ObjectFile) -> bytes:
        sections = with_unwind_tables(file.sections.values())
        file.sections = {
            (x.name, str(index) if x.kind is SectionKind.UNWIND_TABLES else x.group): x
            for index, x in enumerate(sections)
        }
        return super().write_object(file)

    def write_assembly(self, file: ObjectFile) -> str:
        raise InputError("inline assembly cannot run in this process on Windows", file.texts()[0].places[0])


class Windows(Win64):
    def __init__(self, triple: str, format_: ObjectFormat, vector_bits: int, for_routines: bool) -> None:
        self._system_v = system_v.ABI.with_vector_bits(vector_bits)
        super().__init__(self._system_v, vector_bits)
        self.triple, self.object_format, self.registers = triple, format_, _REGISTERS
        self.layout = self.layout.replace("m:e", "m:w")
        self.conventions = (*self.conventions, "ghccc")
        self.system, self.tool_prefix = "windows", "x86_64-w64-mingw32"
        self.c = self.c._replace(
            names=_C_NAMES | (_FOR_MINGW if triple == _MINGW else {}), stream_function="__acrt_iob_func"
        )
        self.binds_locally = ()  # as a DLL always does
        self.probes_stack = True
        self.moves_stack_arguments = True
        self.has_wide_integers_by_reference = for_routines
        self.has_halves_as_integers = for_routines and triple == _MINGW

    def with_vector_bits(self, bits: int) -> Abi:
        return _windows(self.triple, self.object_format, bits, False)

    def for_routines(self) -> Abi:
        return _windows(self.triple, self.object_format, self.vector_bits, True)

    def for_loading(self) -> Abi:
        return _windows(_MINGW, _LOADABLE, self.vector_bits, False)

    def plan_call(self, signature: Signature, layout: DataLayout, incoming: bool) -> CallPlan:
        if signature.convention == "ccc":
            return super().plan_call(signature, layout, incoming)
        if signature.variadic:
            raise InputError(f"a variadic function is not supported in the convention '{signature.convention}'")
        plan = self._system_v.plan_call(signature, layout, incoming)
        if plan.preserved is None:
            plan.preserved = system_v.REGISTERS.preserved
        return plan


@cache
def _windows(triple: str, format_: ObjectFormat, vector_bits: int, for_routines: bool) -> Windows:
    return Windows(triple, format_, vector_bits, for_routines)


_LOADABLE: Final = _Loadable()
ABI: Final = _windows(_MINGW, Coff(for_mingw=True), 128, False)
WITH_MSVC: Final = _windows(_MSVC, Coff(for_mingw=False), 128, False)
