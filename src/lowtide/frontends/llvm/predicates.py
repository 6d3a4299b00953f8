"""The predicates of `icmp` and `fcmp`. Each is an opcode, and whether the operands change places."""

from typing import Final

from lowtide.ir.ops import BY_NAME, EQ, NE

_ORDERINGS: Final = {"lt": ("lt", False), "le": ("le", False), "gt": ("lt", True), "ge": ("le", True)}
INTEGER_PREDICATES: Final = {"eq": (EQ, False), "ne": (NE, False)} | {
    sign + word: (BY_NAME[sign + base], swap) for sign in "us" for word, (base, swap) in _ORDERINGS.items()
}
FLOAT_PREDICATES: Final = {word: (BY_NAME["f" + word], False) for word in "oeq one ueq une ord uno".split()} | {
    kind + word: (BY_NAME["f" + kind + base], swap) for kind in "ou" for word, (base, swap) in _ORDERINGS.items()
}
