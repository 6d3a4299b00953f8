"""Marked branch targets and signed return addresses. QEMU enforces both for AArch64."""

import re
from pathlib import Path

import pytest

from tests.toolchain import ROOT, Toolchain, run_tool

# It needs no C library, since a program's branch targets are checked only if all of its objects mark theirs.
BRANCHES = """
#define APART __attribute__((noinline))
long leave(long);
APART long twice(long x) { return 2 * x; }
long (*volatile hook)(long) = twice;
APART long jumps(long x) { return hook(x); }
APART long quick(long x) { return x ? hook(x) + 1 : 0; }
APART long table(long x) {
  switch (x) { case 0: return hook(3); case 1: return hook(x) + 4; case 2: return hook(9) * 3; case 3: return -hook(x);
  case 4: return hook(7) ^ 1; }
  return 0;
}
APART long computed(long x) { static void *const labels[] = {&&a, &&b}; goto *labels[x]; a: return 1; b: return 2; }
APART long last(long a, long b, long c, long d, long e, long f, long g, long h, long i) { return i; }
APART long hands_over(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  __attribute__((musttail)) return last(a, b, c, d, e, f, g, h, hook(i));
}
APART void *caller(void) { return __builtin_return_address(0); }
volatile long one = 1;
void _start(void) {
  long sum = jumps(one) + quick(one) + quick(one - 1) + table(one) + computed(one) + ((long)caller() >> 40);
  leave(sum + hands_over(0, 0, 0, 0, 0, 0, 0, 0, one) - 15);
}
"""
LEAVE = """
.globl leave
leave: mov x8, #93
  svc #0
"""


@pytest.mark.parametrize("kind", ["standard", "bti+pac-ret+leaf"])
@pytest.mark.parametrize("level", [0, 2])
def test_aarch64_runs_under_enforcement(tmp_path: Path, level: int, kind: str) -> None:
    toolchain = Toolchain("aarch64", tmp_path)
    ours = toolchain.compile_source(toolchain.file(".c", BRANCHES), level, f"-mbranch-protection={kind}")
    assert "BTI, PAC" in run_tool("aarch64-linux-gnu-readelf", "-n", ours)
    listing = run_tool("aarch64-linux-gnu-objdump", "-d", ours)
    assert "paciasp" in listing and "autiasp" in listing
    note = '.section .note.gnu.property, "a"\n.balign 8\n.4byte 4, 16, 5\n.asciz "GNU"\n.4byte 0xC0000000, 4, 3, 0\n'
    program = toolchain.link(ours, toolchain.gcc(toolchain.file(".s", LEAVE + note)), "-nostdlib", "-static")
    assert "BTI" in run_tool("aarch64-linux-gnu-readelf", "-n", program)
    assert toolchain.run(program) == ""


def test_exceptions_unwind_through_signed_returns(tmp_path: Path) -> None:
    toolchain = Toolchain("aarch64", tmp_path)
    source = ROOT / "tests/programs/exceptions.cpp"
    ours = toolchain.compile_source(source, 2, "-w", "-mbranch-protection=standard", "-fstack-protector-strong")
    assert toolchain.run(toolchain.link(ours, toolchain.gcc(source, "-DGCC_HALF"), cxx=True)) == "ok\n"


def test_x86_marks_every_way_in(tmp_path: Path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    source = BRANCHES + "int setjmp(void *); int again(void *p) { return setjmp(p) + 1; }"
    module = toolchain.clang(toolchain.file(".c", source), "-O2", "-w", "-fcf-protection")
    assert "IBT, SHSTK" in run_tool("x86_64-linux-gnu-readelf", "-n", toolchain.compile(module))
    lines = [line.strip() for line in toolchain.translate(module, emit="asm").decode().splitlines()]
    code = "\n".join(line for line in lines if not line.startswith((".cfi", ".balign")))
    entries = re.findall(r"^\.type (\w+), @function", code, re.MULTILINE)
    targets = re.findall(r"^\.4byte (\.LB\w+)-", code, re.MULTILINE) + re.findall(
        r"^\.8byte (\.LA.*)", code, re.MULTILINE
    )
    assert len(targets) >= 7
    for label in entries + targets:
        assert re.search(rf"^{re.escape(label)}:\n(?:.*:\n)*endbr64$", code, re.MULTILINE), label
    assert "call setjmp\nendbr64" in code


def test_the_note_needs_every_input_to_ask(tmp_path: Path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    asking = '!llvm.module.flags = !{!0}\n!0 = !{i32 8, !"cf-protection-branch", i32 1}\n'
    assert b".note.gnu.property" in toolchain.translate(asking, asking)
    assert b".note.gnu.property" in toolchain.translate(toolchain.translate(asking, emit="llvm").decode())
    assert b".note.gnu.property" not in toolchain.translate(asking, "")
