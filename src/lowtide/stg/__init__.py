"""STG: closures, constructors and laziness, compiled through Cmm.

What this exports builds it from Python. The compiler imports the package too, and pays nothing for that.
"""

from typing import TYPE_CHECKING

from lowtide.exports import export_lazily

if TYPE_CHECKING:
    from lowtide.api.terms.held import Held
    from lowtide.api.terms.module import Data, Module
    from lowtide.api.terms.standard import prelude
    from lowtide.api.terms.terms import (
        Term,
        Var,
        cons,
        do,
        if_,
        lambda_,
        lazy,
        let,
        letrec,
        match,
        primitive,
        strict,
        throw,
        try_,
    )

__all__ = [
    "Module", "Data", "Term", "Var", "Held", "prelude",
    "lambda_", "let", "letrec", "if_", "match", "cons", "do", "lazy", "strict", "throw", "try_", "primitive",
]  # fmt: skip

export_lazily(
    globals(),
    {
        "terms.module": "Module Data",
        "terms.held": "Held",
        "terms.standard": "prelude",
        "terms.terms": "Term Var lambda_ let letrec if_ match cons do lazy strict throw try_ primitive",
    },
)
