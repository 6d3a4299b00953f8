"""The prelude's functions, as terms."""

from types import SimpleNamespace
from typing import Final

from lowtide.builder.terms.terms import Term
from lowtide.builder.terms.types import ANY, FUNCTION, INT, LIST, NEVER, NONE, STR, Type, list_of

_INTS: Final = list_of(INT)

# The parameters of each, and then its result.
SIGNATURES: Final[dict[str, list[Type]]] = {
    "range": [INT, INT, _INTS],
    "iterate": [FUNCTION, ANY, LIST],
    "replicate": [INT, ANY, LIST],
    **dict.fromkeys(["map", "filter", "concat_map", "take_while"], [FUNCTION, LIST, LIST]),
    "zip_with": [FUNCTION, LIST, LIST, LIST],
    **dict.fromkeys(["take", "drop"], [INT, LIST, LIST]),
    **dict.fromkeys(["tail", "reverse"], [LIST, LIST]),
    "head": [LIST, ANY],
    **dict.fromkeys(["fold_left", "fold_right"], [FUNCTION, ANY, LIST, ANY]),
    "length": [LIST, INT],
    "sum": [_INTS, INT],
    **dict.fromkeys(["put_string", "put_line"], [STR, NONE]),
    "fail": [STR, NEVER],
}

prelude: Final = SimpleNamespace(**{name: Term("prelude", name, x[:-1], x[-1]) for name, x in SIGNATURES.items()})
