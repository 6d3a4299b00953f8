"""Find the arrays in a local variable's type, since the stack protector needs them and the graph has no such types."""

from lowtide.frontends.llvm.attributes import USUAL_BUFFER_SIZE
from lowtide.ir import ops, requests
from lowtide.ir.layout import DataLayout
from lowtide.ir.types import I8, ArrayType, StructType, Type


class Arrays:
    def __init__(self, layout: DataLayout) -> None:
        self._layout = layout
        self._largest: dict[Type, tuple[int, int]] = {}

    def flags_for(self, type_: Type, attributes: frozenset[str]) -> int:
        """The flags for a slot of this type, in a function that has these attributes."""
        large = int(requests.value_of(attributes, "stack-protector-buffer-size") or USUAL_BUFFER_SIZE)
        of_any, of_bytes = self._largest_in(type_)
        if of_any < 0:
            return 0
        return ops.HOLDS_BUFFER if of_bytes >= large else ops.HOLDS_LARGE_ARRAY if of_any >= large else ops.HOLDS_ARRAY

    def _largest_in(self, type_: Type) -> tuple[int, int]:
        """The size of the largest array in a type, and of the largest array of bytes. Each is -1 if there is none."""
        if type_ not in self._largest:
            of_any = of_bytes = -1
            if isinstance(type_, ArrayType):
                of_any = self._layout.size(type_)
                of_bytes = of_any if type_.element is I8 else self._largest_in(type_.element)[1]
            elif isinstance(type_, StructType):
                for field in type_.fields:
                    field_any, field_bytes = self._largest_in(field)
                    of_any, of_bytes = max(of_any, field_any), max(of_bytes, field_bytes)
            self._largest[type_] = of_any, of_bytes
        return self._largest[type_]
