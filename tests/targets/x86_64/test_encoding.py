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
from lowtide.targets.x86_64.encoding import CONDITIONS, PATCHES, Recipe, X86Form, encode, text
from lowtide.targets.x86_64.instructions import FORMS
from lowtide.targets.x86_64.registers import RSP, XMM
from tests.toolchain import run_tool

GENERAL = tuple(range(16))
IMMEDIATES = {
    "ib": [2, 7, 15],
    "iw": [8, 0x7FF8],
    "id": [0, 0x7FFFFFFF],
    "iq": [1 << 40, -(1 << 63)],
    "iz": [0, -1, 127, -128, 128, -129, 0x7FFF, 0x7FFFFFFF, -(1 << 31)],
}
SAMPLES = 48

# What a declaration leaves unsaid: `{m}` may be a register or memory, except in these.
ONLY_MEMORY = re.compile(r"lock|xchg|movnt")
ONLY_REGISTERS = re.compile(r"p?movmsk|pextr|ps[lr][la]\w+ \{i\}|maskmov|movhlps|movlhps")


def sizes(form: X86Form) -> list[int]:
    if "S" not in form.encoding.split():
        return [4, 8] if "{f}" in form.template else [8]
    return [1, 2, 4, 8] if Recipe(form, 8).addend in ("w", "x") and not form.name.startswith("IMUL") else [4, 8]


def register_for(constraint: Constraint, rng: random.Random) -> int:
    return rng.choice(GENERAL if constraint.register_class is INTEGER else XMM)


def random_address(rng: random.Random) -> Address:
    address = Address(rng.choice([0, 0, 8, -128, 127, 128, -129, 0x12345678]))
    address.with_base(rng.choice(GENERAL))
    if rng.random() < 0.5:
        address.with_index(rng.choice([index for index in GENERAL if index != RSP]), rng.choice([1, 2, 4, 8]))
    return address


def instances(form: X86Form) -> Iterator[Instr]:
    rng, roles, recipe = random.Random(form.name), re.findall(r"\{(\w)", form.template), Recipe(form, 8)
    for index in range(SAMPLES if "{" in form.template else 1):
        size, address = rng.choice(sizes(form)), None
        if "{t}" in form.template:
            address = Address(symbol=f"target{index}")
        elif "m" in roles and not ONLY_REGISTERS.match(form.template):
            needs_memory = not form.operands.uses or ONLY_MEMORY.match(form.template)
            address = random_address(rng) if index % 2 or needs_memory else None
        uses = [register_for(use, rng) for use in form.operands.uses]
        defs = [register_for(result, rng) for result in form.operands.defs]
        if address is not None:
            uses += address.registers
        if recipe.modrm == "d" and "m" not in roles:
            uses = defs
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
        for fixup in code.fixups:  # a jump's target, which is as far away as its form is meant for
            distance = -100 if Recipe(instr.form, 8).immediate == "cb" else 1000
            PATCHES[fixup.kind](code.data, fixup.offset, distance - fixup.offset + fixup.addend)
            theirs.append(f"{fixup.symbol} = . + {distance}")
        ours.append(".byte " + ",".join(map(str, code.data)))
        theirs += text(instr)
    found = disassemble("\n".join(ours), folder / "ours.s")
    wanted = disassemble("\n".join(theirs), folder / "theirs.s")
    assert len(found) >= len(instrs) and found == wanted


@pytest.mark.parametrize("name", FORMS)
def test_form(name: str, tmp_path: Path) -> None:
    assert_binutils_agrees(list(instances(FORMS[name])), tmp_path)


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
