"""The idioms that make AArch64 code short."""

import re
from pathlib import Path

import pytest

from tests.targets.risc.selection import instructions
from tests.toolchain import Toolchain

CASES = {
    "logical immediate": ("%r = and i64 %x, 71777214294589695; ret i64 %r", r"^and x0, x0, #0xff00ff00ff00ff; ret"),
    "shifted immediate": ("%r = add i64 %x, -8192; ret i64 %r", r"^sub x0, x0, #8192; ret"),
    "shifted register": ("%s = lshr i64 %y, 7; %r = xor i64 %x, %s; ret i64 %r", r"^eor x0, x0, x1, lsr #7; ret"),
    "extended index": (
        "%a = getelementptr i64, ptr %p, i32 %i; %r = load i64, ptr %a; ret i64 %r",
        r"^ldr x0, \[x2, w3, sxtw #3\]; ret",
    ),
    "paired stores": (
        "%a = getelementptr i64, ptr %p, i64 1; store i64 %x, ptr %p; store i64 0, ptr %a; ret i64 %x",
        r"^stp x0, xzr, \[x2\]; ret",
    ),
    "volatile stores stay apart": (
        "%a = getelementptr i64, ptr %p, i64 1; store volatile i64 %x, ptr %p; "
        "store volatile i64 0, ptr %a; ret i64 %x",
        r"^str .*; str ",
    ),
    "chained conditions": (
        "%a = icmp ult i64 %x, %y; %b = icmp eq i32 %i, 3; %c = and i1 %a, %b; "
        "%r = select i1 %c, i64 %x, i64 %y; ret i64 %r",
        r"^cmp .*; ccmp .*; csel .*; ret",
    ),
    "compare and branch": (
        "%c = icmp eq i64 %x, 0; br i1 %c, label %a, label %b; a:; store i8 0, ptr %p; br label %b; b:; ret i64 %y",
        r"^cbn?z x0, ",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_idiom(name: str, tmp_path: Path) -> None:
    body, pattern = CASES[name]
    assert re.search(
        pattern, instructions(Toolchain("aarch64", tmp_path), "i64 @f(i64 %x, i64 %y, ptr %p, i32 %i)", body)
    )
