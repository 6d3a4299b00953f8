"""The idioms that make SPARC code short."""

import re
from pathlib import Path

import pytest

from tests.targets.risc.selection import instructions
from tests.toolchain import Toolchain

CASES = {
    "a leaf has no window": ("%r = add i64 %x, -4096; ret i64 %r", r"^retl; add %o0, -4096, %o0$"),
    "a zero operand": ("store i64 0, ptr %p; ret i64 %x", r"^retl; stx %g0, \[%o2\]$"),
    "a discarded result": (
        "%c = icmp ult i64 %x, %y; %r = select i1 %c, i64 7, i64 %x; ret i64 %r",
        r"^subcc %o0, %o1, %g0; retl; movcs %xcc, 7, %o0$",
    ),
    "a narrow unsigned constant": (
        "%v = load i16, ptr %p; %c = icmp ult i16 %v, 65000; %r = zext i1 %c to i64; ret i64 %r",
        r"sethi %hi\(0xfc00\)",
    ),
    "a constant result": ("ret i64 1099511627776", r"^mov 1, %o0; retl; sllx %o0, 40, %o0$"),
    "a pooled constant": ("ret i64 1311768467463790321", r"%gdop\(\.LC8_\w+\); .*ldx \[%g1\], %o0$"),
    "constant arguments": (
        "call void @g(i64 4096, i64 -1); ret i64 3",
        r"^save .*; sethi %hi\(0x1000\), %o0; call g; mov -1, %o1; ret; restore %g0, 3, %o0$",
    ),
    "a chain of constant offsets": (
        "%a = getelementptr i64, ptr %p, i64 3; %b = getelementptr i8, ptr %a, i64 16; "
        "%r = load i64, ptr %b; ret i64 %r",
        r"^retl; ldx \[%o2\+40\], %o0$",
    ),
    "an offset from a symbol": ("%r = load i64, ptr getelementptr (i64, ptr @pair, i64 1); ret i64 %r", r"\+8\], %o0$"),
    "a loop has no empty slot": (
        "entry:; br label %a; a:; %q = phi ptr [%p, %entry], [%n, %a]; %n = load ptr, ptr %q; "
        "%c = icmp eq ptr %n, null; br i1 %c, label %b, label %a; b:; %r = ptrtoint ptr %q to i64; ret i64 %r",
        r"; brn?z[^;]*; (?!nop)",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_idiom(name: str, tmp_path: Path) -> None:
    body, pattern = CASES[name]
    assert re.search(pattern, instructions(Toolchain("sparc64", tmp_path), "i64 @f(i64 %x, i64 %y, ptr %p)", body))
