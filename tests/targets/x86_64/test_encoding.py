"""Every instruction form against binutils: objdump reads our bytes as it reads what GNU as makes of our text.

The bytes themselves may differ, since some instructions have more than one encoding. A form's operands
follow from its declaration, so a new form is tested as soon as it is declared.
"""

import random
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pytest

from lowtide.codegen.constraints import INTEGER, Constraint
from lowtide.codegen.machine import Address, Instr
from lowtide.objects.model import Code
from lowtide.targets.x86_64 import vector_instructions  # noqa: F401
from lowtide.targets.x86_64.encoding import (
    BROADCAST,
    BROADCASTS,
    CONDITIONS,
    EVEX,
    IMMEDIATE,
    LEGACY,
    MASKED,
    PACKED,
    PATCHES,
    VEX,
    X86Form,
    encode,
    text,
)
from lowtide.targets.x86_64.forms import ROUNDINGS, masked, rounded
from lowtide.targets.x86_64.instructions import AVX_FORMS, FORMS
from lowtide.targets.x86_64.intrinsics.rows import rows_by_name
from lowtide.targets.x86_64.registers import MASK, RSP, XMM, K
from tests.toolchain import run_tool

GENERAL = tuple(range(16))
OFFSETS = [0, 0, 2, 4, 8, 16, 32, 64, -128, 127, 128, -129, 508, 1024, -2048, 4064, 8128, -8192, 8192, 0x12345678]
IMMEDIATES = {
    "ib": [2, 7, 15],
    "ia": [0, 1, 7],
    "iw": [8, 0x7FF8],
    "id": [0, 0x7FFFFFFF],
    "iq": [1 << 40, -(1 << 63)],
    "iz": [0, -1, 127, -128, 128, -129, 0x7FFF, 0x7FFFFFFF, -(1 << 31)],
}
SAMPLES = 32

RELATIVE = re.compile(r"\{t\}| \.-")
SSE = LEGACY | VEX | EVEX
ONLY_MEMORY = re.compile(r"lock|xchg|xsave|xrstor|vmaskmovp|vpgather")  # which their declarations leave unsaid


def masked_forms() -> list[X86Form]:
    """A store cannot zero, and a comparison must."""
    forms = [form for form in AVX_FORMS.values() if form.traits & EVEX and not form.traits & MASKED]
    forms = [form for form in forms if form.recipe(16).lane]
    merging = [masked(form, False) for form in forms]
    return merging + [masked(form, True) for form in forms if form.operands.defs]


def forms_for_intrinsics() -> list[X86Form]:
    """Those with a rounding mode, and the masked ones that no blend makes."""
    forms = []
    for row in [row for rows in rows_by_name().values() for row in rows if row.form.traits & EVEX]:
        modes = ROUNDINGS[:4] if "round" in row.roles else ROUNDINGS[4:] if "sae" in row.roles else ()
        variants = [rounded(row.form, mode) for mode in modes]
        forms += variants
        if ("k" in row.roles or "z" in row.roles) and row.results:
            forms += [masked(form, zeroing) for form in (row.form, *variants[:1]) for zeroing in (False, True)]
    return list(dict.fromkeys(forms))


TABLES = {
    "for intrinsics": forms_for_intrinsics(),
    "jumps": [
        form for form in FORMS.values() if RELATIVE.search(form.template)
    ],  # whose listings depend on their addresses
    "without AVX": [form for form in FORMS.values() if not RELATIVE.search(form.template)],
    "with AVX": [form for name, form in AVX_FORMS.items() if form is not FORMS.get(name)],
    "masked": masked_forms(),
}


def sizes(form: X86Form) -> list[int]:
    if form.traits & PACKED:
        longest = 64 if form.traits & EVEX else 32 if form.traits & VEX else 16
        return [length for length in form.recipe(16).lengths if length <= longest]
    if re.match("CVTU?SI2SD_", form.name):  # 32 bits are converted exactly, so they have no rounding mode
        return [8]
    if "S" not in form.encoding.split():
        return [4, 8] if "{f}" in form.template else [8]
    return [1, 2, 4, 8] if form.recipe(8).addend in ("w", "x") and not form.name.startswith("IMUL") else [4, 8]


def registers_for(constraint: Constraint, vectors: tuple[int, ...]) -> tuple[int, ...]:
    return GENERAL if constraint.register_class is INTEGER else K[1:] if constraint.register_class is MASK else vectors


def random_address(rng: random.Random, indices: list[int]) -> Address:
    address = Address(rng.choice(OFFSETS)).with_base(rng.choice(GENERAL))
    if rng.random() < 0.5 or indices[0] in XMM:
        address.with_index(rng.choice(indices), rng.choice([1, 2, 4, 8]))
    return address


def has_memory_form(form: X86Form) -> bool:
    uses = form.operands.uses
    if form.name.endswith("SBASE"):
        return False
    return "{m" in form.template and (not has_register_form(form) or uses[-1].may_be_slot or not form.traits & SSE)


def has_register_form(form: X86Form) -> bool:
    """Whether `{m}` may be its last operand, and not only an address."""
    is_load = len(form.operands.uses) <= form.first_operand
    is_store = form.traits & SSE and form.template.rpartition(" ")[2].startswith("{m")
    return not (is_load or is_store or ONLY_MEMORY.match(form.template))


def instances(form: X86Form) -> Iterator[Instr]:
    rng, recipe = random.Random(form.name), form.recipe(8)
    for index in range(SAMPLES if "{" in form.template else 1):
        size, address = rng.choice(sizes(form)), None
        vectors = XMM if form.traits & EVEX and index % 3 else XMM[:16]
        indices = [register for register in GENERAL if register != RSP]
        if "index=" in form.encoding:  # the index must differ from the other operands
            indices, vectors = list(vectors[index % 2 :: 2]), vectors[1 - index % 2 :: 2]
        if "{t}" in form.template:
            address = Address(symbol=f"target{index}")
        elif has_memory_form(form) and (rng.random() < 0.5 or not has_register_form(form)):
            address = random_address(rng, indices)
            if form.traits & BROADCASTS and form.traits & EVEX and recipe.source_lane >= 4 and rng.random() < 0.5:
                address.mode = BROADCAST
        if "{a}" in form.template:
            address = address or Address()
            address.symbol, address.mode = f"constant{index}", IMMEDIATE
        uses = [rng.choice(registers_for(use, vectors)) for use in form.operands.uses]
        defs = [rng.choice(registers_for(result, vectors)) for result in form.operands.defs]
        if len(set(defs)) < len(defs):
            continue
        for result, operand in form.ties:
            uses[operand] = defs[result]
        if address is not None:
            uses = uses[:-1] if has_register_form(form) else uses
            uses += address.registers
        fitting = [
            n for n in IMMEDIATES.get(recipe.immediate, [0]) if recipe.immediate != "iz" or abs(n) < 1 << 8 * size - 1
        ]
        instr = Instr(form, defs, uses, size, rng.choice(fitting), address)
        instr.condition = list(CONDITIONS)[index % 16]
        yield instr


def disassemble(source: str, path: Path) -> list[str]:
    """Each instruction and relocation, as objdump shows it but for comments and the names of labels."""
    path.write_text(source + "\n")
    run_tool("x86_64-linux-gnu-as", path, "-o", path.with_suffix(".o"))
    listing = run_tool("x86_64-linux-gnu-objdump", "-dr", "--no-show-raw-insn", path.with_suffix(".o"))
    lines = re.findall(r"(?m)^\s+[0-9a-f]+:\s(.*)", listing)
    return [re.sub(r"#.*| <.*>|0x(?=[0-9a-f]+$)", "", line).strip() for line in lines]


def assert_binutils_agrees(instrs: list[Instr], folder: Path) -> None:
    ours, theirs = [], []
    for instr in instrs:
        code = Code()
        encode(instr, code)
        for fixup in code.fixups:  # a jump's target is as far away as its form is meant for
            if fixup.kind.startswith("absolute32"):
                code.data[fixup.offset : fixup.offset + 4] = (0x401000 + fixup.addend).to_bytes(4, "little")
                theirs.append(f"{fixup.symbol} = 0x401000")
                continue
            distance = -100 if instr.form.recipe(8).immediate == "cb" else 1000
            PATCHES[fixup.kind](code.data, fixup.offset, distance - fixup.offset + fixup.addend)
            theirs.append(f"{fixup.symbol} = . + {distance}")
        ours.append(".byte " + ",".join(map(str, code.data)))
        theirs += text(instr)
    found = disassemble("\n".join(ours), folder / "ours.s")
    wanted = disassemble("\n".join(theirs), folder / "theirs.s")
    assert [pair for pair in zip(found, wanted, strict=False) if pair[0] != pair[1]][:8] == []
    assert len(found) == len(wanted) >= len(instrs)


@pytest.mark.parametrize("table", TABLES)
def test_every_form(table: str, tmp_path: Path) -> None:
    assert_binutils_agrees([instr for form in TABLES[table] for instr in instances(form)], tmp_path)


def test_every_shape_of_address(tmp_path: Path) -> None:
    instrs = []
    for base, index, offset in product([None, *GENERAL], [None, *GENERAL], [0, -128, 127, 128, -(1 << 31)]):
        if index != RSP and (base, index) != (None, None):
            address = Address(offset) if base is None else Address(offset).with_base(base)
            address = address if index is None else address.with_index(index, 1 << len(instrs) % 4)
            instrs.append(Instr(FORMS["MOV"], [len(instrs) % 16], address.registers, 8, address=address))
    assert_binutils_agrees(instrs, tmp_path)


@pytest.mark.parametrize(
    ("name", "size", "immediate"),
    [("MOV", 8, 0), ("MOV_mi", 1, 1), ("MOV_mi", 2, 1), ("CMP_i", 8, 1), ("CMP_i", 8, 999)],
)
def test_a_symbols_addend_allows_for_the_immediate(name: str, size: int, immediate: int, tmp_path: Path) -> None:
    instr, code = Instr(FORMS[name], [0], [], size, immediate, Address(100, symbol="elsewhere")), Code()
    encode(instr, code)
    [fixup] = code.fixups
    assert disassemble(*text(instr), tmp_path / "theirs.s")[-1] == f"R_X86_64_PC32\telsewhere+{fixup.addend:x}"
