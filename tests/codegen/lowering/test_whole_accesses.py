"""Copies that must call nothing, and volatile vectors, which must not be taken apart."""

import re
from pathlib import Path

import pytest

from tests.toolchain import Toolchain

IN_LINE = """
declare void @llvm.memcpy.inline.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.inline.p0.i64(ptr, i8, i64, i1)
define void @fixed(ptr %to, ptr %from) {
  call void @llvm.memcpy.inline.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 301, i1 false)
  call void @llvm.memset.inline.p0.i64(ptr align 8 %from, i8 7, i64 256, i1 false)
  ret void
}
define void @varying(ptr %to, ptr %from, i64 %n) {
  call void @llvm.memcpy.inline.p0.p0.i64(ptr %to, ptr %from, i64 %n, i1 false)
  call void @llvm.memset.inline.p0.i64(ptr %from, i8 7, i64 %n, i1 false)
  ret void
}
"""
CHECKER = """
void fixed(char *, char *), varying(char *, char *, long);
_Alignas(8) char to[320], from[320];
int differs(int n) {
  for (int i = 0; i < 320; i++) to[i] = 0, from[i] = i | 8;
  n == 301 ? fixed(to, from) : varying(to, from, n);
  for (int i = 0; i < 320; i++)
    if (to[i] != (char)(i < n ? i | 8 : 0) || from[i] != (char)(i < (n == 301 ? 256 : n) ? 7 : i | 8)) return 1;
  return 0;
}
int main(void) { return differs(301) || differs(0) || differs(5) || differs(32) || differs(299); }
"""
VOLATILE = """
define void @f(ptr %to, ptr %from) {{
  %x = load volatile {0}, ptr %from
  store volatile {0} %x, ptr %to
  ret void
}}
"""


def test_copies_in_line(toolchain: Toolchain, level: int) -> None:
    ours = toolchain.compile(toolchain.translate(IN_LINE, level=level, emit="llvm").decode(), level=level)
    assert not re.search(b"memcpy|memset", ours.read_bytes())
    assert toolchain.run(toolchain.link(ours, toolchain.gcc(toolchain.file(".c", CHECKER)))) == ""


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
@pytest.mark.parametrize(
    ("vector", "accesses"), [("<4 x i32>", 1), ("<8 x i8>", 1), ("<2 x i16>", 1), ("<4 x double>", 2)]
)
def test_a_volatile_vector_is_accessed_whole(tmp_path: Path, target: str, vector: str, accesses: int) -> None:
    text = Toolchain(target, tmp_path).translate(VOLATILE.format(vector), emit="asm").decode()
    assert len(re.findall(r"\(%rsi\)|\[x1\b", text)) == len(re.findall(r"\(%rdi\)|\[x0\b", text)) == accesses


def test_volatile_lanes_keep_their_order(toolchain: Toolchain, level: int) -> None:
    source = """
    typedef short v __attribute__((vector_size(16)));
    volatile v a = {1, 2, 3, 4, 5, 6, 7, 8}, b;
    int main(void) { v x = a; b = x + x[1]; return ((volatile short *)&b)[6] != 9; }
    """
    assert toolchain.run(toolchain.link(toolchain.compile_source(toolchain.file(".c", source), level))) == ""
