"""Every attribute and module flag is met, refused by name, or known to be harmless."""

import re
from pathlib import Path

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import Toolchain, run_tool


def function(attributes: str) -> str:
    return f"define void @f() #0 {{\n  ret void\n}}\nattributes #0 = {{ {attributes} }}\n"


def flag(name: str, value: str) -> str:
    return f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"{name}", {value}}}\n'


def assembly(target: str, folder: Path, source: str, *flags: str) -> str:
    toolchain = Toolchain(target, folder)
    return toolchain.translate(toolchain.clang(toolchain.file(".c", source), "-O2", *flags), emit="asm").decode()


@pytest.mark.parametrize(
    ("target", "module", "name"),
    [
        ("x86_64", function("invented"), "invented"),
        ("x86_64", function('"invented"="1"'), "invented"),
        ("x86_64", function("speculative_load_hardening"), "speculative_load_hardening"),
        ("x86_64", function('"zero-call-used-regs"="all"'), "zero-call-used-regs"),
        ("x86_64", function('"target-features"="+sse2,+retpoline-indirect-calls"'), "+retpoline-indirect-calls"),
        ("x86_64", function('"sign-return-address"="all"'), "sign-return-address"),
        ("x86_64", function('"stack-probe-size"="1024"'), "stack-probe-size"),
        ("x86_64", "define void @f() sanitize_address {\n  ret void\n}", "sanitize_address"),
        ("x86_64", "declare void @f(ptr invented)", "invented"),
        ("x86_64", "define void @f() {\n  call void @f() safestack\n  ret void\n}", "safestack"),
        ("x86_64", flag("function_return_thunk_extern", "i32 1"), "function_return_thunk_extern"),
        ("x86_64", flag("Code Model", "i32 2"), "Code Model"),
        ("aarch64", flag("stack-protector-guard", '!"sysreg"'), "stack-protector-guard"),
        ("aarch64", function('"target-features"="+reserve-x18,+reserve-x1"'), "+reserve-x1"),
        ("aarch64", function('"sign-return-address-key"="b_key"'), "sign-return-address-key"),
        ("sparc64", flag("cf-protection-branch", "i32 1"), "cf-protection-branch"),
    ],
)
def test_refused_by_name(tmp_path: Path, target: str, module: str, name: str) -> None:
    with pytest.raises(InputError, match=rf"ll:\d+:\d+: error: the .* '{re.escape(name)}' is not supported"):
        Toolchain(target, tmp_path).translate(module)


def test_what_asks_for_nothing_is_accepted(toolchain: Toolchain) -> None:
    features = '"target-features"="-soft-float,-retpoline,-reserve-x1,-sse4.2,+slow-incdec"'
    module = function(f'{features} "invented"="false" uwtable(sync) nofree') + flag("invented", "i32 0")
    assert toolchain.translate(module) == toolchain.translate(function("nounwind"))


REQUESTS = """
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
#define IN(name) __attribute__((section(#name)))
#define IS_IN(s, p) ({ extern char __start_##s[], __stop_##s[]; __start_##s <= (p) && (p) <= __stop_##s; })
volatile int sink;
APART char *caller(void) { return __builtin_return_address(0); }
APART char *callers_caller(void) { return __builtin_return_address(1); }
APART IN(kept) __attribute__((disable_tail_calls)) char *keeps_its_frame(void) { return caller(); }
APART char *middle(void) { char *p = callers_caller(); sink = 1; return p; }
APART IN(outer) char *outermost(void) { char *p = middle(); sink = 2; return p; }
__attribute__((used)) IN(set) long none[0] = {}, first = 1, second = 2;
extern long __start_set[], __stop_set[];
void on_trap(void) { puts("trapped"); exit(0); }
int main(void) {
  printf("%d %d %d ", IS_IN(kept, keeps_its_frame()), IS_IN(outer, outermost()), (int)(__stop_set - __start_set));
  __builtin_trap();
}
"""


def test_requests_that_a_program_can_see(toolchain: Toolchain) -> None:
    flags = "-w", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-ftrap-function=on_trap"
    program = toolchain.link(toolchain.compile_source(toolchain.file(".c", REQUESTS), 2, *flags))
    assert toolchain.run(program) == "1 1 2 trapped\n"


def test_a_reserved_register_is_left_alone(tmp_path: Path) -> None:
    loads, stores = (
        " ".join(text.format(n, 11 - n) for n in range(12)) for text in ("long v{0} = p[{0}];", "p[{0}] = v{1};")
    )
    source = f"void f(volatile long *p) {{ {loads} {stores} }}"
    assert "x18" in assembly("aarch64", tmp_path, source)
    assert "x18" not in assembly("aarch64", tmp_path, source, "-ffixed-x18")


def test_strict_alignment(tmp_path: Path) -> None:
    source = """
    struct __attribute__((packed)) s { char c; long x; };
    typedef int v __attribute__((vector_size(16), aligned(8)));
    long get(struct s *p) { return p->x; }
    void copy(struct s *p, struct s *q) { *p = *q; }
    void add(v *p) { *p += *p; }
    """
    text = assembly("aarch64", tmp_path, source, "-mstrict-align")
    assert not re.search(r"(?:ldr|str) \w+, \[x[01]", text.partition("add:")[0]) and "ldrb" in text
    assert not re.search(r"(?:ldr|str) q\d+, \[x0", text)


def test_no_jump_tables(toolchain: Toolchain, tmp_path: Path) -> None:
    source = "void g(int); void f(int n) { switch (n) { " + " ".join(f"case {n}: g({n * n});" for n in range(9)) + "} }"
    assert ".LT" in assembly(toolchain.target, tmp_path, source)
    assert ".LT" not in assembly(toolchain.target, tmp_path, source, "-fno-jump-tables")


def test_initial_exec_needs_no_call(toolchain: Toolchain) -> None:
    module = "@t = thread_local(initialexec) global i32 0\ndefine ptr @f() {\n  ret ptr @t\n}"
    for text in (module, toolchain.translate(module, emit="llvm").decode()):
        kinds = run_tool("readelf", "-rW", toolchain.compile(text))
        assert re.search("GOTTPOFF|TLS_?IE", kinds) and not re.search("TLS_?GD|TLSDESC", kinds)


def test_the_medium_code_model(tmp_path: Path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    source = """
    static char a[1500000000], b[1500000000], c[1500000000];
    int small;
    int main(int n, char **words) { a[n] = 1; b[n] = 2; c[n] = 3; return a[1] + b[1] + c[1] + small - 6; }
    """
    assert (
        toolchain.run(toolchain.link(toolchain.compile_source(toolchain.file(".c", source), 0, "-mcmodel=medium")))
        == ""
    )


def test_forbidden_calls(host: Toolchain, capsys: pytest.CaptureFixture[str]) -> None:
    def translate(kind: str, size: str) -> None:
        source = f"""void bad(void) __attribute__(({kind}("too large")));
        static void check(int size) {{ if (size > 8) bad(); }}
        void f(int n) {{ check({size}); }}"""
        host.compile_source(host.file(".c", source), 2)

    translate("error", "8")
    with pytest.raises(InputError, match="the call to @bad in @f is declared an error: too large"):
        translate("error", "n")
    translate("warning", "9")
    assert capsys.readouterr().err.endswith("a warning: too large\n")
