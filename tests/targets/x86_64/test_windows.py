"""What can be checked of the Windows target without running it. `tests/windows` has the rest."""

import re

import pytest

import lowtide
from tests.toolchain import run_tool

TARGET = "x86_64-w64-windows-gnu"
SAVES = """
declare void @use(ptr)
define dllexport double @f(double %x, i64 %n) {
  %block = alloca i8, i64 %n
  call void @use(ptr %block)
  ret double %x
}"""


def test_llvm_reads_the_unwind_codes_and_the_export(tmp_path) -> None:
    (path := tmp_path / "f.obj").write_bytes(lowtide.compile(SAVES, target=TARGET))
    said = run_tool("llvm-readobj-19", "--unwind", "--coff-directives", path)
    codes = re.findall(r"0x\w\w: (\w+)", said)
    assert codes == ["SAVE_XMM128", "SET_FPREG", "ALLOC_SMALL", "PUSH_NONVOL"] and '-export:"f"' in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define x86_64_sysvcc void @f() {\n ret void\n}", "'x86_64_sysvcc' is not supported"),
        ("define preserve_mostcc void @f() {\n ret void\n}", "'preserve_mostcc' is not supported"),
        ("@f = ifunc void (), ptr @r\ndefine ptr @r() {\n ret ptr null\n}", "is an ifunc"),
        ("@x = global i8 0, align 16384", "cannot align"),
        ("define void @f() personality ptr @f {\n %p = cleanuppad within none []\n ret void\n}", "cleanuppad"),
        ('target triple = "x86_64-linux-gnu"', f"is for x86_64-unknown-linux-gnu, not {TARGET}"),
    ],
)
def test_refusals(text: str, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        lowtide.compile(text + "\n", target=TARGET)
