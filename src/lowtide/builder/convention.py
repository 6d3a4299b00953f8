"""Apply the part of a target's C calling convention that the graph leaves to a front end."""

from typing import NamedTuple

from lowtide.builder.types import Signature, Type, extension_of
from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.ir import attributes
from lowtide.ir.attributes import Parameter
from lowtide.ir.layout import DataLayout
from lowtide.ir.types import I64, PTR, VOID


class Prototype(NamedTuple):
    """A signature as the graph has it, and how the result and each argument of the builder's travel in it."""

    signature: attributes.Signature
    result: Passing
    arguments: list[Passing]


class Convention:
    """Makes the prototypes for one target."""

    def __init__(self, abi: CAbi, layout: DataLayout) -> None:
        self.abi = abi
        self._layout = layout

    def prototype(self, signature: Signature, fixed_count: int | None = None) -> Prototype:
        """For a variadic function, `fixed_count` is how many of the signature's parameters are named."""
        types, is_c = signature.parameters, signature.convention == "c"
        named = len(types) if fixed_count is None else fixed_count
        result, passings = Passing(), [Passing()] * len(types)
        if is_c:
            if signature.result is not None:
                result = self.abi.result(signature.result._lowered, self._layout)
            passings = self.abi.arguments([type_._lowered for type_ in types], named, result.in_memory, self._layout)
        returned, parameters = Parameter(VOID), []
        if signature.result is not None and result.in_memory:
            parameters.append(self._parameter(signature.result, result._replace(attribute="sret"), is_c))
        elif signature.result is not None:
            returned = self._parameter(signature.result, result, is_c)
        named_parameters = len(parameters)
        for index, (type_, passing) in enumerate(zip(types, passings, strict=True)):
            if passing.padded:
                parameters.append(Parameter(I64))
            parameters.append(self._parameter(type_, passing, is_c))
            if index < named:
                named_parameters = len(parameters)
        fixed = None if fixed_count is None else named_parameters
        lowered = attributes.Signature(
            returned, tuple(parameters), fixed, "tailcc" if signature.convention == "tail" else "ccc"
        )
        return Prototype(lowered, result, passings)

    def _parameter(self, type_: Type, passing: Passing, is_c: bool) -> Parameter:
        lowered, marks = type_._lowered, frozenset([passing.attribute] if passing.attribute else [])
        if passing.in_memory and marks:
            return Parameter(PTR, marks, lowered, max(type_.alignment, 8) if "byval" in marks else type_.alignment)
        if passing.in_memory:
            return Parameter(PTR)
        if passing.recast is not None:
            return Parameter(passing.recast, marks)
        extension = extension_of(type_)
        if extension and lowered.bits < (self.abi.extended_to if is_c else 64):
            return Parameter(lowered, frozenset([extension]))
        return Parameter(lowered)
