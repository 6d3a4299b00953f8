"""`lowtide run`."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.toolchain import ROOT, Toolchain


def run(*arguments: str | Path, **options) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "lowtide", "run", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def test_it_needs_no_other_program(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    done = run(ROOT / "examples/hello.ll")
    assert (done.returncode, done.stdout, done.stderr) == (0, "Hello from Lowtide\n", "")


def test_a_c_program_gets_what_it_would_from_the_system(host: Toolchain) -> None:
    shared = host.link(host.gcc(host.file(".c", "int extra(void) { return 7; }"), "-fPIC"), "-shared", suffix=".so")
    shared.rename(host.folder / "libextra.so")
    source = r"""
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        int extra(void);
        static void handler(void) { printf(" handler"); }
        __attribute__((constructor)) static void first(int count) { printf("%d", count); }
        __attribute__((destructor)) static void last(void) { printf(" last"); }
        int main(int count, char **arguments) {
            atexit(handler);
            while (*++arguments) printf(" %s", *arguments);
            printf(" %c %d", getchar(), signal(SIGPIPE, SIG_IGN) == SIG_DFL);
            return extra();
        }"""
    program = host.file(".ll", host.clang(host.file(".c", source), "-O1", "-fno-pie"))
    done = run(program, "-O1", "-L", host.folder, "-lextra", "--", "-O0", "--", "é", input="x")
    assert (done.returncode, done.stdout, done.stderr) == (7, "4 -O0 -- é x 1 handler last", "")


def test_a_cxx_program_throws(host: Toolchain) -> None:
    source = r"""
        #include <cstdio>
        #include <mutex>
        #include <stdexcept>
        struct Noisy { const char *name; ~Noisy() { std::printf("~%s ", name); } } global{"global"};
        thread_local Noisy own{"own"};
        std::once_flag flag;
        int main() {
            std::call_once(flag, [] { std::printf("%s ", own.name); });
            try { Noisy local{"local"}; throw std::runtime_error("oops"); }
            catch (const std::exception &error) { std::printf("%s ", error.what()); }
        }"""
    done = run(host.file(".ll", host.clang(host.file(".cpp", source), "-O1")))
    assert (done.returncode, done.stdout, done.stderr) == (0, "own ~local oops ~own ~global ", "")


def test_a_signal_ends_the_program_as_it_would_any_other() -> None:
    text = "declare i32 @raise(i32)\ndefine i32 @main() {\n call i32 @raise(i32 2)\n ret i32 0\n}"
    assert run("-", input=text).returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lowtide: error: there is no function 'main' to run"),
        (
            "declare i32 @absent()\ndefine i32 @main() {\n %x = call i32 @absent()\n ret i32 %x\n}",
            "<stdin>:1:13: error: nothing defines 'absent'",
        ),
    ],
)
def test_a_program_that_cannot_start_is_bad_input(text: str, message: str) -> None:
    done = run("-", input=text)
    assert done.returncode == 1 and done.stderr.startswith(message)
