"""`lowtide-cc` and `lowtide-c++`, used as build systems use a C compiler."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from lowtide.cli.cc import main_c, main_cxx
from lowtide.cli.main import main
from lowtide.support.version import PRODUCER
from tests.toolchain import Toolchain, run_tool

MAIN = '#include <stdio.h>\n#include "answer.h"\nint main(void) { printf("%d\\n", answer() + EXTRA); }\n'
THROWING = (
    'extern "C" int puts(const char *);\nint main() { try { throw "caught"; } catch (const char *s) { puts(s); } }\n'
)


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWTIDE_CLANG", "clang-19")
    monkeypatch.delenv("MAKEFLAGS", raising=False)  # those of a `make` that runs these tests
    Path("main.c").write_text(MAIN)
    Path("answer.h").write_text("#ifndef EXTRA\n#define EXTRA 0\n#endif\nint answer(void);\n")
    Path("answer.c").write_text("_Thread_local int base = 40;\nint answer(void) { return base + 2; }\n")
    Path("throwing.cpp").write_text(THROWING)


def cc(line: str) -> None:
    assert main_c(shlex.split(line)) == 0


def is_lowtides(path: str) -> bool:
    return PRODUCER.encode() in Path(path).read_bytes()


def command(entry: str) -> str:
    """A script like the installed one, for this interpreter."""
    path = Path(entry).absolute()
    path.write_text(f"#!{sys.executable}\nimport sys\nfrom lowtide.cli.cc import {entry}\nsys.exit({entry}())\n")
    path.chmod(0o755)
    return str(path)


def test_compile_and_link_for_each_target(toolchain: Toolchain) -> None:
    cc(f"--target={toolchain.target} -O2 -DEXTRA=1 main.c answer.c")
    assert toolchain.run(Path("a.out").absolute()) == "43\n"
    assert is_lowtides("a.out")


@pytest.mark.parametrize("flags", ["", "-O3 -g -flto -Wall -std=c11 -pipe -fno-pie", "-Os -march=native -pthread"])
def test_separate_compilation(flags: str) -> None:
    cc(f"-c main.c answer.c {flags}")
    cc(f"main.o answer.o -oprogram -no-pie {flags}")
    assert run_tool("./program") == "42\n"
    assert is_lowtides("main.o") and is_lowtides("answer.o")


def test_cxx_links_its_library() -> None:
    assert main_cxx(["-O1", "throwing.cpp", "-o", "program"]) == 0
    assert run_tool("./program") == "caught\n"


def test_openmp() -> None:
    Path("sum.c").write_text("""int printf(const char *, ...), omp_get_num_threads(void);
    int main(void) {
        int sum = 0;
        #pragma omp parallel for num_threads(3) reduction(+ : sum)
        for (int i = 0; i < 100; i++) sum += i * omp_get_num_threads();
        printf("%d\\n", sum);
    }""")
    cc("-O2 -fopenmp sum.c")
    assert run_tool("./a.out") == f"{3 * 4950}\n"


def test_cxx_modules() -> None:
    Path("halves.cppm").write_text("export module halves;\nexport int half(int x) { return x / 2; }\n")
    Path("use.cpp").write_text("import halves;\nint main() { return half(8) - 4; }\n")
    cc("-std=c++20 -c -fmodule-output halves.cppm -o halves.o")
    cc("-std=c++20 -fprebuilt-module-path=. use.cpp halves.o")
    assert run_tool("./a.out") == "" and is_lowtides("halves.o")
    cc("-std=c++20 --precompile halves.cppm -o other.pcm")
    cc("-c other.pcm")
    assert is_lowtides("other.o")


@pytest.mark.parametrize(
    ("statement", "attribute", "place"),
    [("__builtin_eh_return(1, x);", "", "3:"), ("", 'zero_call_used_regs("all")', "2: ")],
)
def test_a_refusal_names_its_line_and_function(capfd, statement: str, attribute: str, place: str) -> None:
    Path("odd.c").write_text(f"int other;\n__attribute__(({attribute})) void odd(long *x) {{\n{statement}\n}}\n")
    assert main_c(["--target=x86_64", "-w", "-c", "odd.c"]) == 1
    message = capfd.readouterr().err
    assert message.startswith(f"odd.c:{place}") and " error: in 'odd': " in message


@pytest.mark.parametrize("tool", ["llvm-dis-19", "clang-22"])
def test_bitcode(monkeypatch: pytest.MonkeyPatch, capfd, tool: str) -> None:
    run_tool("clang-14", "--target=aarch64-linux-gnu", "-c", "-emit-llvm", "answer.c")
    found = shutil.which(tool)
    monkeypatch.setenv("PATH", os.getcwd())
    assert main(["compile", "answer.bc"]) == 1
    assert "answer.bc is LLVM bitcode, which no program here can read: install" in capfd.readouterr().err
    Path(tool).symlink_to(found)
    assert main(["compile", "answer.bc", "--emit", "asm"]) == 0
    assert "tpidr_el0" in Path("answer.s").read_text().lower()


def test_a_shared_library() -> None:
    cc("-fPIC -shared -Wl,-soname,libanswer.so answer.c -o libanswer.so")
    cc("main.c -L . -l answer -Wl,-rpath,$ORIGIN")
    assert run_tool("./a.out") == "42\n"


def test_flags_for_inline_assembly(capfd: pytest.CaptureFixture[str]) -> None:
    Path("warns.c").write_text('void f(void) { __asm__(".warning \\"beware\\"; mov eax, 1" : : : "eax"); }')
    flags = ["--target=x86_64", "-masm=intel", "warns.c"]
    for more, status, said in [("-Werror", 0, "warning"), ("-Wa,--fatal-warnings", 1, "error"), ("-S", 1, "AT&T")]:
        assert main_c([*flags, "-c", more]) == status and said in capfd.readouterr().err
    assert main_c([*flags, "-c", "-Wa,--no-warn"]) == 0 and not capfd.readouterr().err


def test_assembly_and_ir_go_out_and_come_back() -> None:
    cc("-S answer.c")
    cc("-S -emit-llvm -O1 main.c")
    assert is_lowtides("answer.s")
    cc("main.ll answer.s")
    assert run_tool("./a.out") == "42\n"


def test_preprocessing(capfd: pytest.CaptureFixture[str]) -> None:
    cc("-E -D EXTRA=7 main.c")
    assert "answer() + 7" in capfd.readouterr().out
    cc("-MM main.c")
    assert capfd.readouterr().out == "main.o: main.c answer.h\n"


@pytest.mark.parametrize(
    ("flags", "file", "target"),
    [
        ("-MMD", "main.d", "main.o"),
        ("-MD -o out/x.o", "out/x.d", "out/x.o"),
        ("-MD -MP -MT named -MF out/deps -o x.o", "out/deps", "named"),
        ("-Wp,-MMD,out/deps -o x.o", "out/deps", "x.o"),
    ],
)
def test_dependency_files(flags: str, file: str, target: str) -> None:
    os.mkdir("out")
    cc(f"-c main.c {flags}")
    assert Path(file).read_text().startswith(f"{target}: main.c")


def test_response_files_and_languages() -> None:
    os.rename("answer.c", "the answer.txt")
    Path("outer").write_text("'-DEXTRA=(1 + 2)'\r\n@inner\n")
    Path("inner").write_text('-x c "the answer.txt" -x none main.c')
    cc("@outer")
    assert run_tool("./a.out") == "45\n"


def test_a_precompiled_header() -> None:
    cc("answer.h -o answer.pch")
    cc("-include-pch answer.pch main.c answer.c")
    assert run_tool("./a.out") == "42\n"


def test_questions(capfd: pytest.CaptureFixture[str]) -> None:
    for question, answer in [("--version", "clang version"), ("-dumpmachine", "linux-gnu"), ("--help", "--target")]:
        cc(question)
        assert answer in capfd.readouterr().out
    cc("-print-file-name=crt1.o")
    assert Path(capfd.readouterr().out.strip()).is_file()


def test_unused_sections_can_be_dropped(toolchain: Toolchain) -> None:
    Path("unused.c").write_text(
        "int spare_data = 1, spare_zeros[9]; void missing(int);\n"
        "void spare(int n) { switch (n) { case 1: missing(7); case 2: missing(5); case 3: missing(n); case 4:"
        " missing(9); case 5: missing(0); } }\nint main(void) {}"
    )
    cc(f"--target={toolchain.target} -O2 -ffunction-sections -fdata-sections -Wl,--gc-sections unused.c")
    assert toolchain.run(Path("a.out").absolute()) == "" and "spare" not in run_tool("nm", "a.out")


def test_an_object_need_not_name_its_folder() -> None:
    cc(f"-g -ffile-prefix-map={Path.cwd()}=. -c {Path.cwd()}/answer.c")
    assert bytes(Path.cwd()) not in Path("answer.o").read_bytes()


def test_a_feature_that_is_turned_off_is_not_used() -> None:
    Path("shift.c").write_text("long f(long x, long n) { return __builtin_popcountl(x << n); }")
    for flags, has_shlx in (("", True), ("-mno-bmi2", False)):
        cc(f"--target=x86_64 -O2 -S -march=x86-64-v3 {flags} shift.c")
        assert "popcnt" in Path("shift.s").read_text() and ("shlx" in Path("shift.s").read_text()) == has_shlx


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "no input files"),
        ("main.c -o", 2, "-o needs a value"),
        ("-c main.c answer.c -o kept", 2, "one for each input"),
        ("-c -emit-llvm main.c", 2, "-emit-llvm needs -S"),
        ("--target=vax main.c", 2, "'vax' is not supported"),
        ("@endless", 2, "nested more than"),
        ("@missing", 1, "missing: No such file"),
        ("-c missing.c -o kept", 1, "no such file or directory: 'missing.c'"),
        ("-c -fsanitize=address main.c", 1, "-fsanitize=address is not supported"),
        ("-c -fsanitize-coverage=trace-pc main.c", 1, "trace-pc is not supported"),
        ("-fopenmp=libgomp main.c", 1, "-fopenmp=libgomp is not supported"),
        ("-c -O2 -fcs-profile-generate main.c", 1, "-fcs-profile-generate is not supported"),
        ("-c -Xclang -fprofile-instrument=llvm main.c", 1, "-fprofile-instrument=llvm is not supported"),
        ("-c -fmemory-profile main.c", 1, "-fmemory-profile is not supported"),
        ("-c --target=x86_64 -fms-hotpatch main.c", 1, "-fms-hotpatch is not supported"),
        ("-c -Xclang -fnew-protection main.c", 1, "-fnew-protection is not supported"),
        ("-c -femulated-tls main.c", 1, "-femulated-tls is not supported"),
        ("-c -mllvm -x86-experimental-lvi-inline-asm-hardening main.c", 1, "-mllvm -x86-experimental"),
        ("-c main.c -o answer.h", 2, "would overwrite the input"),
        ("-E -MMD main.c -o answer.h", 2, "would overwrite the input"),
        ("-c main.c -MD -MF main.c", 2, "would overwrite the input"),
        ("-c main.c -Wp,-MD,answer.h", 2, "would overwrite the input"),
        ("main.c answer.c -Wl,--version-script=kept -o kept", 2, "would overwrite the input"),
        ("@listed -o listed", 2, "would overwrite the input listed"),
        ("kept -o kept", 2, "would overwrite"),
        ("-c -fnonsense main.c", 1, "unknown argument"),
        ("-c main.c -o main.c", 2, "would overwrite the input"),
        ("-c -DEXTRA=] main.c -o kept", 1, "main.c:3:"),
        ("-c assembly.c -o kept", 1, "assembly.c:1:16: error: in 'f': the assembler rejects 'no_such_instruction'"),
        ("main.c -o kept", 1, "undefined reference to `answer'"),
    ],
)
def test_a_failure_explains_itself_and_harms_nothing(
    line: str, status: int, message: str, capfd: pytest.CaptureFixture[str]
) -> None:
    Path("endless").write_text("@endless")
    Path("assembly.c").write_text('void f(void) { __asm__("no_such_instruction"); }')
    Path("listed").write_text("-c main.c")
    Path("kept").write_text("kept")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main_c(line.split()) == status
    assert message in capfd.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_without_clang(monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]) -> None:
    monkeypatch.delenv("LOWTIDE_CLANG")
    monkeypatch.setenv("PATH", os.getcwd())
    assert main_c(["-c", "main.c"]) == 1
    assert "apt install clang" in capfd.readouterr().err


def test_it_may_stand_in_for_cc_and_clang(monkeypatch: pytest.MonkeyPatch) -> None:
    Path("lowtide-cc").write_text("#!/bin/sh\nexit 1")  # the real one would start itself for ever
    Path("lowtide-cc").chmod(0o755)
    for name in ("cc", "clang-19"):
        Path(name).symlink_to("lowtide-cc")
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    cc("--std c11 --include stddef.h main.c answer.c")
    assert run_tool("./a.out") == "42\n"


def test_configure_and_make() -> None:
    checks = ["AC_PROG_CC", "AC_CHECK_FUNCS([strdup no_such_function])", "AC_CONFIG_FILES([Makefile])", "AC_OUTPUT"]
    Path("configure.ac").write_text("\n".join(["AC_INIT([answer], [1])", *checks]))
    Path("Makefile.in").write_text("CC = @CC@\nCFLAGS = @CFLAGS@ @DEFS@\nmain: main.o answer.o\n")
    run_tool("autoconf")
    report = run_tool("./configure", f"CC={command('main_c')}")
    assert "strdup... yes" in report and "no_such_function... no" in report and "accepts -g... yes" in report
    run_tool("make")
    assert run_tool("./main") == "42\n" and is_lowtides("main.o")


def test_cmake() -> None:
    Path("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(answer C CXX)
        add_library(answer SHARED answer.c)
        add_executable(main main.c)
        target_link_libraries(main answer)
        add_executable(throwing throwing.cpp)"""
    )
    compilers = [f"-DCMAKE_C_COMPILER={command('main_c')}", f"-DCMAKE_CXX_COMPILER={command('main_cxx')}"]
    assert "failed" not in run_tool("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo", *compilers)
    run_tool("cmake", "--build", "build")
    assert run_tool("build/main") + run_tool("build/throwing") == "42\ncaught\n"
    assert is_lowtides("build/libanswer.so")


def test_long_spellings_of_linker_flags() -> None:
    cc("--static main.c answer.c --output=program")
    assert run_tool(Path("program").absolute()) == "42\n"
    assert "INTERP" not in run_tool("readelf", "-l", "program")


def test_the_linker_is_asked_its_version(capfd: pytest.CaptureFixture[str]) -> None:
    cc("-Wl,--version")
    assert "GNU ld" in capfd.readouterr().out


def test_the_linkers_dependency_file_names_the_output() -> None:
    cc("main.c answer.c -Wl,--dependency-file=link.d -o program")
    assert Path("link.d").read_text().startswith("program:")


def test_aliases_of_an_indirect_function_and_of_a_threads_variable() -> None:
    Path("aliases.c").write_text(
        "static int four(void) { return 4; }\nstatic void *choose(void) { return four; }\n"
        'int chosen(void) __attribute__((ifunc("choose")));\nint again(void) __attribute__((alias("chosen")));\n'
        '__thread int own = 38;\nextern __thread int same __attribute__((alias("own")));\n'
        "int answer(void) { return again() + same; }\n"
    )
    cc("main.c aliases.c -o program")
    assert run_tool(Path("program").absolute()) == "42\n"
