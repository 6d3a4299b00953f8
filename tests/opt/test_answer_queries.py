"""`llvm.objectsize` and `llvm.is.constant` see through inlining, so that `_FORTIFY_SOURCE` works."""

import pytest

from tests.toolchain import FRONT_END_FLAGS, Toolchain

ANSWERS = """
#include <stdio.h>
#include <stdlib.h>
#define INLINE static inline __attribute__((always_inline))
void missing(void);
INLINE long most(void *p) { return __builtin_object_size(p, 0); }
INLINE long least(void *p) { return __builtin_object_size(p, 2); }
INLINE long exact(void *p) { return __builtin_dynamic_object_size(p, 0); }
INLINE int must_be_constant(int n) { if (!__builtin_constant_p(n)) missing(); return n; }
INLINE int is_constant(double x) { return __builtin_constant_p(x); }
char global[10];
extern char *environ[];
int main(int count, char **words) {
  char local[20], sized[count + 4], *either = count > 1 ? global + 1 : local + 2;
  printf("%ld %ld %ld %ld\\n", most(global + 3), most(local + 20), most(calloc(3, 4)), most(environ));
  printf("%ld %ld %ld %ld\\n", most(either), least(either), most(*words), least(*words));
  printf("%ld %ld %ld %ld\\n", exact(malloc(count + 6)), exact(local + count), exact(sized), exact(either));
  printf("%d %d %d\\n", must_be_constant(4), is_constant(1.5), is_constant(count));
}
"""
COPIES = """
#include <string.h>
char name[8];
void unknown(char *to, char *from) { memcpy(to, from, 8); }
void fits(char *from) { memcpy(name, from, 8); }
"""


def test_answers(host: Toolchain) -> None:
    program = host.link(host.compile_source(host.file(".c", ANSWERS), 2))
    assert host.run(program) == "7 0 12 -1\n18 9 -1 0\n7 19 5 18\n4 1 0\n"


@pytest.mark.parametrize(("level", "fuel"), [(0, None), (2, 0)])
def test_what_is_ruled_out_goes_without_optimising(host: Toolchain, level: int, fuel: int | None) -> None:
    source = "void missing(void); int main(int n, char **v) { if (__builtin_constant_p(n) == 1) missing(); }"
    module = host.clang(host.file(".c", source), *FRONT_END_FLAGS[2])
    assert "llvm.is.constant" in module and host.execute(module, level=level, fuel=fuel) == ""


def test_a_function_that_is_ruled_out_goes_too(host: Toolchain) -> None:
    """No pass changes `main` between the first answers and the second, which must be given all the same."""
    module = """
declare i1 @llvm.is.constant.i32(i32)
declare void @missing()
define internal void @only_for_a_constant() noinline {
  call void @missing()
  ret void
}
define i32 @main(i32 %count) {
  %known = call i1 @llvm.is.constant.i32(i32 %count)
  br i1 %known, label %special, label %done
special:
  call void @only_for_a_constant()
  br label %done
done:
  ret i32 0
}"""
    assert b"call void @missing" not in host.translate(module, emit="llvm")


def test_only_checks_that_may_fail_are_kept(host: Toolchain) -> None:
    def optimised(source: str) -> str:
        module = host.clang(host.file(".c", source), *FRONT_END_FLAGS[2], "-D_FORTIFY_SOURCE=2")
        return host.translate(module, emit="llvm").decode()

    assert "call ptr @__memcpy_chk" not in optimised(COPIES)
    assert "i64 6)" in optimised(COPIES + "void may_not(char *from, long n) { memcpy(name + 2, from, n); }")
