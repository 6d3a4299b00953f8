"""The builder's types for the symbols of IR, made from what `interface` says of them."""

from typing import Final

from lowtide.builder import types
from lowtide.builder.types import FixedArray, Integer, Pointer, Signature, Struct, Type
from lowtide.jit.interface import Description

_PLAIN: Final[dict[str, Type]] = {"i1": types.boolean, "float": types.f32, "double": types.f64, "ptr": types.ptr}
_IS_SIGNED: Final = {"": None, "signext": True, "zeroext": False}


class InferredPointer(Pointer):
    """A pointer of IR. Since its element is only a guess at what is meant, untyped bytes and records will do too."""

    def __init__(self, element: Type | None, writable: bool) -> None:
        super().__init__(element)
        self._name, self.writable, self._key = "ptr", writable, ("inferred", element, writable)


class _SignatureOfIr(Signature):
    """With the convention "ir", types are passed just as they stand: the front end has already applied C's rules."""

    _CONVENTIONS = ("ir", "tail")


def signature_of(description: Description) -> Signature:
    _, result, parameters, convention = description
    given = None if result is None else _type_of(result)
    return _SignatureOfIr(given, list(map(_type_of, parameters)), convention=convention)


def contents_of(description: Description) -> Type | None:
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
