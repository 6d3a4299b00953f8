"""Modules that Lowtide links behave as they do when the system's linker joins their objects."""

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import Toolchain

SHOW = """
@format = private constant [4 x i8] c"%d\\0A\\00"
declare i32 @printf(ptr, ...)
define internal void @show(i32 %n) {
  call i32 (ptr, ...) @printf(ptr @format, i32 %n)
  ret void
}
"""


def giving(name: str, value: int, linkage: str = "", suffix: str = "") -> str:
    return f"define {linkage} i32 @{name}() {suffix} {{\n ret i32 {value}\n}}\n"


def showing(*names: str) -> str:
    calls = "".join(f" %{name} = call i32 @{name}()\n call void @show(i32 %{name})\n" for name in names)
    return f"{SHOW}define i32 @main() {{\n{calls} ret i32 0\n}}\n"


def outputs(host: Toolchain, level: int, *modules: str) -> list[int]:
    together = host.execute(*modules, level=level)
    assert together == host.run(host.link(*(host.compile(module, level=0) for module in modules)))
    return [int(word) for word in together.split()]


def linked(host: Toolchain, *modules: str) -> str:
    return host.translate(*modules, level=0, emit="llvm").decode()


def test_private_names_stay_apart(host: Toolchain, level: int) -> None:
    first = giving("f", 1, "internal") + "declare i32 @g()\n" + showing("f", "g")
    second = SHOW + giving("f", 2, "private") + "define i32 @g() {\n %r = call i32 @f()\n ret i32 %r\n}"
    assert outputs(host, level, first, second, giving("f", 3)) == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [("weak", "", 2), ("", "weak", 1), ("weak", "weak", 1), ("linkonce", "weak", 1), ("linkonce", "", 2)],
)
def test_the_strongest_definition_wins(host: Toolchain, level: int, first: str, second: str, winner: int) -> None:
    assert outputs(host, level, giving("f", 1, first) + showing("f"), giving("f", 2, second)) == [winner]


def test_data_names_the_winner(host: Toolchain, level: int) -> None:
    first = "declare i32 @f()\n@pointer = constant ptr @f\n"
    first += "define i32 @g() {\n %f = load volatile ptr, ptr @pointer\n %r = call i32 %f()\n ret i32 %r\n}"
    assert outputs(host, level, first + showing("g"), giving("f", 5)) == [5]


def test_an_alias_keeps_the_body_that_lost_its_name(host: Toolchain, level: int) -> None:
    first = giving("f", 1, "weak") + "@g = alias i32 (), ptr @f\n" + showing("f", "g")
    assert outputs(host, level, first, giving("f", 2)) == [2, 1]


def test_a_comdat_is_kept_once_with_its_constructor(host: Toolchain, level: int) -> None:
    def module(value: int) -> str:
        return f"""
        $f = comdat any
        {giving("f", value, "weak_odr", "comdat")}
        define internal void @start() comdat($f) {{
          call void @show(i32 {10 * value})
          ret void
        }}
        @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}]
            [{{ i32, ptr, ptr }} {{ i32 65535, ptr @start, ptr @f }}]
        """

    assert outputs(host, level, module(1) + showing("f"), module(2) + SHOW) == [10, 1]


def test_an_exception_is_caught_across_modules(host: Toolchain, level: int) -> None:
    shared = "struct Fault { int code; }; void raise(int); inline int twice(int n) { return 2 * n; }\n"
    sources = [
        shared + "void raise(int n) { throw Fault{twice(n)}; }",
        shared
        + "int main() { try { raise(3); } catch (int) {} catch (Fault f) { return f.code - twice(3); } return 1; }",
    ]
    modules = [host.clang(host.file(".cpp", source), "-O1") for source in sources]
    assert host.run(host.link(host.compile(*modules, level=level), cxx=True)) == ""


def test_calls_are_inlined_across_modules(host: Toolchain) -> None:
    caller = "declare i32 @f()\ndefine i32 @g() {\n %r = call i32 @f()\n ret i32 %r\n}"
    assert "call" not in host.translate(caller, giving("f", 1), emit="llvm").decode()


def test_common_variables_take_the_largest_size_and_alignment(host: Toolchain) -> None:
    small, large = "@c = common global i32 0, align 32", "@c = common global [3 x i64] zeroinitializer, align 8"
    assert "@c = common global [24 x i8] zeroinitializer, align 32" in linked(host, small, large)
    assert '@c = global [1 x i8] c"\\07"' in linked(host, "@c = common global i8 0", "@c = global i8 7")


def test_the_strictest_visibility_wins(host: Toolchain) -> None:
    assert "define hidden i32 @f" in linked(host, giving("f", 1, "protected"), "declare hidden i32 @f()")


def test_a_reference_is_weak_only_if_all_are(host: Toolchain) -> None:
    weak = "@x = extern_weak global i8\n@p = global ptr @x"
    assert "@x = extern_weak" in linked(host, weak, "@x = extern_weak global i8")
    assert "@x = external" in linked(host, weak, "@x = external global i8")


def test_a_duplicate_names_both_places(host: Toolchain) -> None:
    with pytest.raises(InputError, match="module1.ll:2:13: error: @f is already defined at module0.ll:1"):
        host.translate(giving("f", 1), "\n" + giving("f", 2))


def test_thread_local_storage_must_agree(host: Toolchain) -> None:
    with pytest.raises(InputError, match="module0.ll:1:1: error: @x is not thread-local here, but is at module1.ll:1"):
        host.translate("@x = external global i8", "@x = thread_local global i8 0")


def test_a_private_memcpy_takes_no_other_modules_copies(host: Toolchain) -> None:
    private = "define internal void @memcpy() { unreachable }\n@kept = global ptr @memcpy"
    copying = """
@from = global [1000 x i8] zeroinitializer
define i32 @main() {
  %to = alloca [1000 x i8]
  store i8 1, ptr %to
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr @from, i64 1000, i1 false)
  %first = load i32, ptr %to
  ret i32 %first
}"""
    assert host.execute(private, copying, level=0) == ""
