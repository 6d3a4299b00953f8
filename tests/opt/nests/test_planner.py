"""Each transformation of a nest is made where it should be, and leaves the same bits as unoptimised code."""

import re
from pathlib import Path

import numpy
import pytest

import lowtide
from lowtide import NDArray, f64
from tests.random_nests import Nest, check_nests, program
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain

# Each nest, and a pattern for the remark on its outermost loop. A[i][j] is an element, and A{i}{j} one that is checked.
CASES = [
    (
        "FOR(i, 0, n) FOR(j, 0, n) { T s = 0; FOR(k, 0, m) s += B[i][k] * C[k][j]; A[i][j] = s; }",
        "jammed.*lanes.*panel",
    ),
    ("FOR(i, 0, m) FOR(k, 0, n) FOR(j, 0, m) A{i}{j} += B{i}{k} * C{k}{j};", "interchange.*panel"),
    ("FOR(i, 0, n) FOR(j, 0, i) FOR(k, 0, m) A[i][j] -= B[i][k] * B[j][k];", "panel"),
    ("FOR(i, 0, n) FOR(j, i, n) { T s = 1; FOR(k, 0, m) s += B[k][i] * B[k][j]; A[i][j] = s; A[j][i] = s; }", "panel"),
    ("FOR(j, 0, m) { T s = 0; FOR(i, 0, n) s += B[i][j]; FOR(i, 0, n) A[i][j] = B[i][j] - s; }", "lanes; tiling"),
    ("FOR(i, 0, n) FOR(j, 0, m) A[j][n - 1 - i] = B[i][j];", "jammed"),
    ("FOR(i, 0, n) FOR(j, 1, m) A[i][j] = A[i][j - 1] / 2 + B[i][j];", "lanes|jammed"),
    ("FOR(i, 0, n) { T s = 0; FOR(j, 0, m) s += B[i][j]; FOR(j, 0, m) A[0][j] += B[i][j] * s; }", "scalar expansion"),
    ("FOR(i, 0, n) FOR(j, 0, m) { A[0][j] += B[i][j]; C[0][i] += B[i][j]; }", "distribution"),
    ("FOR(i, 1, n) FOR(j, 1, m) A[i][j] = (A[i - 1][j + 1] + A[i][j - 1]) / 3 + A[i + 1][j];", "skewed"),
    ("FOR(i, 0, n) { T s = 0; FOR(j, 0, m) s += B[j][i]; total = total / 2 + s; }", "lanes"),
    ("FOR(i, 0, n) for (C j = i + 1; j < n; j++) FOR(k, 0, m) A[i][j] += B[k][i] * B[k][j];", "panel"),
    ("FOR(k, 0, n) FOR(i, 0, n) FOR(j, 0, n) A[i][j] = A[i][j] / 2 + A[i][k] * A[k][j] / 8;", "split"),
    (
        """FOR(t, 0, 3) { FOR(i, 1, n) FOR(j, 0, m) B[i][j] = A[i - 1][j] - A[i + 1][j];
                          FOR(i, 1, n) FOR(j, 0, m) A[i][j] += B[i][j] / 4; }""",
        "fusion",
    ),
    (
        """FOR(i, 0, n) FOR(j, 0, m) { T x = B[i][j]; int t = 0;
                                       for (; t < 40 && x < 20; t++) x = x * x + 1; A[i][j] = x + t; }""",
        "gives .* lanes",
    ),
    (
        """for (C h = 0; h < n; h += 8) for (C i = h; i < h + 8 && i < n; i++)
             FOR(j, 0, m) { T s = 0; FOR(k, 0, n) s += B[i][k] * C[k][j]; A[i][j] = s; }""",
        "",
    ),
    ("FOR(i, 0, n) { T s = 0; for (C j = 0; j < i * i % 7; j++) s = s / 2 + B[0][j]; A[0][i] = s; }", "no known range"),
    (
        "FOR(i, 1, n) FOR(j, 1, m) A[i][j] = A[j][i] / 3 + A[i][j - 1] * A[i - 1][m - j];",
        "^(?!.*(lanes|jammed|skewed))",
    ),
]


def in_c(text: str) -> str:
    text = re.sub(r"FOR\((\w), (\w), (\w)\)", r"for (C \1 = \2; \1 < \3; \1++)", text)
    text = re.sub(r"\b([ABC])\[(.*?)\]\[(.*?)\]", lambda x: f"AT({x[1].lower()}, ({x[2]}) * width + {x[3]})", text)
    return re.sub(
        r"\b([ABC])\{(.)\}\{(.)\}", lambda x: f"AT({x[1].lower()}, CHECKED({x[2]} * width + {x[3]}, 2))", text
    )


@pytest.mark.parametrize(
    ("target", "cpu", "element", "counter"),
    [("aarch64", "baseline", "float", "int"), (HOST, "native", "double", "long")],
)
def test_transformations(target: str, cpu: str, element: str, counter: str, host: Toolchain) -> None:
    toolchain = Toolchain(target, host.folder)
    toolchain.cpu = cpu
    remarks = check_nests(toolchain, [Nest(in_c(text), element, counter) for text, _ in CASES])
    for number, (text, pattern) in enumerate(CASES):
        said = [x.reason for x in remarks if x.pass_name == "nests" and x.function.name == f"ours_nest{number}"]
        assert re.search(pattern, said[0]), text


def test_the_stack_is_given_back(host: Toolchain) -> None:
    """A tiled nest takes its buffers only while it runs, so a function that has one may still recurse deeply."""
    nest = in_c(CASES[0][0])
    source = f"""{program([])}
        typedef double T; typedef long C;
        void descend(T *a, T *b, T *c, C n, C m, C width, int depth) {{
          {nest}
          if (depth) descend(a, b, c, n, m, width, depth - 1), a[0]++;
        }}
        int main(void) {{
          static T a[9], b[9], c[9];
          volatile C n = 3;
          descend(a, b, c, n, n, n, 2000);
          return a[0] != 2000;
        }}"""
    remarks = []
    built = host.translate(host.clang(host.file(".c", source), *FRONT_END_FLAGS[2]), remark=remarks.append)
    assert any("tiling" in remark.reason for remark in remarks)
    assert host.run(host.link(host.file(".o", built))) == ""


def test_no_buffers_where_there_can_be_no_frame_pointer(host: Toolchain) -> None:
    source = f"""{program([])}
        typedef double T; typedef long C;
        void f(T *a, T *b, T *c, C n, C m, C width) {{ {in_c(CASES[0][0])} }}"""
    toolchain, remarks = Toolchain("x86_64", host.folder), []
    module = toolchain.clang(host.file(".c", source), *FRONT_END_FLAGS[2]).replace("void @f(", "ghccc void @f(")
    toolchain.translate(module, remark=remarks.append)
    assert any("lanes" in remark.reason for remark in remarks) and not any("tiling" in x.reason for x in remarks)


def test_strides_that_only_run_time_knows() -> None:
    module = lowtide.Module()

    @module.function
    def add_columns(b, to: NDArray[f64, 2], source: NDArray[f64, 2]):
        with b.for_range(to.shape[1]) as j, b.for_range(to.shape[0]) as i:
            to[i, j] += source[i, j]

    remarks = []
    Toolchain(HOST, Path()).translate(module.ir(), remark=remarks.append)
    assert "lanes" in next(x.reason for x in remarks if x.pass_name == "nests")
    library, source = lowtide.jit(module), numpy.arange(1600.0).reshape(40, 40)
    for view in (numpy.s_[:, :], numpy.s_[::2, :37], numpy.s_[:, ::2], numpy.s_[::-1, :]):
        for given in (source[view], source.T[view]):
            to = numpy.ones((40, 40))
            library.add_columns(to[view], given)
            assert (to[view] == given + 1).all() and to.sum() == 1600 + given.sum()


def test_local_arrays_that_fusion_brings_together(host: Toolchain) -> None:
    """In the source, `x` ends before `y` begins, so they could share their memory."""
    text = """if (n > 40 || m > 40) return 0;
        FOR(t, 0, 3) {
          { T x[1600]; FOR(i, 0, n) FOR(j, 0, m) x[i * 40 + j] = B[i][j] + t;
                       FOR(i, 0, n) FOR(j, 0, m) A[i][j] += x[(n - 1 - i) * 40 + j] + B[i][j] * C[i][j]; }
          { T y[1600]; FOR(i, 0, n) FOR(j, 0, m) y[i * 40 + j] = A[i][j] * B[i][j] - C[i][j];
                       FOR(i, 0, n) FOR(j, 0, m) C[i][j] += y[(n - 1 - i) * 40 + j]; }
        }"""
    assert any("fusion" in remark.reason for remark in check_nests(host, [Nest(in_c(text))]))


def test_buffers_cannot_jump_a_guard_page(host: Toolchain) -> None:
    source = f"""{program([])}
        typedef double T; typedef long C;
        void f(T *a, T *b, T *c, C n, C m, C width) {{ {in_c(CASES[0][0])} }}"""
    module = host.translate(host.clang(host.file(".c", source), *FRONT_END_FLAGS[2]), emit="llvm").decode()
    assert "alloca" in module and '"probe-stack"' in module


def test_a_small_nest_takes_little_stack(host: Toolchain) -> None:
    source = f"""{program([])}
        #include <pthread.h>
        typedef double T; typedef long C;
        __attribute__((noinline)) void f(T *a, T *b, T *c, C n, C m, C width) {{ {in_c(CASES[0][0])} }}
        static T a[9], b[9] = {{2}}, c[9] = {{3}};
        static volatile C size = 3;
        static void *run(void *unused) {{ f(a, b, c, size, size, size); return 0; }}
        int main(void) {{
          pthread_attr_t small;
          pthread_t thread;
          pthread_attr_init(&small);
          pthread_attr_setstacksize(&small, 32 << 10);
          return pthread_create(&thread, &small, run, 0) || pthread_join(thread, 0) || a[0] != 6;
        }}"""
    remarks = []
    built = host.translate(host.clang(host.file(".c", source), *FRONT_END_FLAGS[2]), remark=remarks.append)
    assert any("tiling" in remark.reason for remark in remarks)
    assert host.run(host.link(host.file(".o", built))) == ""
