"""Any loop of a nest can be given lanes or be jammed, and the results are those of unoptimised code.

The stages are forced here. Each nest's trips are independent, so they are all legal.
"""

import pytest

from lowtide.opt.nests import choice as nests
from lowtide.opt.vectoriser import choice
from lowtide.opt.vectoriser.emitter import FastVersion
from lowtide.opt.vectoriser.lifting import lift
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import For, Stage, walk
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain

NESTS = [
    "FOR(i, 0, n) FOR(j, 0, n) { float s = 0; FOR(k, 0, n) s += AT(a, i, k) * AT(b, k, j); AT(c, i, j) = s; }",
    "FOR(i, 0, n) FOR(j, 0, i + 1) { float s = 1; FOR(k, j, n) s += AT(a, i, k) * AT(b, j, k); AT(c, i, j) = s; }",
    "FOR(i, 0, n) FOR(j, i + 1, n) if (AT(a, i, j) > 2) AT(c, i, j) = AT(b, j, i) + i;",
    """FOR(i, 0, n) FOR(j, 0, n) {
         float x = AT(a, i, j); int t = 0;
         for (; t < 9 && x < 20; t++) x = x * 1.5f + b[t];
         AT(c, i, j) = x + t; }""",
    """FOR(i, 0, n) { float s = 0; FOR(j, 0, n) s += AT(a, j, i);
         if (s > n * 2) FOR(j, 0, n) AT(c, j, i) = s - AT(b, j, i); total += (int)s; }""",
    "FOR(i, 0, n) FOR(j, 0, n) { if (i * n + j + 0ul >= 900) fail(); AT(c, i, j) = j; }",
]
# The stages of the outermost loop, and of those directly inside it.
PLANS = {
    "outer lanes": ([Stage(8), Stage(4, is_masked=True)], [Stage()]),
    "outer lanes, resumed": ([Stage(4, jam=2)], [Stage()]),
    "jam": ([Stage(jam=3), Stage()], [Stage(jam=2), Stage()]),
    "jam and inner lanes": ([Stage(jam=2), Stage()], [Stage(8), Stage(2), Stage()]),
}
START = """
#define FOR(i, from, to) for (int i = from; i < to; i++)
#define AT(m, i, j) m[(i) * n + (j)]
_Noreturn void fail(void);
"""
DRIVER = r"""
#include <setjmp.h>
#include <stdio.h>
extern int (*nests[])(float *, float *, float *, int);
static float a[1000], b[1000], c[1000];
static jmp_buf escape;
void fail(void) { longjmp(escape, 1); }
int main(void) {
  for (int k = 0; nests[k]; k++)
    for (int n = 0; n < 32; n++) {
      for (int i = 0; i < 1000; i++) a[i] = i * 37 % 23 / 5.0, b[i] = i * 11 % 17 / 3.0, c[i] = 0;
      unsigned hash = setjmp(escape) ? 0 : nests[k](a, b, c, n);
      for (int i = 0; i < 1000; i++) hash = hash * 31 + (unsigned)(c[i] * 4096 + 1e6);
      printf("%d %d %x\n", k, n, hash);
    }
}
"""


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("cpu", ["baseline", "native"])
@pytest.mark.usefixtures("interpreted")
def test_forced_stages(cpu: str, plan: str, host: Toolchain, monkeypatch: pytest.MonkeyPatch) -> None:
    emitted = []

    def force(function, loops, aliasing, context, loop) -> str:
        if loop.parent is not None:
            raise Refusal("it is part of a nest")
        nest, version = lift(context.builder(function), loop, loops)
        for each in walk(nest.body):
            if isinstance(each, For) and each.index.depth <= 2:
                each.stages = PLANS[plan][each.index.depth - 1]
        FastVersion(nest, version, function.processor).join(context.fuel)
        emitted.append(function.name)
        return "forced"

    monkeypatch.setattr(choice, "_vectorise", force)
    monkeypatch.setattr(nests, "may_grow", lambda _: False)
    toolchain = Toolchain(HOST, host.folder)
    toolchain.cpu = cpu
    functions = [
        f"int f{k}(float *a, float *b, float *c, int n) {{ int total = 0; {nest} return total; }}"
        for k, nest in enumerate(NESTS)
    ]
    table = "void *nests[] = {" + "".join(f"f{k}, " for k in range(len(NESTS))) + "0};"
    source, driver = host.file(".c", "\n".join([START, *functions, table])), host.gcc(host.file(".c", DRIVER))
    ours = toolchain.compile(toolchain.clang(source, *FRONT_END_FLAGS[2], "-ffp-contract=off"))
    assert len(emitted) == len(NESTS)
    assert host.run(host.link(ours, driver)) == host.run(host.link(host.gcc(source, "-O0"), driver))
