"""The stack protector: which functions get one, where their arrays lie, and that an overflow is caught."""

import re

import pytest

from tests.toolchain import Toolchain

# Each overflow stops at the guard's first byte, so only the protector can notice it.
OVERFLOWS = r"""
#include <setjmp.h>
#include <stdio.h>
#define APART __attribute__((noinline))
static jmp_buf caught;
void __stack_chk_fail(void) { longjmp(caught, 1); }
APART void spoil(volatile char *at, int count) { while (count--) *at++ ^= 1; }
APART void see(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
APART int plain(int more) { char name[16]; spoil(name, 16 + more); return 0; }
APART int jumps(int more) { char name[16]; spoil(name, 16 + more); __attribute__((musttail)) return plain(0); }
static int part(int more) { char name[32]; spoil(name, 32 + more); return 0; }
APART int inlines(int more) { return part(more); }
APART int ordered(int more) {
  int small[1]; char buffer[5000]; long scalar; long wide[4];
  see(small); see(buffer); see(&scalar); see(wide);
  if (!((char *)&scalar < (char *)small && (char *)small < (char *)wide && (char *)wide < buffer)) puts("order");
  spoil(buffer + 5000, more);
  return 0;
}
int main(void) {
  int (*const cases[])(int) = {plain, jumps, inlines, ordered};
  for (volatile int i = 0; i < 4; i++)
    if (setjmp(caught)) printf("caught %d\n", i);
    else { cases[i](0); printf("quiet "); cases[i](9); }
}
"""
KINDS = """
void see(void *);
struct named { int id; char name[8]; };
int nothing(int x) { return x; }
void taken(void) { int x; see(&x); }
void words(void) { int x[8]; see(x); }
void short_text(void) { char x[7]; see(x); }
void text(void) { char x[8]; see(x); }
void member(void) { struct named x; see(&x); }
void sized(int n) { char x[n]; see(x); }
__attribute__((no_stack_protector)) void exempt(void) { char x[8]; see(x); }
"""
BUFFERS = {"text", "member", "sized"}


def protected(assembly: bytes) -> set[str]:
    bodies = re.findall(r"^(\w+):$(.*?)\.cfi_endproc", assembly.decode(), re.MULTILINE | re.DOTALL)
    return {name for name, body in bodies if "__stack_chk_fail" in body}


def test_an_overflow_is_caught(toolchain: Toolchain, level: int) -> None:
    program = toolchain.link(
        toolchain.compile_source(toolchain.file(".c", OVERFLOWS), level, "-fstack-protector-strong")
    )
    assert toolchain.run(program) == "".join(f"quiet caught {index}\n" for index in range(4))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-fstack-protector", BUFFERS),
        ("-fstack-protector --param=ssp-buffer-size=4", BUFFERS | {"short_text"}),
        ("-fstack-protector-strong", BUFFERS | {"short_text", "words", "taken"}),
        ("-fstack-protector-all", BUFFERS | {"short_text", "words", "taken", "nothing"}),
    ],
)
def test_each_strength(host: Toolchain, flags: str, expected: set[str]) -> None:
    assert protected(host.translate(host.clang(host.file(".c", KINDS), "-O2", *flags.split()), emit="asm")) == expected


def test_the_guard_is_the_c_librarys(toolchain: Toolchain) -> None:
    assembly = toolchain.translate("define void @f() sspreq {\n  ret void\n}", emit="asm").decode()
    where = {"x86_64": "%fs:40", "aarch64": "__stack_chk_guard", "sparc64": "[%g7+40]"}
    assert where[toolchain.target] in assembly


def test_inlining_loses_no_protector(host: Toolchain) -> None:
    module = """
declare void @see(ptr)
define internal void @inner() sspstrong {
  %x = alloca i32
  call void @see(ptr %x)
  ret void
}
define void @weaker() ssp {
  call void @inner()
  ret void
}
define void @without() {
  call void @inner()
  ret void
}
"""
    assert protected(host.translate(module, emit="asm")) == {"inner", "weaker"}
