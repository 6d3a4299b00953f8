"""A minimum or a maximum of floats has the source's bits, with NaNs and with zeros of both signs."""

from tests.toolchain import FRONT_END_FLAGS, Toolchain

BODIES = [
    "best = best > a[i] ? best : a[i];",
    "best = best <= a[i] ? best : a[i];",
    "best = a[i] > best ? a[i] : best;",
    "if (!(a[i] <= best)) best = a[i], at = i;",
    "{ float x = a[i]; a[i] = 1; best = best < x ? best : x; }",
]
DRIVER = r"""
#include <math.h>
#include <stdio.h>
#include <string.h>
extern float (*loops[])(float *, int, float, int *);
int main(void) {
  for (int k = 0; loops[k]; k++)
    for (int trial = 0; trial < 900; trial++) {
      float a[300];
      int n = trial % 300, at = -1, bits;
      for (int i = 0; i < 300; i++)
        a[i] = (i * 7 + trial) % 5 ? (i % 3 ? 0.0f : -0.0f) : (i * 37 % 101 - 50) * (trial % 2);
      if (trial % 3) a[trial * 7 % (n + 1)] = NAN;
      float best = loops[k](a, n, trial % 11 ? 0 : NAN, &at);
      memcpy(&bits, &best, 4);
      printf("%d %d %x %d %g\n", k, trial, bits, at, a[n / 2] + a[n]);
    }
}
"""


def test_extremes(host: Toolchain) -> None:
    text = "".join(
        f"""float f{k}(float *a, int n, float best, int *place) {{
          int at = -1; for (int i = 0; i < n; i++) {body} *place = at; return best; }}"""
        for k, body in enumerate(BODIES)
    )
    table = "void *loops[] = {" + "".join(f"f{k}, " for k in range(len(BODIES))) + "0};"
    source, driver, remarks = host.file(".c", text + table), host.gcc(host.file(".c", DRIVER)), []
    toolchain = Toolchain("x86_64", host.folder)
    toolchain.use_cpu("x86-64-v3")
    ours = toolchain.file(".o", toolchain.translate(host.clang(source, *FRONT_END_FLAGS[2]), remark=remarks.append))
    assert sum(remark.done for remark in remarks if remark.pass_name == "vectorise") == len(BODIES)
    assert toolchain.run(host.link(ours, driver)) == host.run(host.link(host.gcc(source, "-O0"), driver))
