"""Every instruction form against binutils. Operands follow from the template, so a new form is tested at once."""

import random
from pathlib import Path

import pytest

from lowtide.codegen.constraints import INTEGER
from lowtide.codegen.machine import Address, Instr, based
from lowtide.targets.aarch64 import fields, vector_instructions  # noqa: F401
from lowtide.targets.aarch64.immediates import float_bits, logical_bits
from lowtide.targets.aarch64.instructions import INSTRUCTIONS, READS_SP
from lowtide.targets.aarch64.macros import move_constant
from lowtide.targets.aarch64.registers import SP, ZR, V, X
from lowtide.targets.risc.forms import WordForm
from tests.targets.risc.binutils import assert_agrees, field_names, word_forms
from tests.toolchain import Toolchain

FORMS = word_forms(INSTRUCTIONS)
SAMPLES = 64

# What a declaration leaves unsaid: the sizes of an access.
LANE_FIELDS = ("size", "precision", "lane", "to_lane", "every", "widened", "lanes_left", "lanes_right")
ACCESS_SIZES = {"": [2, 4, 8, 16], "bh": [1, 2, 4, 8], "bhw": [1, 2, 4]}


@pytest.fixture
def toolchain(tmp_path: Path) -> Toolchain:
    return Toolchain("aarch64", tmp_path)


def logical_patterns(width: int) -> list[int]:
    """From the manual's definition: a run of ones, rotated within an element that is then repeated."""
    return [
        ((run << shift | run >> size - shift) & (1 << size) - 1) * ((1 << width) - 1) // ((1 << size) - 1)
        for size in (2, 4, 8, 16, 32, 64)
        if size <= width
        for run in ((1 << ones) - 1 for ones in range(1, size))
        for shift in range(size)
    ]


def float_patterns(size: int) -> list[int]:
    shift = 19 if size == 4 else 48
    return [top << shift for top in range(1 << 8 * size - shift) if float_bits(top << shift, size) is not None]


LOGICAL = {size: logical_patterns(8 * size) for size in (4, 8)}
FLOATS = {size: float_patterns(size) for size in (4, 8)}


def immediate(names: dict[str, str], size: int, rng: random.Random) -> int:
    width = 8 * size
    low = rng.randrange(width)
    choices = {
        **dict.fromkeys(
            ["shift", "left", "right", "bit", "code"], lambda: low % 16 if names.get("code") in ("8", "11") else low
        ),
        **dict.fromkeys(["extracted", "inserted"], lambda: low | rng.randint(1, width - low) << 8),
        "lane": lambda: rng.randrange(16 // size),
        "to_lane": lambda: rng.randrange(16 // size) << 4 | rng.randrange(16 // size),
        "lanes_left": lambda: low,
        "lanes_right": lambda: low + 1,
        "extended": lambda: rng.randrange(5),
        "imm12": lambda: rng.randrange(4096) << rng.choice([0, 12]),
        "mask": lambda: rng.choice(LOGICAL[size]),
        "quarter": lambda: rng.randrange(size // 2 << 16),
        "float": lambda: rng.choice(FLOATS[size]),
        "flags": lambda: rng.randrange(512 if "imm5" in names else 16),
    }
    return next((choose() for name, choose in choices.items() if name in names), 0)


def condition(form: WordForm, size: int, rng: random.Random) -> str:
    names = field_names(form)
    if "shift" in names:
        return rng.choice(["lsl", "lsr", "asr", *["ror"] * (form.name not in ("ADD", "SUB", "CMP", "CMN"))])
    if "extended" in names:
        return rng.choice([name for name in fields.EXTENSIONS if size == 8 or name != "uxtx"])
    return rng.choice(["eq", "ne"] if "zero" in names else list(fields.CONDITIONS))


def in_elf(modes: dict[str, str]) -> list[str]:
    return [mode for mode in modes if not mode.startswith("tlv")]


def address(form: WordForm, size: int, rng: random.Random) -> Address | None:
    names, indexing = field_names(form), rng.choice(["", "pre", "post"])
    if "label" in names:
        return rng.choice([Address(symbol="away"), Address(4 * rng.randrange(-8192, 8192))])
    if "descriptor" in names:
        return Address(symbol="variable", mode="tlsdesc")
    if "page" in names or "in_page" in names:
        return Address(
            symbol="variable", mode=rng.choice(in_elf(fields.PAGES if "page" in names else fields.ADDED_OFFSETS))
        )
    if "pair" in names:
        return based(size * rng.randrange(-64, 64), indexing)
    if "address" not in names:
        return None
    indexed = based(0, rng.choice(["", "sxtw", "uxtw"]))
    indexed.scale = rng.choice([1, size])
    choices = [based(size * rng.randrange(4096)), based(rng.randrange(-256, 256), indexing), indexed]
    tables = [based(0, mode, "variable") for mode in in_elf(fields.TABLE_OFFSETS) if (form.name, size) == ("LDR", 8)]
    return rng.choice([*choices, based(16, "lo12", "variable"), *tables])


def instance(form: WordForm, rng: random.Random) -> Instr:
    names = field_names(form)
    size = rng.choice(ACCESS_SIZES[names["width"]] if "width" in names else [4, 8] if form.wide else [8])
    size = next((int(rng.choice(names[name])) for name in LANE_FIELDS if name in names), size)
    integers, floats = rng.sample(X, 7), rng.sample(V, 6)  # all different, as a pair or a write-back needs
    defs, uses = (
        [(integers if each.register_class is INTEGER else floats)[index] for index, each in enumerate(declared, start)]
        for declared, start in ((form.operands.defs, 0), (form.operands.uses, 2))
    )
    at = address(form, size, rng)
    if form.traits & READS_SP or "n" in names and uses[0] in X:
        uses[0] = rng.choice([uses[0], SP if form.traits & READS_SP else ZR])
    if form.name == "MOV_stack":  # which the assembler chooses only for the stack pointer
        uses[0] = SP
    if at is not None and at.has_base:
        uses += [rng.choice([integers[5], SP]), *[integers[6]] * bool(at.scale)]
    return INSTRUCTIONS.make(form.name, defs, uses, size, immediate(names, size, rng), at, condition(form, size, rng))


def test_every_form(toolchain: Toolchain) -> None:
    rng = random.Random(0)
    assert_agrees(toolchain, [instance(form, rng) for form in FORMS.values() for _ in range(SAMPLES)])


def test_every_logical_immediate(toolchain: Toolchain) -> None:
    assert (len(set(LOGICAL[4])), len(set(LOGICAL[8]))) == (1302, 5334)
    instrs = [INSTRUCTIONS.make("AND_i", [0], [1], size, value) for size in LOGICAL for value in LOGICAL[size]]
    assert_agrees(toolchain, instrs)


def test_no_other_pattern_is_a_logical_immediate() -> None:
    near_misses = {value ^ 1 << bit for value in LOGICAL[4] for bit in range(32)} - set(LOGICAL[4])
    assert [value for value in near_misses if logical_bits(value, 32) is not None] == []


def test_every_float_immediate(toolchain: Toolchain) -> None:
    instrs = [INSTRUCTIONS.make("FMOV_i", [V[0]], [], size, value) for size in FLOATS for value in FLOATS[size]]
    assert len(instrs) == 512
    assert_agrees(toolchain, instrs)


@pytest.mark.parametrize(
    ("value", "length"),
    [(0, 1), (0xFFFFFFFF, 1), (2**64 - 2, 1), (0x00FF00FF00FF00FF, 1), (0x12345678, 2), (0x123456789ABCDEF0, 4)],
)
def test_constants_take_the_shortest_sequence(value: int, length: int) -> None:
    assert len(move_constant(X[0], value)) == length
