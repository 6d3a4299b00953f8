"""The vectoriser says why it did or did not take each loop."""

import re

import pytest

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.monitor import Monitor
from lowtide.support.inputs import Input
from tests.toolchain import FRONT_END_FLAGS, Toolchain

EACH = "for (int i = 0; i < n; i++)"
LOOPS = {
    f"{EACH} a[i] = b[i] + 1;": "yes, .* checks at run time: 1",
    f"{EACH} a[i] = b[i - 1] + b[i] + b[i + 1];": "yes, .* checks at run time: 1",
    f"{EACH} x[i] = a[i];": "yes, .* checks at run time: 0",
    f"{EACH} a[i] = a[i + 1];": "yes, .* checks at run time: 0",
    f"{EACH} if (a[i] > n) total += a[i];": "yes",
    f"{EACH} if (a[i] < 0 || a[i] > 9) total = n;": "yes",
    f"{EACH} if (a[i] < 0) total = 1; else if (a[i] > 9) total = 2;": "no, it would not pay",
    "for (int i = 0, j = n - 1; i < j; i++, j--) a[i] = b[j];": "yes",
    f"{EACH} total = a[i] > total ? a[i] : total;": "yes",
    f'float t = 0; {EACH} {{\n_Pragma("clang fp reassociate(on)") t += x[i]; }} total = t;': "yes",
    f"float t = 0; {EACH} t += x[i]; total = t;": "no, it accumulates floats",
    f"{EACH} a[i + 1] = a[i] + 1;": "no, a trip touches what the one before does",
    f"{EACH} total = total * 31 + a[i];": "no, each trip needs a value from the one before",
    f"{EACH} a[i] = total += b[i];": "yes",
    f"{EACH} a[i] = b[a[i]];": "no, it cannot tell where an access goes",
    f"{EACH} a[i] = b[i] % 7;": "yes",
    f"{EACH} a[i] = b[2 * i] * b[2 * i + 1];": "yes",
    f"{EACH} a[i] = 1 << b[i];": "no, it would not pay",
    f"{EACH} a[i] = rand();": "no, it has an operation that must keep its place: call",
    f"{EACH} a[5 * i] = b[7 * i] + b[9 * i];": "no, it would not pay",
    "do total += *a; while (*a++);": "yes",
    f'_Pragma("clang loop vectorize(disable)") {EACH} a[i] = 1;': "no, its metadata says not to",
}


@pytest.mark.parametrize(("loop", "verdict"), LOOPS.items())
def test_remark(host: Toolchain, loop: str, verdict: str) -> None:
    source = f"int rand(void); int f(int *a, int *b, float *x, int n) {{ int total = 0; {loop} return total; }}"
    text, remarks = host.clang(host.file(".c", source), *FRONT_END_FLAGS[2]), []
    compile_inputs([Input("loop.ll", text)], Options(emit="llvm"), Monitor(remark=remarks.append))
    [remark] = [remark for remark in remarks if remark.pass_name == "vectorise"]
    assert re.search(f"the loop at b[0-9]+ in @f: {verdict}", str(remark))
