"""Read inline assembly: its template, its constraints and its labels. See Note [Inline assembly]."""

import re
from typing import Final, NoReturn

from lowtide.frontends.llvm.operand_parser import OperandParser
from lowtide.frontends.llvm.tokens import name_of
from lowtide.frontends.llvm.value_parser import Value
from lowtide.ir import ops
from lowtide.ir.assembly import (
    DEFINES_NAME,
    GLOBAL_REGISTER,
    INPUT,
    KEYWORDS,
    LABEL,
    NO_OPERAND,
    OUTPUT,
    AssemblyOperand,
    InlineAssembly,
    Placeholder,
    Template,
)
from lowtide.ir.attributes import Parameter
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.symbols import Label
from lowtide.ir.types import I8, I16, I32, I64, PTR, VOID, StructType, Type
from lowtide.opt.duplicate import Duplicator

MOST_OPERANDS: Final = 1000
FEW_OPERANDS: Final = 7  # so many fit in registers, on any target

_ESCAPE: Final = r"(?a)\$(?:([$(|)])|(\d{1,9})|\{(\d{1,9})(?::(\w))?\}|\{:(uid|comment|private)\}|)"
_CODE: Final = r"\{[^{}]+\}|\^..|@1.|@2..|@3...|[0-9]{1,9}|[A-Za-z<>]"
_CONSTRAINT: Final = rf"([=!]?)(\*?)([&%]*)((?:{_CODE}|\|)*+)"
_NAMED_LABEL: Final = r"(?m)(?:^|;)[ \t]*[A-Za-z_.][\w.$]*[ \t]*:"
_WORDS: Final = (I8, I16, I32, I64, PTR)


class AssemblyReader:
    """Reads one statement. Making it reads up to the arguments, and `finish` reads what follows them."""

    def __init__(self, parser: OperandParser) -> None:
        self._parser = parser
        self._attributes: set[str] = set()
        while parser.peek() in KEYWORDS:
            self._attributes.add(parser.next())
        if parser.peek() == "unwind":
            parser.fail("inline assembly that may unwind is not supported", parser.at)
        self._template_at = parser.at
        self._text = parser.string()
        parser.expect(",")
        self._constraints_at = parser.at
        self._constraints = parser.string()
        self._operands: list[AssemblyOperand] = []
        self._values: list[list[Node]] = []  # the leaves of each operand's argument
        self._clobbers: list[str] = []
        self._stores: dict[int, Node] = {}  # the address for each indirect output that has been made direct

    def finish(self, parameters: list[Parameter], arguments: list[Value], result: Type, is_goto: bool) -> list[Node]:
        """Add the statement to the graph, and give the leaves of its result."""
        parser, builder = self._parser, self._parser.builder
        self._attributes |= parser.function_attributes() & {"readnone", "readonly"}
        self._read_constraints(parameters, arguments, result)
        targets = self._read_targets() if is_goto else []
        if sum([operand.role == LABEL for operand in self._operands]) != len(targets[1:]):
            self._refuse("each label constraint needs a destination of a 'callbr'")
        if len(self._operands) <= FEW_OPERANDS:
            self._make_outputs_direct()
        assembly, inputs = self._assembly(), [leaf for leaves in self._values for leaf in leaves]
        if not is_goto:
            return self._results(builder.pinned(ops.ASSEMBLY, VOID, inputs, aux=assembly))
        block, landings = builder.block, [parser.graph.new_block() for _ in targets]
        node = builder.terminate(ops.ASSEMBLY_GOTO, inputs, landings, assembly)
        results = []
        for landing, target in zip(landings, targets, strict=True):
            parser.locals.written_as[landing] = block
            builder.at_end(landing)
            results.append(self._results(node))
            builder.jump(target)
        builder.at_end(block)
        parser.twins += [(leaf, twin) for other in results[1:] for leaf, twin in zip(results[0], other, strict=True)]
        return results[0]

    def _refuse(self, cause: str) -> NoReturn:
        self._parser.fail(cause, self._constraints_at)

    # Constraints.

    def _read_constraints(self, parameters: list[Parameter], arguments: list[Value], result: Type) -> None:
        words = self._constraints.split(",") if self._constraints else []
        self._clobbers = [word[2:-1] for word in words if word.startswith("~{") and word.endswith("}")]
        words = words[: len(words) - len(self._clobbers)]
        if len(words) > MOST_OPERANDS:
            self._refuse(f"inline assembly may have at most {MOST_OPERANDS} operands")
        operands = list(map(self._operand, words))
        count = sum([operand.is_result for operand in operands])
        types = result.fields if count > 1 and isinstance(result, StructType) else [] if result is VOID else [result]
        if len(types) != count or len(arguments) != sum([operand.is_argument for operand in operands]):
            self._refuse("these constraints do not match the arguments and the result")
        results, given = iter(types), zip(parameters, arguments, strict=True)
        for operand in operands:
            leaves: list[Node] = []
            if operand.is_argument:
                parameter, (type_, leaves) = next(given)
                if operand.is_indirect and type_ is not PTR:
                    self._refuse("an indirect operand must be a pointer")
                operand = operand._replace(type=parameter.pointee if operand.is_indirect else type_)
            elif operand.is_result:
                operand = operand._replace(type=next(results))
            self._operands.append(operand)
            self._values.append(leaves)
        self._check_ties()

    def _operand(self, word: str) -> AssemblyOperand:
        match = re.fullmatch(_CONSTRAINT, word)
        if match is None or not match[4]:
            self._refuse(f"the constraint {word!r} is not understood")
        role = OUTPUT if match[1] == "=" else LABEL if match[1] == "!" else INPUT
        alternatives = tuple([tuple(re.findall(_CODE, part)) for part in match[4].split("|")])
        return AssemblyOperand(role, alternatives, VOID, bool(match[2]) and role != LABEL, "&" in match[3])

    def _check_ties(self) -> None:
        operands = self._operands
        outputs = sum([operand.role == OUTPUT for operand in operands])
        if any(operand.role == OUTPUT for operand in operands[outputs:]):
            self._refuse("the outputs must come before the other operands")
        for operand in operands:
            for code in [code for codes in operand.alternatives for code in codes if code.isdigit()]:
                if operand.role != INPUT or int(code) >= outputs:
                    self._refuse(f"the constraint '{code}' must tie an input to an output")

    def _make_outputs_direct(self) -> None:
        """Make a result of each indirect output that may be in a register, so that its variable can be promoted."""
        for number, operand in enumerate(self._operands):
            is_word = operand.role == OUTPUT and operand.is_indirect and operand.type in _WORDS
            if is_word and len(operand.alternatives) == 1 and "r" in operand.alternatives[0]:
                self._operands[number] = operand._replace(alternatives=(("r",),), is_indirect=False)
                self._stores[number] = self._values[number][0]
                self._values[number] = []

    def _read_targets(self) -> list[Block]:
        """Read a `callbr`'s destinations. Up to LLVM 14 each label is also an argument, as a block's address."""
        parser = self._parser
        onward = parser.label_after("to")
        labels: list[Block] = []
        parser.expect("[")
        while parser.more("]", not labels):
            labels.append(parser.label_operand())
        if any(operand.role == LABEL for operand in self._operands):
            return [onward, *labels]
        named = [onward]
        for number, leaves in enumerate(self._values):
            label = leaves[0].aux if leaves else None
            if isinstance(label, Label) and parser.locals.blocks.get(label.name) in labels:
                self._operands[number], self._values[number] = AssemblyOperand(LABEL, (("i",),), VOID), []
                named.append(parser.locals.blocks[label.name])
        if not set(labels) <= set(named):
            self._refuse("each destination of a 'callbr' needs a label constraint")
        return named

    # The template.

    def _assembly(self) -> InlineAssembly:
        template = Template(self._text, self._pieces(), self._parser.place(self._template_at))
        if re.search(_NAMED_LABEL, "".join([x if isinstance(x, str) else "\0" for x in template.pieces])):
            self._attributes.add(DEFINES_NAME)
        types = [operand.type for operand in self._operands if operand.is_result]
        result = VOID if not types else types[0] if len(types) == 1 else StructType(types)
        return InlineAssembly(template, self._operands, self._clobbers, frozenset(self._attributes), result)

    def _pieces(self) -> tuple[str | Placeholder, ...]:
        """Cut the template at its placeholders. Of `$(one$|other$)`, AT&T syntax keeps the first part."""
        text, is_intel = self._text, "inteldialect" in self._attributes
        pieces: list[str | Placeholder] = []
        start, variant = 0, -1
        for match in re.finditer(_ESCAPE, text):
            found: list[str | Placeholder] = [text[start : match.start()]]
            start, mark, is_kept = match.end(), match[1], variant in (-1, int(is_intel))
            if mark == "$":
                found.append("" if is_intel else "$")
            elif mark == "(" and variant < 0:
                variant = 0
            elif mark in ("|", ")") and variant >= 0:
                variant = variant + 1 if mark == "|" else -1
            elif mark in ("|", ")"):
                found.append("|" if mark == "|" else "}")
            else:
                found.append(self._placeholder(match))
            pieces += found if is_kept else []
        if variant >= 0:
            self._parser.fail("this template has a '$(' with no '$)'", self._template_at)
        return (*pieces, text[start:])

    def _placeholder(self, match: re.Match[str]) -> Placeholder:
        if match[5]:
            return Placeholder(NO_OPERAND, match[5])
        number = match[2] or match[3]
        if not number or int(number) >= len(self._operands):
            shown = match[0] if number else match.string[match.start() : match.end() + 8]
            self._parser.fail(f"{shown!r} in this template names no operand", self._template_at)
        return Placeholder(int(number), match[4] or "")

    def _results(self, node: Node) -> list[Node]:
        """Add a node's results where the builder is. Gives those that the IR names, and stores the others."""
        builder = self._parser.builder
        leaves, named = iter(builder.results(node, node.assembly.result.leaves())), []
        for number, operand in enumerate(self._operands):
            own = [next(leaves) for _ in range(operand.type.leaf_count if operand.is_result else 0)]
            if number in self._stores:
                builder.store(self._stores[number], own[0], 1)
            else:
                named += own
        return named


def read_register_access(parser: OperandParser, result: Type) -> list[Node]:
    """Read `llvm.read_register` or `llvm.write_register`, as an empty template with the register for its operand."""
    start, is_write = parser.at, parser.next().startswith("@llvm.write")
    parser.expect("(")
    parser.expect("metadata")
    names = parser.scope.metadata.items(parser.metadata_operand())
    type_, inputs = parser.typed_value() if parser.accept(",") else (result, [])
    parser.expect(")")
    parser.function_attributes()
    if len(names) != 1 or type_ not in _WORDS or is_write != bool(inputs) or is_write != (result is VOID):
        parser.fail("this intrinsic needs the name of a register, and an integer", start)
    operand = AssemblyOperand(INPUT if is_write else OUTPUT, ((f"{{{name_of(names[0])}}}",),), type_)
    template = Template("", (), parser.place(start))
    assembly = InlineAssembly(template, [operand], [], frozenset(["sideeffect", GLOBAL_REGISTER]), result)
    return parser.builder.results(
        parser.builder.pinned(ops.ASSEMBLY, VOID, list(inputs), aux=assembly), result.leaves()
    )


def join_twins(graph: Graph, twins: list[tuple[Node, Node]]) -> None:
    """Restore SSA form, once the uses of a `callbr`'s value have all been given its first successor's results."""
    duplicator = Duplicator(graph)
    for original, twin in twins:
        if original.op != ops.DEAD:
            duplicator.note(original, twin)
    duplicator.repair()
