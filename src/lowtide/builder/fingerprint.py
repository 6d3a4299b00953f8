"""Describe all that a module's code depends on, for the key of the JIT's cache. Nothing reads the description back."""

from lowtide.builder.instructions import Address, Aggregate, Call, Constant, Operand, Slot
from lowtide.builder.names import names_at
from lowtide.builder.types import Compound, Signature, Type, extension_of
from lowtide.builder.unit import Body, Unit
from lowtide.ir.attributes import SourceLine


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
            parts.append(
                (
                    each.opcode.name,
                    each.type,
                    _position(each.position, numbers),
                    [_operand(x, numbers) for x in each.operands],
                )
            )
            if isinstance(each, Call):
                parts.append((_signature(each.signature), each.fixed_count))
            numbers[each] = len(numbers)
        parts.append([successor.number for successor in block.successors or ()])
    return parts


def _position(position: SourceLine | None, numbers: dict[Operand, int]) -> object:
    names = names_at(position)
    if position is None or names is None:
        return position
    return position[:3], [(name, _layout(x.type), _operand(x.operand, numbers)) for name, x in names.named.items()]


def _layout(type_: Type) -> object:
    return str(type_), list(type_._fields.items()) if isinstance(type_, Compound) else type_.size


def _operand(operand: Operand, numbers: dict[Operand, int]) -> object:
    if isinstance(operand, Constant):
        return operand.type, operand.bits
    if isinstance(operand, Address):
        return operand.name
    if isinstance(operand, Slot):
        return numbers.setdefault(operand, len(numbers)), operand.contents
    if isinstance(operand, Aggregate):
        return operand.type, [_operand(member, numbers) for member in operand.members]
    return numbers.get(operand)  # a name may be for one that was never reached
