"""The runtime is in Cmm and the code generator in Python, so each has its own copy of the numbers that they share."""

import re

from lowtide.frontends.cmm import registers
from lowtide.frontends.cmm.expressions import TAG_MASK, WORD_SIZE, split_offset
from lowtide.frontends.cmm.info_tables import LARGEST_SMALL_BITMAP, SIZE_BITS, Kind
from lowtide.frontends.cmm.reader import read_module
from lowtide.frontends.stg import layout
from lowtide.frontends.stg.application import PATTERNS
from lowtide.frontends.stg.arrays import CARD_BITS
from lowtide.frontends.stg.closures import LAST_SELECTED_FIELD, LONGEST_APPLICATION
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.frontends.stg.static_references import REACHES_NO_CAF
from lowtide.jit.runtime import SOURCES, Flags, Status, runtime_symbols

NUMBERS = {
    "WDS(1)": WORD_SIZE,
    "TAG_MASK": TAG_MASK,
    "CARD_BITS": CARD_BITS,
    "REACHES_NO_CAF": REACHES_NO_CAF,
    "ELEMENTS(0)": layout.ARRAY_START,
    "SMALL_ELEMENTS(0)": layout.SMALL_ARRAY_START,
    "BYTES(0)": layout.BYTES_START,
    "CONSTR": Kind.CONSTRUCTOR,
    "CONSTR_NOCAF": Kind.PLAIN_CONSTRUCTOR,
    "FUN": Kind.FUNCTION,
    "FUN_STATIC": Kind.STATIC_FUNCTION,
    "THUNK": Kind.THUNK,
    "THUNK_STATIC": Kind.STATIC_THUNK,
    "PAP": Kind.PARTIAL_APPLICATION,
    "MUT_ARR_PTRS_DIRTY": Kind.DIRTY_ARRAY,
    "SMALL_MUT_ARR_PTRS_DIRTY": Kind.DIRTY_SMALL_ARRAY,
    "TAIL_OF_POINTERS": Kind.TAIL_OF_POINTERS,
    "TAIL_OF_BYTES": Kind.TAIL_OF_BYTES,
    "RET_WITH_POSITION": Kind.SMALL_FRAME_WITH_POSITION,
    "RET_SMALL": Kind.SMALL_FRAME,
    "RET_BIG": Kind.LARGE_FRAME,
    **Status.__members__,
    **Flags.__members__,
}
FIELDS = {
    "hp_limit": registers.TABLE_OFFSETS[registers.HP_LIMIT],
    "current_thread": registers.TABLE_OFFSETS[registers.CURRENT_THREAD],
    "current_nursery": registers.TABLE_OFFSETS[registers.CURRENT_NURSERY],
    "is_interrupted": registers.INTERRUPTION_OFFSET,
    "collect_for_thunk": split_offset(registers.COLLECT_FOR_THUNK.address)[1],
    "collect_for_function": split_offset(registers.COLLECT_FOR_FUNCTION.address)[1],
}


def in_the_runtime(expressions: list[str]) -> list:
    text = "".join(f'#include "{name}"\n' for name in ("Lowtide.h", "layout.h", "state.h"))
    text += f"f() {{ return ({', '.join(expressions)}); }}"
    [procedure] = read_module(text, "constants.cmm", [str(SOURCES)], ["MANUAL_STACK_CHECKS"]).procedures
    return procedure.entry.end.values


def test_numbers_agree() -> None:
    assert dict(zip(NUMBERS, (x.value for x in in_the_runtime(list(NUMBERS))), strict=True)) == NUMBERS
    length, bits = in_the_runtime(["SMALL_LENGTH(0, 0)", "SMALL_BITS(0, 0)"])
    assert bits.operands[1].value == SIZE_BITS and length.operands[1].value >= LARGEST_SMALL_BITMAP


def test_the_fields_of_the_register_table_agree() -> None:
    loads = in_the_runtime([f"{name}(BaseReg)" for name in FIELDS])
    assert dict(zip(FIELDS, (split_offset(load.address)[1] for load in loads), strict=True)) == FIELDS
    handles, start, size = in_the_runtime(["handles(0)", "young_start(0)", "young_size(0)"])
    assert (start.address.value, size.address.value) == (registers.YOUNG_START_OFFSET, registers.YOUNG_SIZE_OFFSET)
    assert handles.value == 1280  # where Cmm that has been printed and kept finds them


def test_the_header_for_c_agrees() -> None:
    statuses, flags = re.findall(r"enum \{(.*?)\}", (SOURCES / "include/lowtide_runtime.h").read_text(), re.DOTALL)
    assert re.findall(r"LOWTIDE_(\w+)", statuses) == [Status(number).name for number in range(len(Status))]
    assert flags.strip() == ", ".join(f"LOWTIDE_{x.name} = {x.value}" for x in Flags.STRESS | Flags.ARRAY_BARRIERS)


def test_the_runtime_has_each_procedure_that_generated_code_may_name() -> None:
    wanted = {primop.label for primop in PRIMOPS.values() if primop.label}
    wanted |= {f"stg_ap_{pattern}_{suffix}" for pattern in PATTERNS for suffix in ("fast", "info")}
    wanted |= {f"stg_sel_{field}_upd_info" for field in range(LAST_SELECTED_FIELD + 1)}
    wanted |= {f"stg_ap_{length}_upd_info" for length in range(1, LONGEST_APPLICATION + 1)}
    assert wanted <= runtime_symbols().keys()
