"""The ways that take over when a function is very large give the right code."""

import pytest

from lowtide.codegen.allocation import liveness
from tests.test_programs import FOLDER, run
from tests.toolchain import Toolchain


def repeated(template: str, count: int) -> str:
    return "".join(template.format(n=n, next=n + 1, far=(n * 7919 + 13) % count) for n in range(count))


def test_many_values_that_span_many_branches(host: Toolchain) -> None:
    """SSA construction leaps up the dominator tree, and the slot of `x` has very many uses."""
    source = host.file(
        ".c",
        f"""
        #include <stdio.h>
        typedef unsigned long W;
        __attribute__((weak)) W g(W x) {{ return x * 0x9E3779B97F4A7C15 ^ x >> 29; }}
        int main(void) {{
            W x = 1;
            for (int trip = 0; trip < 2; trip++) {{
                {repeated("W v{n} = g(x + {n});", 50)}
                {repeated("if (x >> 63) x = g(x); else x = g(~x);", 50)}
                if (x & 8) v7 = g(v8);
                {repeated("x = g(x ^ v{far});", 50)}
            }}
            printf("%lu", x);
        }}""",
    )
    ir = host.clang(source, "-O2", "-Xclang", "-disable-llvm-passes")
    assert host.execute(ir) == host.run(host.link(host.gcc(source)))


@pytest.mark.parametrize("name", ["pressure.c", "computed_goto.c", "exceptions.cpp", "setjmp.c"])
@pytest.mark.usefixtures("interpreted")
def test_liveness_with_no_budget(name: str, host: Toolchain, monkeypatch: pytest.MonkeyPatch) -> None:
    for limit in ("HOLE_BUDGET", "LEAST_HOLE_BUDGET"):
        monkeypatch.setattr(liveness, limit, 0)
    assert run(host, FOLDER / name, host.compile_source(FOLDER / name, 2, "-w")) == "ok\n"


def test_a_chain_of_insertions_leaves_the_values_that_are_still_wanted(host: Toolchain) -> None:
    chain = repeated("  %a{next} = insertvalue [100 x i32] %a{n}, i32 {next}, {n}\n", 100)
    program = f"""
        define i32 @main() {{
          %a0 = insertvalue [100 x i32] zeroinitializer, i32 0, 0
          {chain}
          %spoilt = insertvalue [100 x i32] %a100, i32 -1, 99
          %early = extractvalue [100 x i32] %"a50", 70
          %late = extractvalue [100 x i32] %a100, 99
          %sum = add i32 %early, %late
          %status = sub i32 %sum, 100
          ret i32 %status
        }}"""
    assert host.execute(program, level=0) == ""
