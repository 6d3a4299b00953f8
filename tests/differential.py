"""Compile expressions of up to three arguments, run them on many values, and compare with `semantics`."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lowtide.targets import find_target
from tests import semantics
from tests.semantics import FLOATS, ones, some_value, width
from tests.toolchain import Toolchain

CELL = 32  # bytes
ARGUMENTS = 3

_BINARY = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv".split()
_CONVERSIONS = "zext sext trunc bitcast fpext fptrunc fptosi fptoui sitofp uitofp".split()
_DRIVERS: dict[str, bytes] = {}


@dataclass(frozen=True, eq=False)
class Expression:
    """Besides the operations of `semantics` there are `const`, `argument`, and `branch`: a select that jumps."""

    op: str
    type: str
    operands: tuple["Expression", ...] = ()
    value: int = 0
    flags: tuple[str, ...] = ()

    def __repr__(self) -> str:
        if not self.operands:
            return f"{self.value:#x}:{self.type}" if self.op == "const" else f"{'xyz'[self.value]}:{self.type}"
        return f"({'.'.join([self.op, *self.flags])}:{self.type} {' '.join(map(repr, self.operands))})"

    def walk(self) -> list["Expression"]:
        """Each once, operands first."""
        return list(dict.fromkeys([*(part for operand in self.operands for part in operand.walk()), self]))


def argument(type_: str, index: int = 0) -> Expression:
    return Expression("argument", type_, value=index)


def const(type_: str, value: int) -> Expression:
    return Expression("const", type_, value=value & ones(width(type_)))


def apply(op: str, *operands: Expression, to: str | None = None, flags: Sequence[str] = ()) -> Expression:
    tests = op in semantics.INTEGER_COMPARISONS + semantics.FLOAT_COMPARISONS or op.endswith(".overflow")
    return Expression(op, "i1" if tests else to or operands[-1].type, operands, flags=tuple(flags))


def check(toolchain: Toolchain, level: int, expressions: Sequence[Expression], trials: int = 40) -> None:
    rng, order = random.Random(0), "big" if find_target(toolchain.target).machine.big_endian else "little"
    calls = [(index, *call) for index, x in enumerate(expressions) for call in _defined_calls(x, trials, rng)]
    listing = b"".join(
        index.to_bytes(2, "big") + b"".join(cell.to_bytes(CELL, order) for cell in cells) for index, cells, _ in calls
    )
    program = toolchain.link(toolchain.compile(_module(expressions, order), level=level), _driver(toolchain))
    lines = toolchain.run(program, str(toolchain.file(".calls", listing))).splitlines()
    wrong = {}
    for (index, cells, wanted), line in zip(calls, lines, strict=True):
        expression = expressions[index]
        found = int.from_bytes(bytes.fromhex(line)[: _stored_bits(expression.type) // 8], order)
        if not semantics.agree(expression.type, wanted, found):
            wrong[index] = f"{expression} of {list(map(hex, cells))} is {wanted:#x}, not {found:#x}"
    assert calls and not wrong, "\n".join(sorted(wrong.values(), key=len)[:8])


def _defined_calls(expression: Expression, trials: int, rng: random.Random) -> list[tuple[list[int], int]]:
    """Arguments, each with noise in the bits above its own, and the result that they must give."""
    parts, calls = expression.walk(), []
    types = {part.value: part.type for part in parts if part.op == "argument"}
    constants = [part.value for part in parts if part.op == "const"]
    for _ in range(trials if types else 1):
        cells, seen = [0] * ARGUMENTS, list(constants)
        for index, type_ in types.items():
            value = some_value(type_, rng)
            if seen and rng.random() < 0.2:
                value = rng.choice(seen) + (0 if type_ in FLOATS else rng.randint(-1, 1))
            seen.append(value & ones(width(type_)))
            cells[index] = (rng.getrandbits(8 * CELL) << width(type_) | seen[-1]) & ones(8 * CELL)
        if (wanted := _evaluate(parts, cells)) is not None:
            calls.append((cells, wanted))
    return calls


def _evaluate(parts: list[Expression], cells: list[int]) -> int | None:
    values: dict[Expression, int | None] = {}
    for part in parts:
        operands = [values[operand] for operand in part.operands]
        if not operands:
            values[part] = (part.value if part.op == "const" else cells[part.value]) & ones(width(part.type))
        elif part.op == "branch" and operands[0] is None:
            return None
        else:
            op = "select" if part.op == "branch" else part.op
            try:
                values[part] = semantics.evaluate(op, part.type, part.operands[0].type, operands, part.flags)
            except semantics.UndefinedBehaviour:
                return None
    return values[parts[-1]]


def _driver(toolchain: Toolchain) -> Path:
    if toolchain.target not in _DRIVERS:
        _DRIVERS[toolchain.target] = toolchain.gcc(Path(__file__).with_suffix(".c")).read_bytes()
    return toolchain.file(".o", _DRIVERS[toolchain.target])


def _stored_bits(type_: str) -> int:
    return -(-width(type_) // 64) * 64


def _module(expressions: Sequence[Expression], order: str) -> str:
    declarations: set[str] = set()
    functions = [_function(f"@e{index}", x, order, declarations) for index, x in enumerate(expressions)]
    table = ", ".join(f"ptr @e{index}" for index in range(len(expressions)))
    return "\n".join([f"@expressions = constant [{len(functions)} x ptr] [{table}]", *sorted(declarations), *functions])


def _function(name: str, expression: Expression, order: str, declarations: set[str]) -> str:
    names: dict[Expression, str] = {}
    lines = []
    for index, part in enumerate(expression.walk()):
        names[part] = f"%v{index}"
        if part.op == "argument":
            lines += _load(names[part], part, order, narrowly=len(name + part.type) % 2 == 0)
        elif part.op == "const":
            lines.append(f"{names[part]} = bitcast i{width(part.type)} {part.value} to {part.type}")
        else:
            lines += _operation(names[part], part, [names[x] for x in part.operands], declarations)
    bits, stored = f"i{width(expression.type)}", f"i{_stored_bits(expression.type)}"
    lines += [
        f"%bits = bitcast {expression.type} {names[expression]} to {bits}",
        f"%stored = {'bitcast' if bits == stored else 'zext'} {bits} %bits to {stored}",
        f"store {stored} %stored, ptr %result, align 8",
        "ret void",
    ]
    return f"define internal void {name}(ptr %operands, ptr %result) {{\n  " + "\n  ".join(lines) + "\n}"


def _load(name: str, part: Expression, order: str, narrowly: bool) -> list[str]:
    """A load of just the argument's bytes may be folded into its user. A wider one brings the noise with it."""
    bits = width(part.type)
    loaded = bits if narrowly and bits % 8 == 0 else _stored_bits(part.type)
    offset = CELL * part.value + (CELL - loaded // 8 if order == "big" else 0)
    address = f"{name}.at = getelementptr i8, ptr %operands, i64 {offset}"
    alignment = min(8, offset & -offset or 8)
    if loaded == bits:
        return [address, f"{name} = load {part.type}, ptr {name}.at, align {alignment}"]
    return [
        address,
        f"{name}.noisy = load i{loaded}, ptr {name}.at, align {alignment}",
        f"{name}.bits = trunc i{loaded} {name}.noisy to i{bits}",
        f"{name} = bitcast i{bits} {name}.bits to {part.type}",
    ]


def _operation(name: str, part: Expression, operands: list[str], declarations: set[str]) -> list[str]:
    op, source = part.op, part.operands[0].type
    typed = [f"{x.type} {operand}" for x, operand in zip(part.operands, operands, strict=True)]
    if op in _BINARY:
        return [f"{name} = {op} {' '.join(part.flags)} {typed[0]}, {operands[1]}"]
    if op in semantics.INTEGER_COMPARISONS:
        return [f"{name} = icmp {op} {typed[0]}, {operands[1]}"]
    if op in semantics.FLOAT_COMPARISONS:
        return [f"{name} = fcmp {op[1:]} {typed[0]}, {operands[1]}"]
    if op in _CONVERSIONS:
        return [f"{name} = {op} {typed[0]} to {part.type}"]
    if op in ("select", "fneg"):
        return [f"{name} = {op} {', '.join(typed)}"]
    if op == "branch":
        label = name[1:]
        return [
            f"br {typed[0]}, label {name}.yes, label {name}.no",
            f"{label}.yes:\n  br label {name}.join",
            f"{label}.no:\n  br label {name}.join",
            f"{label}.join:\n  {name} = phi {part.type} [{operands[1]}, {name}.yes], [{operands[2]}, {name}.no]",
        ]
    typed += ["i1 false"] * (op in ("abs", "ctlz", "cttz"))
    result = f"{{{source}, i1}}" if op.endswith(".overflow") else part.type
    overloads = [part.type, source] if op.startswith("fpto") else [source]
    callee = ".".join([f"@llvm.{op}", *(f"f{width(x)}" if x in FLOATS else x for x in overloads)])
    declarations.add(f"declare {result} {callee}({', '.join(x.split()[0] for x in typed)})")
    call = f"call {result} {callee}({', '.join(typed)})"
    if result == part.type:
        return [f"{name} = {call}"]
    return [f"{name}.pair = {call}", f"{name} = extractvalue {result} {name}.pair, 1"]
