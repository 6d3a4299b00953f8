"""The prelude's functions, as terms."""

from types import SimpleNamespace
from typing import Final

from lowtide.api.terms.terms import Term
from lowtide.api.terms.types import ANY, FUNCTION, INT, NEVER, NONE, STR, Type, list_of

_LIST: Final = list_of(ANY)
_INTS: Final = list_of(INT)

# The parameters of each, and then its result.
SIGNATURES: Final[dict[str, list[Type]]] = {
    "range": [INT, INT, _INTS],
    "iterate": [FUNCTION, ANY, _LIST],
    "replicate": [INT, ANY, _LIST],
    **dict.fromkeys(["map", "filter", "concat_map", "take_while"], [FUNCTION, _LIST, _LIST]),
    "zip_with": [FUNCTION, _LIST, _LIST, _LIST],
    **dict.fromkeys(["take", "drop"], [INT, _LIST, _LIST]),
    **dict.fromkeys(["tail", "reverse"], [_LIST, _LIST]),
    "head": [_LIST, ANY],
    **dict.fromkeys(["fold_left", "fold_right"], [FUNCTION, ANY, _LIST, ANY]),
    "length": [_LIST, INT],
    "sum": [_INTS, INT],
    **dict.fromkeys(["put_string", "put_line"], [STR, NONE]),
    "fail": [STR, NEVER],
}

prelude: Final = SimpleNamespace(**{name: Term("prelude", name, x[:-1], x[-1]) for name, x in SIGNATURES.items()})
