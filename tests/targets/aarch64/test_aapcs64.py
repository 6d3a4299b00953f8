"""Corners of AAPCS64, against GCC's code."""

from pathlib import Path

from tests.toolchain import Toolchain

SHAPE = """
struct __attribute__((packed)) packed { long double x; };
struct plain { long double x; };
int check(double a, double b, double c, double d, double e, double f, double g, double h,
          double i, struct packed p, struct plain q)
"""


def test_a_packed_struct_of_floats_keeps_its_own_alignment_on_the_stack(tmp_path: Path) -> None:
    toolchain = Toolchain("aarch64", tmp_path)
    callee = toolchain.file(".c", SHAPE + "{ return p.x != 5 || q.x != 6; }")
    arguments = "1, 2, 3, 4, 5, 6, 7, 8, 9, (struct packed){5}, (struct plain){6}"
    caller = toolchain.file(".c", f"{SHAPE}; int main(void) {{ return check({arguments}); }}")
    for ours, theirs in ((callee, caller), (caller, callee)):
        assert toolchain.run(toolchain.link(toolchain.compile_source(ours, 2), toolchain.gcc(theirs))) == ""
