"""Joined conditions become branches, strides become scales, and loads wait for the branch that needs them."""

import itertools
import re

from tests.toolchain import Toolchain

WEIGHTS = '!0 = !{!"branch_weights", i32 1, i32 3}\n'
JOINS = {
    "select i1 %x, i1 %y, i1 false": lambda x, y: x and y,
    "select i1 %x, i1 true, i1 %y": lambda x, y: x or y,
    "select i1 %x, i1 false, i1 %y": lambda x, y: not x and y,
    "select i1 %x, i1 %y, i1 true": lambda x, y: not x or y,
}


def joined(name: str, join: str) -> str:
    """A function that gives `p[3 * a]` if the join of `a < 1` and `b < 1` holds, and otherwise -1."""
    return f"""define i64 @{name}(i64 %a, i64 %b, ptr %p) noinline {{
        entry: %x = icmp ult i64 %a, 1  %y = icmp ult i64 %b, 1  %c = {join}
        %at = getelementptr [3 x i64], ptr %p, i64 %a  %value = load i64, ptr %at
        br i1 %c, label %taken, label %done, !prof !0
        taken: store volatile i64 %value, ptr %p  br label %done
        done: %result = phi i64 [ -1, %entry ], [ %value, %taken ]  ret i64 %result
        }}"""


def test_each_join_for_each_outcome(toolchain: Toolchain) -> None:
    module, lines, expected = [WEIGHTS], [], ""
    for number, (join, holds) in enumerate(JOINS.items()):
        module.append(joined(f"f{number}", join))
        for a, b in itertools.product([0, 1], repeat=2):
            lines.append(
                f'long f{number}(long, long, long *); printf("%ld ", f{number}({a}, {b}, (long[]){{5, 6, 7, 8}}));'
            )
            expected += f"{5 + 3 * a if holds(a < 1, b < 1) else -1} "
    main = toolchain.gcc(toolchain.file(".c", "#include <stdio.h>\nint main(void) {" + "\n".join(lines) + "}"))
    assert toolchain.run(toolchain.link(toolchain.compile("\n".join(module)), main)) == expected


def test_the_shape_on_x86(host: Toolchain) -> None:
    text = host.translate(WEIGHTS + joined("f", next(iter(JOINS))).replace("%a, 1 ", "%a, 9 "), emit="asm").decode()
    assert not re.search(r"\tset|\tshl|\timul", text)
    assert re.search(r"(?s)\tj\w+.*\tj\w+.*,8\)", text)


def test_a_function_bound_at_load_is_called_through_its_slot(host: Toolchain) -> None:
    text = """declare i32 @getpid() nonlazybind
        define i32 @main() { %id = call i32 @getpid()
        %bad = icmp sle i32 %id, 0  %r = zext i1 %bad to i32  ret i32 %r }"""
    assert "call *getpid@gotpcrel(%rip)" in " ".join(host.translate(text, emit="asm").decode().split())
    assert host.execute(text) == ""


def test_a_quotient_and_its_remainder_take_one_division(toolchain: Toolchain) -> None:
    module = """define i64 @f(i64 %x, i64 %y, ptr %p) {
        %remainder = srem i64 %x, %y  store volatile i64 %remainder, ptr %p
        %quotient = sdiv i64 %x, %y  ret i64 %quotient }"""
    if toolchain.target != "sparc64":  # whose remainders have been expanded by then
        assert len(re.findall(r"\t[is]div", toolchain.translate(module, emit="asm").decode())) == 1
    main = "long f(long, long, long *); int main(void) { long r; return f(-17, 5, &r) != -3 || r != -2; }"
    assert toolchain.run(toolchain.link(toolchain.compile(module), toolchain.gcc(toolchain.file(".c", main)))) == ""
