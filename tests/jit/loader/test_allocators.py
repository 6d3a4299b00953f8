"""A module's own `malloc` or `operator new` never meets a block of another allocator's."""

import pytest

import lowtide
from tests.cli.test_run import run
from tests.toolchain import Toolchain

OWN_NEW = r"""
    #include <cstdio>
    #include <cstdlib>
    int live;
    void *operator new(size_t n) { live++; long *p = (long *)malloc(n + 16); *p = 77; return p + 2; }
    void operator delete(void *p) noexcept {
        if (p) { live--; if (((long *)p)[-2] != 77) abort(); free((long *)p - 2); }
    }"""
STRINGS = r"""
    #include <sstream>
    extern "C" void grow() __attribute__((weak));
    int main() {
        { std::ostringstream out; out << "a string that is too long to be held in place";
          std::string text = out.str(); text += text; printf("%zu %d", text.size(), live > 1); }
        printf(" %d", live);
        if (grow) grow();
    }"""
OWN_MALLOC = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <time.h>
    static _Alignas(16) char pool[1 << 20];
    static size_t used;
    static int is_mine(void *p) { return (size_t)((char *)p - pool) < sizeof pool; }
    void *malloc(size_t n) { size_t *p = (size_t *)(pool + used); *p = n; used += (n + 31) & -16; return p + 2; }
    void free(void *p) { if (p && !is_mine(p)) abort(); }
    void *calloc(size_t n, size_t m) { return malloc(n * m); }
    void *realloc(void *p, size_t n) {
        free(p);
        size_t old = p ? ((size_t *)p)[-2] : 0;
        return memcpy(malloc(n), p ? p : pool, old < n ? old : n);
    }"""


def ir(host: Toolchain, suffix: str, source: str) -> str:
    return host.clang(host.file(suffix, source), "-O1", "-fno-builtin")


def test_a_programs_operator_new_serves_the_libraries(host: Toolchain) -> None:
    library = '#include <vector>\nstd::vector<int> early(3);\nextern "C" void grow() { early.resize(99); }'
    shared = host.link(host.gcc(host.file(".cpp", library), "-fPIC"), "-shared", cxx=True, suffix=".so")
    done = run(host.file(".ll", ir(host, ".cpp", OWN_NEW + STRINGS)), shared)
    assert (done.returncode, done.stdout, done.stderr) == (0, "90 1 0", "")


def test_a_programs_malloc_serves_the_c_library(host: Toolchain) -> None:
    main = r"""
        int main(void) {
            char *line = malloc(1), *copy = strdup("copy");
            size_t size = 1;
            getline(&line, &size, stdin);
            setenv("TZ", "UTC", 1);  /* these two resize and free blocks from before the program began */
            tzset();
            printf("%s %d %d %s", line, is_mine(line), is_mine(copy), getenv("LC_CTYPE"));
            free(copy);
        }"""
    program = host.file(".ll", ir(host, ".c", OWN_MALLOC + main))
    done = run(program, input="a line", env={"LANG": "C"})  # for which Python itself calls `setenv`
    assert (done.returncode, done.stdout, done.stderr) == (0, "a line 1 1 C.UTF-8", "")


def test_a_library_may_keep_an_allocator_to_itself(host: Toolchain) -> None:
    source = """
        #include <vector>
        extern "C" int peak(int n) {
            std::vector<int> numbers(n);
            int *volatile more = new int[n], most = live;
            delete[] more;
            return most;
        }"""
    library = lowtide.jit(ir(host, ".cpp", OWN_NEW + source))
    assert (library.peak(5), library.live.value) == (2, 0)


def test_a_library_is_refused_if_blocks_may_pass_to_another_allocator(host: Toolchain) -> None:
    with pytest.raises(lowtide.Error, match="replaces 'operator new', but '_Z.*lowtide run"):
        lowtide.jit(ir(host, ".cpp", OWN_NEW + STRINGS))
    with pytest.raises(lowtide.Error, match=r"<string>:\d+:\d+: error: this module replaces 'malloc', but 'strdup'"):
        lowtide.jit(ir(host, ".c", OWN_MALLOC + "void f(char *text) { free(strdup(text)); }"))
