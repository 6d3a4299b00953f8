"""The builder with a collector: records, arrays and strings, compiled through Cmm."""

from typing import TYPE_CHECKING

from lowtide.support.exports import export_lazily

if TYPE_CHECKING:
    from lowtide.builder.records.builder import Builder
    from lowtide.builder.records.immediates import Immediate
    from lowtide.builder.records.module import Module
    from lowtide.builder.records.types import Array, Continuation, Failure, Object, Record, String, Tail, Weak
    from lowtide.jit.records.held import Held

__all__ = [
    "Module",
    "Builder",
    "Record",
    "Immediate",
    "Array",
    "Tail",
    "Weak",
    "String",
    "Object",
    "Failure",
    "Continuation",
    "Held",
]

export_lazily(
    globals(),
    {
        "builder.records.module": "Module",
        "builder.records.builder": "Builder",
        "builder.records.types": "Record Array Tail Weak String Object Failure Continuation",
        "builder.records.immediates": "Immediate",
        "jit.records.held": "Held",
    },
)
