"""Every instruction form against binutils. Operands follow from the template, so a new form is tested at once."""

import random
from pathlib import Path

import pytest

from lowtide.codegen.machine import Address, Instr, based
from lowtide.ir.arithmetic import signed
from lowtide.targets.risc.forms import WordForm
from lowtide.targets.sparcv9 import fields
from lowtide.targets.sparcv9.instructions import INSTRUCTIONS
from lowtide.targets.sparcv9.macros import constant_steps
from lowtide.targets.sparcv9.registers import DOUBLES, GLOBALS, SHADOWS
from tests.targets.risc.binutils import assert_agrees, field_names, word_forms
from tests.toolchain import Toolchain

FORMS = word_forms(INSTRUCTIONS)
SAMPLES = 64
INTEGERS = [register for register in range(32) if register != GLOBALS[6]]  # which belongs to the system

# What a declaration leaves unsaid: the relocations that make sense in each instruction.
MODES = {
    "SETHI_symbol": ["pc22", "gdop_hix22", "tie_hi22", "tgd_hi22"],
    "ADD_symbol": ["tie_lo10", "tgd_lo10"],
    "ADD_from_pc": ["pc10"],
    "XOR_symbol": ["gdop_lox10"],
    "LDX_relaxed": ["gdop", "tie_ldx"],
    "ADD_relaxed": ["tie_add", "tgd_add"],
    "CALL_relaxed": ["tgd_call"],
}


@pytest.fixture
def toolchain(tmp_path: Path) -> Toolchain:
    return Toolchain("sparc64", tmp_path)


def immediate(names: dict[str, str], size: int, rng: random.Random) -> int:
    if "simm" not in names:
        return rng.randrange(1 << 22) << 10 if "upper" in names else rng.randrange(4)
    bits = int(names["simm"])
    return rng.randrange(8 * size if bits < 10 else 1 << bits) - (0 if bits < 10 else 1 << bits - 1)


def address(form: WordForm, rng: random.Random) -> Address | None:
    names = field_names(form)
    if form.name in MODES:
        mode = rng.choice(MODES[form.name])
        return Address(symbol=f"{mode[0]}_variable", mode=mode)
    if "label" in names:
        return rng.choice([Address(symbol="away"), Address(4 * rng.randrange(-(1 << 15), 1 << 15))])
    indexed = based(0)
    indexed.scale = 1
    return rng.choice([based(0), based(rng.randrange(-4096, 4096)), indexed]) if "address" in names else None


def instance(form: WordForm, rng: random.Random) -> Instr:
    names = field_names(form)
    size = rng.choice(list(fields.ACCESSES[names["access"]]) if "access" in names else [4, 8])
    has_singles = size == 4 or {"single", "left"} & set(names.values())
    floats = DOUBLES if has_singles else (*DOUBLES, *SHADOWS.values())
    defs = [rng.choice(floats if "fd" in names else INTEGERS)]
    uses = rng.choices(floats if names.keys() & {"fs", "fs2", "fdata"} else INTEGERS, k=3) + rng.choices(INTEGERS, k=2)
    on_flags = any(name.endswith("flags") for name in names)
    conditions = [name for name in fields.CONDITIONS if name.endswith("register") != on_flags]
    value = immediate(names, size, rng)
    return INSTRUCTIONS.make(form.name, defs, uses, size, value, address(form, rng), rng.choice(conditions))


def test_every_form(toolchain: Toolchain) -> None:
    rng, nop = random.Random(0), INSTRUCTIONS.make("NOP", [], [])
    instrs = [instr for form in FORMS.values() for _ in range(SAMPLES) for instr in (instance(form, rng), nop)]
    assert_agrees(toolchain, instrs, "-64", "-Av9", "-KPIC")


def value_after(steps: list[tuple[str, int]]) -> int:
    value = 0
    for name, operand in steps:
        assert not operand & ~0xFFFFFC00 if name == "SETHI" else -4096 <= operand < 4096
        results = {"MOV_i": operand, "SETHI": operand, "OR_i": value | operand, "XOR_i": value ^ operand}
        value = (
            results[name] if name in results else value << operand if name == "SLL_i" else value >> operand
        ) % 2**64
    return signed(value, 64)


def test_constant_sequences_make_their_values() -> None:
    rng = random.Random(0)
    for _ in range(5000):
        pattern = rng.getrandbits(rng.randint(1, 40)) << rng.randrange(64) ^ rng.choice([0, -1, 5, -77, 2**50 - 1])
        value = signed(pattern % 2**64, 64)
        steps = constant_steps(value)
        assert not steps or (value_after(steps) == value and len(steps) <= 4)


@pytest.mark.parametrize(
    ("value", "length"),
    [
        (-4096, 1),
        (4095, 1),
        (4096, 1),
        (4097, 2),
        (-4097, 2),
        (2**32 - 1, 2),
        (-(2**63), 2),
        (2**63 - 1, 2),
        (2**40 + 1, 3),
    ],
)
def test_constants_take_the_shortest_sequence(value: int, length: int) -> None:
    assert len(constant_steps(value)) == length
