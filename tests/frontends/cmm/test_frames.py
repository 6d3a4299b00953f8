"""Corners of hand-written Cmm, which are run: what is live across a call, the stack's growth, and control."""

import signal

import lowtide
from tests.runtime.building import Program
from tests.toolchain import Toolchain

HEADER = """
#include "Lowtide.h"
CONSTRUCTOR(Box, 0, 1, 0)
private box(W_ n) { P_ made; NEW(made, Box_info, 1); WORD_FIELD(made, 0) = n; return (made); }
"""
NAMES = [f"x{number}" for number in range(14)]
CORNERS = f"""{HEADER}
private wide(W_ n)
{{
    bits128 x, y;
    x = %zx128(n) << 64 | 5;
    y = %f2i128(%fmul(%i2f64(n), 1e30));
    call box(0);
    (P_ kept) = call box(n);
    call box(0);
    return (%lobits64(x >> 64) * 100 + %lobits64(x) * 10 + WORD_FIELD(kept, 0), %lobits64(y >> 64));
}}

private INFO_TABLE_RET(add, RET_SMALL, W_ info, W_ n) return (W_ m) {{ return (n + m); }}

// So much is live across the call that it is saved before the branch, where a frame is still pushed.
private crowded(W_ leaves)
{{
    {"".join(f"(W_ {name}) = ccall labs({number});" for number, name in enumerate(NAMES))}
    push (add_info, 1000) {{ if (leaves) {{ return (1); }} }}
    call box(0);
    return ({" + ".join(NAMES)});
}}

private sometimes(W_ has_one, W_ other)
{{
    P_ perhaps;
    if (has_one) {{ (perhaps) = call box(7); }}
    call box(other);
    return (perhaps);
}}

private depth(W_ n) {{ if (n == 0) {{ return (0); }} (n) = call depth(n - 1); return (n + 1); }}

main()
{{
    (W_ a, W_ b) = call wide(3);
    (W_ c) = call crowded(1);
    (W_ d) = call crowded(0);
    (P_ e) = call sometimes(0, 24);
    (W_ f) = call depth(1000000);
    ccall printf("%ld %ld %ld %ld %ld %ld", a, b, c, d, e, f);
    return ();
}}
"""


def test_wide_crowded_unassigned_and_deep(toolchain: Toolchain, level: int) -> None:
    output = Program(toolchain, "corners.cmm", CORNERS, level).output(gc_stress=True)
    assert output == f"353 {int(3 * 1e30) >> 64} 1001 {sum(range(14))} 0 1000000"


def test_a_division_of_constants_is_not_kept_across_a_call(host: Toolchain) -> None:
    text = f"""{HEADER}
        main()
        {{
            W_ sum, trips;
            sum = 7 % Box_info;
            trips = 3;
            call box(0);
        again:
            sum = sum + 7 % Box_info + 100 % Box_info;
            call box(0);
            trips = trips - 1;
            if (trips != 0) {{ goto again; }}
            ccall printf("%ld", sum);
            return ();
        }}
    """
    assert Program(host, "divisions.cmm", text, level=2).output() == "328"


def test_the_result_of_a_pure_call_is_not_kept_across_a_return_point(host: Toolchain) -> None:
    text = f"""
        foreign "C" scramble(W_ n) {{ {"n = n * n + 1; " * 200} return (n); }}
        foreign "C" enter(W_ stack)
        {{
            W_ n;
            Sp = stack;
            (n) = ccall scramble(2);
            call elsewhere(n);
            (n) = ccall scramble(2);
            return (n + 1);
        }}
    """
    assembly = lowtide.compile(host.file(".cmm", HEADER + text), target=host.target, emit="asm").decode()
    assert assembly.partition("\nenter:")[2].partition(".size")[0].count("scramble") == 2


def test_else_if_and_procedures_that_reach_their_ends(host: Toolchain) -> None:
    chain = " else ".join(f"if (n == {number}) {{ n = {2 * number}; }}" for number in range(150))
    text = f"""{HEADER}
        show(W_ n) {{ {chain} else if (n == 500) {{ n = 1; }} else {{ n = 0; }} ccall printf("%ld ", n); }}
        half(W_ n) {{ if (n & 1 == 0) {{ return (n / 2); }} }}
        main() {{ call show(149); call show(500); call show(501); ccall fflush(0); (W_ n) = call half(3); }}
    """
    done = Program(host, "ends.cmm", text, level=0).outcome()
    assert (done.stdout, done.stderr) == ("298 1 0 ", "control reached the end of 'half'\n")
    assert done.returncode == -signal.SIGABRT
