"""Cmm calls C with no prototype."""

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.inputs import Input
from lowtide.targets import find_target

CALLEES = """
#include <stdarg.h>
#include <stdio.h>
void named(long a, double b, float c, long d, long e, long f, double g) {
    printf("%ld %g %g %ld %g\\n", a, b, c, d + e + f, g);
}
void unnamed(long count, ...) {
    va_list rest;
    va_start(rest, count);
    while (count--) printf("%g ", va_arg(rest, double));
}
"""
CALLER = """
foreign "C" main() {
    foreign "C" named(1, 2.5, 3.5::float32, 4, 5, 6, 7.5);
    foreign "C" unnamed(18, NUMBERS);
    return (0::bits32);
}"""


def test_floats_reach_named_and_unnamed_parameters_alike(toolchain):
    numbers = [str(number + 0.5) for number in range(18)]
    source = Input("caller.cmm", CALLER.replace("NUMBERS", ", ".join(numbers)))
    data, _ = compile_inputs([source], Options(target=find_target(toolchain.target)))
    program = toolchain.link(toolchain.file(".o", data), toolchain.gcc(toolchain.file(".c", CALLEES)))
    assert toolchain.run(program) == f"1 2.5 3.5 15 7.5\n{' '.join(numbers)} "
