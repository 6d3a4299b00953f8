"""The builder with a collector: records, arrays and strings, compiled through Cmm."""

from typing import TYPE_CHECKING

from lowtide.support.exports import export_lazily

if TYPE_CHECKING:
    from lowtide.builder.records.builder import Builder
    from lowtide.builder.records.module import Module
    from lowtide.builder.records.types import Array, Object, Record, String
    from lowtide.jit.records.held import Held

__all__ = ["Module", "Builder", "Record", "Array", "String", "Object", "Held"]

export_lazily(
    globals(),
    {
        "builder.records.module": "Module",
        "builder.records.builder": "Builder",
        "builder.records.types": "Record Array String Object",
        "jit.records.held": "Held",
    },
)
