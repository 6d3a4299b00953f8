"""Describe all that a module's code depends on, for the key of the JIT's cache. Nothing reads the description back."""

from lowtide.builder.instructions import Address, Aggregate, Call, Constant, Operand, Slot
from lowtide.builder.types import Signature, extension_of
from lowtide.builder.unit import Body, Unit


def fingerprint(unit: Unit) -> str:
    """Two units with equal fingerprints are lowered alike."""
    functions = {name: _signature(signature) for name, signature in unit.signatures.items()}
    variables = {
        name: (variable._replace(initial=None), variable.initial and _operand(variable.initial, {}))
        for name, variable in unit.variables.items()
    }
    return repr([functions, variables, list(unit.strings), list(map(_body, unit.bodies.values()))])


def _signature(signature: Signature) -> object:
    types = [each and (each._lowered, extension_of(each)) for each in (signature.result, *signature.parameters)]
    return signature.convention, signature.variadic, types


def _body(body: Body) -> object:
    numbers = {parameter: number for number, parameter in enumerate(body.parameters)}
    parts: list[object] = [body.name, body.exported, body.first_position]
    for block in body.blocks:
        for each in block.instructions:
            parts.append((each.opcode.name, each.type, each.position, [_operand(x, numbers) for x in each.operands]))
            if isinstance(each, Call):
                parts.append((_signature(each.signature), each.fixed_count))
            numbers[each] = len(numbers)
        parts.append([successor.number for successor in block.successors or ()])
    return parts


def _operand(operand: Operand, numbers: dict[Operand, int]) -> object:
    if isinstance(operand, Constant):
        return operand.type, operand.bits
    if isinstance(operand, Address):
        return operand.name
    if isinstance(operand, Slot):
        return numbers.setdefault(operand, len(numbers)), operand.contents
    if isinstance(operand, Aggregate):
        return operand.type, [_operand(member, numbers) for member in operand.members]
    return numbers[operand]
