"""An argument gives one answer wherever it lies in an array: in the vector loop, its tails or the plain version."""

from pathlib import Path

import pytest

from tests.toolchain import Toolchain

LOOPS = """
#include <math.h>
void soft_plus(long n, float *x, float *y) { for (long i = 0; i < n; i++) y[i] = logf(1 + expf(x[i])); }
void wave(long n, double *x, double *y) { for (long i = 0; i < n; i++) y[i] = sin(x[i]) / cos(x[i]) + tanh(x[i]); }
"""
DRIVER = """
#include <stdio.h>
#include <string.h>
#define CHECK(T, name) { \\
  void name(long, T *, T *); T x[77], y[77], alone; \\
  for (int i = 0; i < 77; i++) x[i] = i % 13 ? 0.37 * i - 11 : 1e3 * i * i * i; \\
  for (int n = 0; n <= 77; n++) { \\
    name(n, x, y); \\
    for (int i = 0; i < n; i++) \\
      if (name(1, x + i, &alone), memcmp(&alone, y + i, sizeof alone)) printf(#name " %d of %d\\n", i, n); \\
  } }
int main(void) { CHECK(float, soft_plus) CHECK(double, wave) }
"""


@pytest.mark.parametrize(("target", "cpu"), [("aarch64", "baseline"), ("x86_64", "x86-64-v3"), ("x86_64", "znver4")])
def test_one_answer_at_every_length(target: str, cpu: str, tmp_path: Path) -> None:
    toolchain = Toolchain(target, tmp_path)
    toolchain.use_cpu(cpu)
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-fapprox-func", "-fno-math-errno"]
    text = toolchain.clang(toolchain.file(".c", LOOPS), *flags)
    printed = toolchain.translate(text, emit="llvm").decode()
    assert "@llvm.exp.v" in printed and "@llvm.sin.v" in printed
    assert toolchain.run(toolchain.link(toolchain.gcc(toolchain.file(".c", DRIVER)), toolchain.compile(text))) == ""
