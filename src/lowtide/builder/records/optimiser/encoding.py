"""How recorded instructions and operands stand in the graph. See Note [Opaque objects]."""

from typing import Final

from lowtide.builder import types
from lowtide.builder.instructions import Address, Call, Constant, Instruction, Operand
from lowtide.builder.records.unit import CollectedUnit, Static
from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Module
from lowtide.ir.symbols import Variable
from lowtide.ir.types import I64, VOID

WAS_TAIL_CALL: Final = "was-tail-call"  # an attribute of a call, which inlining may have moved out of tail position

# An *attempt* is a check or a call in a `try_`. It is a node of no type, with these results and then the call's own.
THREW: Final = 0
THROWN: Final = 1
FIRST_RESULT: Final = 2

_STATIC: Final = "static"
_ATTEMPT: Final = "attempt "


def is_opaque(node: Node) -> bool:
    return node.op == ops.MACHINE or (node.op == ops.INTRINSIC and node.name != _STATIC)


def is_attempt(node: Node) -> bool:
    return node.op == ops.MACHINE and node.name.startswith(_ATTEMPT)


class Encoding:
    """The tables that one module's nodes refer to.

    An opaque node's name is that of a *template*: an instruction whose constant operands stay as they are, and whose
    others are the node's inputs.
    """

    def __init__(self, module: Module, unit: CollectedUnit) -> None:
        self.module = module
        self._functions = unit.bodies.keys()
        self._statics: list[Static] = []
        self._static_numbers: dict[Static, int] = {}
        self._names: dict[tuple[object, ...], str] = {}
        self._templates: dict[str, Instruction] = {}
        self._signatures: dict[Signature, types.Signature] = {}

    def signature(self, recorded: types.Signature) -> Signature:
        result = VOID if recorded.result is None else recorded.result._lowered
        signature = Signature.of(result, *(type_._lowered for type_ in recorded.parameters))
        self._signatures.setdefault(signature, recorded)
        return signature

    def recorded_signature(self, signature: Signature) -> types.Signature:
        return self._signatures[signature]

    # Constants.

    def is_input(self, operand: Operand) -> bool:
        """Whether an opaque node takes an operand as an input. The optimiser must see each use of a function."""
        if isinstance(operand, Address):
            return operand.name in self._functions
        return not isinstance(operand, Constant)

    def node(self, graph: Graph, constant: Operand) -> Node:
        if isinstance(constant, Static):
            if constant not in self._static_numbers:
                self._static_numbers[constant] = len(self._statics)
                self._statics.append(constant)
            number = graph.const(I64, self._static_numbers[constant])
            return graph.pure(ops.INTRINSIC, constant.type, [number], aux=_STATIC)
        if isinstance(constant, Address):
            if constant.name not in self.module.symbols:
                self.module.symbols[constant.name] = Variable(constant.name)
            return graph.address(self.module.symbols[constant.name])
        assert isinstance(constant, Constant)
        return graph.const(constant.type, constant.bits)

    def constant(self, node: Node) -> Operand | None:
        """The constant that a node stands for, if it does."""
        if node.op == ops.CONST or node.op == ops.UNDEF:
            return Constant(node.type, node.value)
        if node.op == ops.ADDRESS:
            return Address(node.symbol.name)
        return self._statics[node.inputs[0].value] if node.op == ops.INTRINSIC and node.name == _STATIC else None

    # Opaque nodes.

    def name(self, instruction: Instruction, is_attempted: bool = False) -> str:
        """Give the name of an instruction's template. Equal ones share it, so that value numbering applies."""
        call = (instruction.signature, instruction.position) if isinstance(instruction, Call) else None
        key = (instruction.opcode, instruction.type, call, is_attempted, *map(self._key, instruction.operands))
        if key not in self._names:
            name = self._names[key] = f"{_ATTEMPT if is_attempted else ''}{instruction.opcode.name} {len(self._names)}"
            self._templates[name] = instruction
        return self._names[key]

    def _key(self, operand: Operand) -> object:
        if self.is_input(operand):
            return None
        if isinstance(operand, Constant):
            return operand.type, operand.bits
        assert isinstance(operand, Address)
        return operand.name

    def template(self, node: Node) -> Instruction:
        return self._templates[node.name]

    def operands(self, node: Node) -> list[Node | Operand]:
        """The operands of an opaque node's instruction: its inputs, among the template's constants."""
        inputs = iter(node.inputs)
        return [next(inputs) if self.is_input(operand) else operand for operand in self.template(node).operands]
