"""A vector is one node, and the rewrite rules apply to it."""

import re

from tests.expectations import with_main
from tests.reading import read_graph
from tests.toolchain import Toolchain

# Both vectors have the lanes %a and %b, but the first is cut from one with a value that only one path has.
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


def test_an_operation_on_many_lanes_is_one_node() -> None:
    sums = "\n".join(f"%x{n + 1} = add <64 x i8> %x{n}, %y" for n in range(200))
    graph = read_graph(f"define <64 x i8> @f(<64 x i8> %x0, <64 x i8> %y) {{\n{sums}\nret <64 x i8> %x200\n}}")
    assert graph.node_count < 210


def test_the_rules_for_scalars_serve_vectors(host: Toolchain) -> None:
    text = """
    define <8 x i16> @f(<8 x i16> %x, <8 x i16> %y) {
      %sum = add <8 x i16> %x, %y
      %same = sub <8 x i16> %sum, %y
      %product = mul <8 x i16> %same, splat (i16 8)
      ret <8 x i16> %product
    }
    """
    optimised = host.translate(text, emit="llvm").decode()
    assert "shl <8 x i16>" in optimised and not re.search("add|sub|mul", optimised)
