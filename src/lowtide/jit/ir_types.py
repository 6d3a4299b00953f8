"""Make the builder's types for the symbols of IR, from the descriptions that `interface` gives."""

from typing import Final

from lowtide.builder import types
from lowtide.builder.types import Const, FixedArray, Integer, Pointer, Signature, Span, Struct, Type
from lowtide.jit.interface import Description

_PLAIN: Final[dict[str, Type]] = {"i1": types.boolean, "float": types.f32, "double": types.f64, "ptr": types.ptr}
_IS_SIGNED: Final = {"": None, "signext": True, "zeroext": False}


class InferredPointer(Pointer):
    """A pointer of IR, whose element type is inferred from its uses. Untyped bytes and records also suit it."""

    def __init__(self, element: Type | None, writable: bool) -> None:
        super().__init__(element)
        self._name, self.writable, self._key = "ptr", writable, ("inferred", element, writable)


class ReadPointer(Pointer):
    """A parameter through which the function is known to write nothing, so that a read-only buffer is safe with it."""

    def __init__(self, declared: Pointer) -> None:
        Pointer.__init__(self, declared.element)
        self._name, self.writable, self._key = declared._name, declared.writable, ("read", declared._key)


class _InferredReadPointer(ReadPointer, InferredPointer):
    pass


class _SignatureOfIr(Signature):
    """The type of a function of IR. Its convention "ir" skips C's rules, which the front end has already applied."""

    _CONVENTIONS = ("ir", "tail")


def signature_of(description: Description) -> Signature:
    _, result, parameters, convention, _ = description
    given = None if result is None else _type_of(result)
    return _SignatureOfIr(given, list(map(_type_of, parameters)), convention=convention)


def with_read_pointers(signature: Signature, description: Description) -> Signature:
    """The signature to call a function with. Each pointer that the function only reads through is a ReadPointer."""
    only_read: list[bool] = description[-1]
    counts = [type_._lowered.leaf_count for type_ in signature.parameters]
    has_structs = any(types.is_aggregate(type_) and not isinstance(type_, Span) for type_ in signature.parameters)
    if sum(counts) != len(only_read) or (has_structs and signature.convention == "c"):
        return signature  # C's convention may have regrouped a struct's fields, so no word can be told from another
    parameters, word = [], 0
    for type_, count in zip(signature.parameters, counts, strict=True):
        parameters.append(_only_read(type_) if only_read[word] else type_)
        word += count
    return type(signature)(signature.result, parameters, convention=signature.convention)


def _only_read(type_: Type) -> Type:
    if isinstance(type_, Span):
        span = Span(type_.element if type_._pointer.writable else Const(type_.element))
        span._pointer = ReadPointer(type_._pointer)
        span._key = "span", span._pointer
        return span
    if isinstance(type_, InferredPointer):
        return _InferredReadPointer(type_)
    return ReadPointer(type_) if isinstance(type_, Pointer) else type_


def contents_of(description: Description) -> Type | None:
    """The type of a variable, or None if it is only bytes."""
    _, size, _, contents = description
    type_ = None if contents is None else _type_of(contents)
    return type_ if type_ is not None and type_.size == size else None  # linking may have made it larger


def _type_of(description: str | Description) -> Type:
    if isinstance(description, str):
        name, _, extension = description.partition(" ")
        return _PLAIN.get(name) or Integer(int(name[1:]), _IS_SIGNED[extension])
    kind, *parts = description
    if kind == "pointer":
        return InferredPointer(parts[0] and _type_of(parts[0]), parts[1])
    if kind == "array":
        return FixedArray(_type_of(parts[0]), parts[1])
    return Struct("struct", **{f"field{index}": _type_of(part) for index, part in enumerate(parts)})
