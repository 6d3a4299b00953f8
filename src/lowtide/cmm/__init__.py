"""Cmm: procedures whose frames and objects a collector can see.

What this exports builds it from Python. The compiler imports the package too, and pays nothing for that.
"""

from typing import TYPE_CHECKING

from lowtide.exports import export_lazily

if TYPE_CHECKING:
    from lowtide.api.records.builder import Builder
    from lowtide.api.records.held import Held
    from lowtide.api.records.module import Module
    from lowtide.api.records.types import Array, Object, Record, String

__all__ = ["Module", "Builder", "Record", "Array", "String", "Object", "Held"]

export_lazily(
    globals(),
    {
        "records.module": "Module",
        "records.builder": "Builder",
        "records.types": "Record Array String Object",
        "records.held": "Held",
    },
)
