"""The predicates of `icmp` and `fcmp`. Each is an opcode, and whether the operands change places."""

from typing import Final

from lowtide.ir import ops

_ORDERINGS: Final = {"lt": ("lt", False), "le": ("le", False), "gt": ("lt", True), "ge": ("le", True)}
INTEGER_PREDICATES: Final = {"eq": (ops.EQ, False), "ne": (ops.NE, False)} | {
    sign + word: (ops.BY_NAME[sign + base], swap) for sign in "us" for word, (base, swap) in _ORDERINGS.items()
}
FLOAT_PREDICATES: Final = {word: (ops.BY_NAME["f" + word], False) for word in "oeq one ueq une ord uno".split()} | {
    kind + word: (ops.BY_NAME["f" + kind + base], swap) for kind in "ou" for word, (base, swap) in _ORDERINGS.items()
}
