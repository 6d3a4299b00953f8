"""An empty template emits nothing, but its constraints move values."""

from tests.toolchain import Toolchain

PROGRAM = r"""
#include <stdio.h>

int main(void) {
    struct { int low, beside; } cell = {0, 7};
    long wide = 0x500000003, swapped;
    double real = 1.5;
    int in_memory = 4;
    __asm__ volatile("" : "=g"(cell.low) : "0"(wide));
    __asm__ volatile("" : "=r"(swapped), "+r"(wide) : "0"(9L) : "memory", "cc");
    __asm__ volatile("" : "+g"(real), "+m"(in_memory));
    printf("%d %d %ld %lx %g %d\n", cell.low, cell.beside, swapped, wide, real, in_memory);
}
"""


def test_outputs_take_their_tied_inputs(host: Toolchain, level: int) -> None:
    program = host.link(host.compile_source(host.file(".c", PROGRAM), level))
    assert host.run(program) == "3 7 9 500000003 1.5 4\n"


def test_a_value_is_hidden_from_the_optimiser(host: Toolchain) -> None:
    text = 'define i32 @f() {\n %x = call i32 asm "", "=r,0"(i32 2)\n %y = add i32 %x, 3\n ret i32 %y\n}'
    assert "add i32" in host.translate(text, emit="llvm").decode()
