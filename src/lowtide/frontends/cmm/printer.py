"""Print a module in the explicit style, as text that the reader accepts.

Reading the text and printing again gives the same text. So blocks that only go on to another are passed
over, and everything is named and ordered by what the text itself would say.
"""

import math
from collections.abc import Iterator
from itertools import count, filterfalse
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import RARELY
from lowtide.frontends.cmm.expression_reader import COMPARISON, CONSTANTS, INFIX, TIGHTEST
from lowtide.frontends.cmm.expressions import (
    BITS,
    DOUBLE,
    WORD,
    WORD_SIZE,
    Address,
    Expression,
    Global,
    Literal,
    Load,
    Local,
    Operation,
    Region,
    Type,
    literal,
    plain,
)
from lowtide.frontends.cmm.folding import float_of, fold
from lowtide.frontends.cmm.graph import successors
from lowtide.frontends.cmm.operations import OPERATORS
from lowtide.frontends.cmm.primitive_reader import ALIGNED_PRIMITIVES
from lowtide.frontends.cmm.program import Block, Module, Procedure
from lowtide.frontends.cmm.tokens import is_name
from lowtide.ir.arithmetic import signed
from lowtide.ir.walks import post_order

_INDENT: Final = "    "
_SYMBOLS: Final = {name: (precedence, symbol) for symbol, (precedence, name) in INFIX.items()}
_SUM: Final = _SYMBOLS["add"][0]
_RESERVED: Final = frozenset(["private", "nearby", "align", *CONSTANTS])  # these are keywords only in some places
_LIKELIHOODS: Final = {RARELY: "False", 1 - RARELY: "True"}


def print_module(module: Module) -> str:
    pieces = ["".join(f"import nearby {_label(name)};\n" for name in sorted(module.nearby))] if module.nearby else []
    pieces += [_section(section, module) for section in module.sections]
    pieces += [_ProcedurePrinter(procedure, module).text() for procedure in module.procedures]
    return "\n".join(pieces)


def print_procedure(procedure: Procedure, module: Module) -> tuple[str, dict[Local, str], dict[int, p.Statement]]:
    """A procedure's text, what each local is called there, and the statement that starts on each line, from 0."""
    printer = _ProcedurePrinter(procedure, module)
    return printer.text(), printer.locals, printer.statements


def _quoted(content: bytes) -> str:
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in content) + '"'


def _label(name: str) -> str:
    return name if is_name(name) and name not in _RESERVED else "@" + _quoted(name.encode(errors="surrogateescape"))


def _privacy(label: str, module: Module) -> str:
    return "" if label in module.exports else "private "


def _integer(number: Literal) -> str:
    value = signed(number.value, number.type.bits)
    return str(value) if abs(value) < 1 << 32 else hex(number.value)


def _folded(value: Expression) -> Expression:
    """Fold a constant expression, as the reader would."""
    bits = fold(value)
    return value if bits is None else Literal(value.type, bits)


def _address(label: str, distance: int) -> str:
    return f"{label} {'-' if distance < 0 else '+'} {abs(distance)}" if distance else label


def _data(datum: p.Datum) -> list[str]:
    if isinstance(datum, Literal):
        return [f"{BITS[datum.type.bits]} {_integer(datum)};"]
    if isinstance(datum, Address):
        return [f"{WORD} {_address(_label(datum.label), datum.offset)};"]
    if isinstance(datum, p.Distance):
        return [f"{datum.type} {_address(_label(datum.target.label), datum.target.offset)} - {_label(datum.base)};"]
    if datum.count(0) == len(datum):
        return [f"bits8[{len(datum)}];"]
    if not datum[-1]:
        return [f"bits8[] {_quoted(datum[:-1])};"]
    return [f"bits8 {signed(byte, 8)};" for byte in datum]


def _section(section: p.Section, module: Module) -> str:
    alignment = "" if section.alignment == WORD_SIZE else f" align {section.alignment}"
    lines = [f'section "{"rodata" if section.read_only else "data"}"{alignment} {{']
    for item in section.items:
        if isinstance(item, p.Label):
            lines.append(f"{_privacy(item.name, module)}{_label(item.name)}:")
        elif isinstance(item, p.Align):
            lines.append(f"{_INDENT}align {item.alignment};")
        else:
            lines += [_INDENT + line for line in _data(item)]
    return "\n".join([*lines, "}\n"])


def _table(label: str, table: list[p.Datum]) -> str:
    return f"INFO_TABLE_RAW({_label(label)}) {{ {' '.join(line for datum in table for line in _data(datum))} }}"


class _ProcedurePrinter:
    def __init__(self, procedure: Procedure, module: Module) -> None:
        self._procedure = procedure
        self._module = module
        self._forwarded: dict[Block, Block] = {}
        self.locals: dict[Local, str] = {}
        self.statements: dict[int, p.Statement] = {}
        self._taken: set[str] = set()
        self._suffixes: dict[str, Iterator[int]] = {}
        self._blocks = post_order([self._past_gotos(procedure.entry)], self._next)[::-1]
        self._names: dict[Block, str] = {}  # of the blocks that are not just fallen into

    def text(self) -> str:
        procedure = self._procedure
        head = _table(procedure.label, procedure.info_table) if procedure.info_table else _label(procedure.label)
        if procedure.is_foreign:
            head = f'foreign "C" {head}({", ".join(f"{x.type} {self._local(x)}" for x in procedure.parameters)})'
        self._bodies()  # to find what needs a name; a label that has a local's name is then quoted
        points = {block.label for block in self._blocks}
        free = filterfalse(points.__contains__, map("l{}".format, count(1)))
        self._names = {x: _label(x.label) if x.label else next(free) for x in self._blocks if x in self._names}
        bodies = self._bodies()
        declared: dict[Type, list[str]] = {}
        for local, name in list(self.locals.items())[len(procedure.parameters) :]:
            declared.setdefault(local.type, []).append(name)
        lines = [_privacy(procedure.label, self._module) + head, "{"]
        for type_, names in declared.items():
            lines += [f"{_INDENT}{type_} {', '.join(names[at : at + 10])};" for at in range(0, len(names), 10)]
        for block, body in zip(self._blocks, bodies, strict=True):
            if block.label is not None:
                lines.append(_table(block.label, block.info_table))
            elif block in self._names:
                lines.append(f"{self._names[block]}:")
            statements: list[p.Statement] = [*block.body, block.end]
            self.statements.update(enumerate(statements[: len(body)], len(lines)))
            lines += [_INDENT + line for line in body]
        return "\n".join([*lines, "}\n"])

    def _bodies(self) -> list[list[str]]:
        following = [*self._blocks[1:], None]
        return [
            [self._statement(statement) for statement in block.body] + self._ending(block, after)
            for block, after in zip(self._blocks, following, strict=True)
        ]

    # Blocks.

    def _past_gotos(self, block: Block) -> Block:
        path: dict[Block, None] = {}
        while block not in self._forwarded and block not in path and not block.body and block.label is None:
            if not isinstance(block.end, p.Goto):
                break
            path[block] = None
            block = block.end.target
        block = self._forwarded.get(block, block)
        self._forwarded.update(dict.fromkeys(path, block))
        return block

    def _next(self, block: Block) -> list[Block]:
        """A block's successors, ordered so that the one for a failed test is printed directly after the test."""
        end = block.end
        targets = [*map(end.cases.__getitem__, sorted(end.cases)), end.default] if isinstance(end, p.Switch) else None
        return list(dict.fromkeys(map(self._past_gotos, targets or successors(block)[::-1])))

    def _target(self, block: Block) -> str:
        return self._names.setdefault(self._past_gotos(block), "")

    def _goto(self, target: Block, following: Block | None) -> list[str]:
        return [] if self._past_gotos(target) is following else [f"goto {self._target(target)};"]

    def _ending(self, block: Block, following: Block | None) -> list[str]:
        end = block.end
        if isinstance(end, p.Goto):
            return self._goto(end.target, following)
        if isinstance(end, p.Branch):
            chance = end.probability
            hint = "" if chance is None else f" (likely: {_LIKELIHOODS.get(chance, repr(float(chance)))})"
            test = f"if ({self._text(end.condition)}){hint} goto {self._target(end.if_true)};"
            return [test, *self._goto(end.if_false, following)]
        if isinstance(end, p.Switch):
            arms: dict[str, list[str]] = {}
            for value in sorted(end.cases):
                arms.setdefault(self._target(end.cases[value]), []).append(self._text(literal(value, end.value.type)))
            lines = [f"{_INDENT}case {', '.join(values)}: goto {target};" for target, values in arms.items()]
            default = f"{_INDENT}default: {{ goto {self._target(end.default)}; }}"
            return [f"switch ({self._text(end.value)}) {{", *lines, default, "}"]
        if isinstance(end, p.Transfer):
            back = "" if end.returns_to is None else f" returns to {self._target(end.returns_to)}"
            return [f"jump {self._text(end.target)} [{', '.join(x.name for x in end.registers)}]{back};"]
        if isinstance(end, p.Return):
            return [f"return ({', '.join(map(self._text, end.values))});"]
        assert isinstance(end, p.Unreachable), "the stack must be laid out first"
        return ["never returns;"]

    # Statements.

    def _statement(self, statement: p.Simple) -> str:
        if isinstance(statement, p.Assign):
            return f"{self._text(statement.register)} = {self._text(statement.value)};"
        if isinstance(statement, p.Store):
            place = Load(plain(statement.value.type), statement.address, statement.region, statement.aligned)
            return f"{self._text(place)} = {self._text(statement.value)};"
        result = "" if statement.result is None else f"({self._local(statement.result)}) = "
        arguments = list(map(self._text, statement.arguments))
        if isinstance(statement, p.Primitive):
            if statement.name in ALIGNED_PRIMITIVES:
                arguments.append("1")
            return f"{result}prim %{statement.name}({', '.join(arguments)});"
        target = statement.target
        is_label = isinstance(target, Address) and not target.offset
        hinted = [f'{text} "{hint}"' if hint else text for text, hint in zip(arguments, statement.hints, strict=True)]
        if statement.fixed_count is not None:
            hinted.insert(statement.fixed_count, "...")
        callee = self._text(target) if is_label else f"({self._text(target)})"
        return f'{result}foreign "C" {callee}({", ".join(hinted)});'

    # Expressions.

    def _local(self, local: Local) -> str:
        if local not in self.locals:
            name = stem = local.name if is_name(local.name) and local.name not in _RESERVED else "_"
            while name in self._taken or name == "_":
                name = f"{stem.removesuffix('_')}_{next(self._suffixes.setdefault(stem, count(1)))}"
            self.locals[local] = name
            self._taken.add(name)
        return self.locals[local]

    def _text(self, value: Expression, weakest: int = 0) -> str:
        """An expression's text, in brackets if it binds more weakly than `weakest`."""
        value = _folded(value)
        if isinstance(value, Operation):
            precedence, text = self._operation(value)
        elif isinstance(value, Address):
            label = f'@"{value.label}"' if value.label in self._taken else _label(value.label)
            precedence, text = _SUM if value.offset else TIGHTEST, _address(label, value.offset)
        elif isinstance(value, Load):
            region = "" if value.region is Region.ANY else f' "{value.region.value}"'
            alignment = "" if value.aligned else ' "unaligned"'
            return f"{value.type}[{self._text(value.address)}{region}{alignment}]"
        elif isinstance(value, Literal):
            return self._literal(value)
        else:
            return value.name if isinstance(value, Global) else self._local(value)
        return f"({text})" if precedence < weakest else text

    def _literal(self, number: Literal) -> str:
        if number.type.is_float and not math.isfinite(float_of(number)):
            return f"%cast({self._literal(Literal(BITS[number.type.bits], number.value))})"
        text = repr(float_of(number)) if number.type.is_float else _integer(number)
        return text if plain(number.type) in (WORD, DOUBLE) else f"{text}::{number.type}"

    def _operation(self, operation: Operation) -> tuple[int, str]:
        name, operands = operation.name, list(operation.operands)
        if name not in _SYMBOLS:
            width = operation.type.bits if OPERATORS[name].converts and name != "cast" else ""
            return TIGHTEST, f"%{name}{width}({', '.join(map(self._text, operands))})"
        left, right = map(_folded, operands)
        if name in ("add", "sub") and isinstance(right, Literal):
            step = signed(literal(right.value if name == "add" else -right.value, right.type).value, right.type.bits)
            name, right = "add" if step >= 0 else "sub", literal(abs(step), right.type)
        precedence, symbol = _SYMBOLS[name]
        # Brackets round mixed bitwise operators spare the reader precedences that are not C's.
        weakest = precedence if precedence >= _SUM else _SUM if precedence == COMPARISON else TIGHTEST
        return precedence, f"{self._text(left, weakest)} {symbol} {self._text(right, max(weakest, precedence + 1))}"
