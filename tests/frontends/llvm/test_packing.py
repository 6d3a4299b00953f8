"""The reader keeps vectors in vector registers, and reuses them only where they are at hand."""

from tests.expectations import with_main
from tests.toolchain import Toolchain

# Both vectors have the lanes %a and %b, but the first shares a register with a value that only one path has.
SHORT_VECTOR = """
@cell = global <2 x i32> <i32 5, i32 6>

; run: (i32 1, i32 20, i1 false) == 26
; run: (i32 1, i32 20, i1 true) == 34
define i32 @f(i32 %a, i32 %b, i1 %condition) {
entry:
  br i1 %condition, label %sometimes, label %always
sometimes:
  %spare = load i32, ptr @cell
  %one = insertelement <4 x i32> poison, i32 %a, i32 0
  %two = insertelement <4 x i32> %one, i32 %b, i32 1
  %three = insertelement <4 x i32> %two, i32 %spare, i32 2
  %half = shufflevector <4 x i32> %three, <4 x i32> poison, <2 x i32> <i32 0, i32 1>
  %old = load <2 x i32>, ptr @cell
  %difference = sub <2 x i32> %half, %old
  store <2 x i32> %difference, ptr @cell
  br label %always
always:
  %first = insertelement <2 x i32> poison, i32 %a, i32 0
  %both = insertelement <2 x i32> %first, i32 %b, i32 1
  %new = load <2 x i32>, ptr @cell
  %sum = add <2 x i32> %both, %new
  %result = extractelement <2 x i32> %sum, i32 1
  ret i32 %result
}
"""


def test_spare_lanes_are_not_needed_elsewhere(toolchain: Toolchain, level: int) -> None:
    program, expected = with_main(SHORT_VECTOR)
    assert toolchain.execute(program, level=level) == expected
