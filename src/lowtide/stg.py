"""Functional programs from Python: closures, constructors and laziness, compiled through STG."""

from typing import TYPE_CHECKING

from lowtide.support.exports import export_lazily

if TYPE_CHECKING:
    from lowtide.builder.terms.module import Data, Module
    from lowtide.builder.terms.standard import prelude
    from lowtide.builder.terms.terms import (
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
    from lowtide.jit.terms.held import Held

__all__ = [
    "Module", "Data", "Term", "Var", "Held", "prelude",
    "lambda_", "let", "letrec", "if_", "match", "cons", "do", "lazy", "strict", "throw", "try_", "primitive",
]  # fmt: skip

export_lazily(
    globals(),
    {
        "builder.terms.module": "Module Data",
        "jit.terms.held": "Held",
        "builder.terms.standard": "prelude",
        "builder.terms.terms": "Term Var lambda_ let letrec if_ match cons do lazy strict throw try_ primitive",
    },
)
