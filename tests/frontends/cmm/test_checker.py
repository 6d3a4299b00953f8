"""Calls, jumps, returns and allocations are checked against what the same file defines."""

import pytest

from lowtide.frontends.cmm.reader import read_module
from lowtide.support.errors import InputError

DEFINITIONS = """#include "Lowtide.h"
CONSTRUCTOR(Nil, 0, 0, 0)
CONSTRUCTOR(Link, 1, 1, 1)
INFO_TABLE(later, 1, 0, THUNK, "", "") (P_ self) { return (self); }
INFO_TABLE_RET(after, RET_SMALL, W_ info, W_ saved) return (D_ result) { return (saved); }
add(W_ a, W_ b) { return (a + b); }
half(D_ a) { return (%fquot(a, 2.0)); }
byte(bits8 a) { return (a); }
pair() { return (1, 2); }
seven() { return (1, 2, 3, 4, 5, 6, 7); }
onwards(W_ a) { if (a > 0) { jump onwards(a - 1); } jump half(1.0); }
sometimes(W_ a) { if (a > 0) { return (a); } return (); }
by_hand() { return (R1 + R2); }
section "data" { table: bits64 add; }
elsewhere(W_ code) { jump code(); }
"""

# The fault is just after the ‸.
MISTAKES = {
    "call ‸table(1, 2);": "'table' is data, not a procedure",
    "(x) = call ‸add(1);": "'add' takes 2 arguments, not 1",
    "jump ‸add(1, 2, 3);": "'add' takes 2 arguments, not 3",
    "(d) = call ‸half(3);": "argument 1 of 'half' must be float64, not bits64",
    "(d) = call ‸half(3.0::F_);": "must be float64, not float32",
    "jump ‸add(1, d);": "argument 2 of 'add' must be bits64, not float64",
    "call ‸byte(300);": "does not fit in bits8",
    "(x, y) = call ‸add(1, 2);": "'add' returns (bits64), but this takes (bits64, bits64)",
    "(d) = call ‸add(1, 2);": "'add' returns (bits64), but this takes (float64)",
    "(x) = call ‸seven();": "but this takes (bits64)",
    "(x) = call ‸onwards(3);": "'onwards' returns (float64), by a jump to 'half'",
    "(x) = call ‸sometimes(y);": "'sometimes' may return nothing",
    "jump ‸add(after_info, x)(1, 2);": "'add' returns (bits64), but this takes (float64)",
    "jump ‸half(after_info)(1.0);": "a frame of 'after_info' has 2 words, not 1",
    "R1 = 1; jump ‸add [R1];": "'add' takes 'b' in R2",
    "‸NEW(p, Link_info, 1);": "an object of 'Link_info' has 2 fields, not 1",
    "‸NEW(p, Link_info, 3);": "has 2 fields, not 3",
    "‸NEW(p, later_info, 1);": "has 2 fields, not 1",
    "‸NEW(p, add, 1);": "'add' has no info table",
}


def program(body: str) -> str:
    return f"{DEFINITIONS}f(W_ x, W_ y, D_ d, P_ p, bits8 n) {{ {body} }}"


@pytest.mark.parametrize(("marked", "cause"), MISTAKES.items(), ids=ascii)
def test_a_mistake_is_named_and_placed(marked: str, cause: str) -> None:
    text = program(marked)
    with pytest.raises(InputError) as caught:
        read_module(text.replace("‸", ""), "wrong.cmm")
    assert cause in str(caught.value)
    assert caught.value.place[1:3] == (text.count("\n") + 1, text.splitlines()[-1].index("‸") + 1)


def test_what_works_is_accepted() -> None:
    body = """
        call add(n, p); (n) = call byte(x); call byte(-1); (x) = call pair();
        (x) = call sometimes(1); call sometimes(0);
        (x) = call by_hand(1, 2); (d, x) = call elsewhere(y); (x) = call imported(d);
        NEW(p, Nil_info, 0); NEW(p, Nil_info, 1); NEW(p, later_info, 2); NEW(p, imported_info, 5); NEW(p, x, y);
        jump half(after_info, x)(1.0);
    """
    assert read_module(program(body), "right.cmm").procedures[-1].label == "f"
