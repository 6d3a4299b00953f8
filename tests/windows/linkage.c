/* A DLL and a program that uses it: imports, exports, weak and common symbols, start-up lists and threads' data. */
#include <stdio.h>
#include <windows.h>

static __thread struct { char tag; _Alignas(16) long long value; } own = {'t', 7};
static __thread int zeroed;

#ifdef LIBRARY
__declspec(dllexport) int variable = 1, unmarked = 5;
__declspec(dllexport) int count(void) { return own.value++ + zeroed++; }
int private_to_the_library(void) { return 0; }
#elif defined(OTHER)
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) int kept(void) { return 3; }
__attribute__((common, aligned(64))) int shared[3];
__thread int elsewhere = 4;
int call_replaced(void) { return replaced(); }
int call_kept(void) { return kept(); }
#else
__declspec(dllimport) extern int variable;
__declspec(dllimport) int count(void);
extern int unmarked, call_kept(void), call_replaced(void), missing(void) __attribute__((weak));
extern __thread int elsewhere;
__attribute__((common)) int shared[3];
static int order;

int replaced(void) { return 2; }
__attribute__((constructor)) static void second(void) { order = order * 10 + getchar() + 3; }
__attribute__((constructor)) static void third(void) { order = order * 10 + 3; }
__attribute__((constructor(200))) static void first(void) { order = order * 10 + getchar() + 2; }
__attribute__((destructor(200))) static void last(void) { puts("last"); }
__attribute__((destructor)) static void earlier(void) { puts("earlier"); }

static DWORD WINAPI use_fresh_variables(void *unused) {
    int before = count();
    printf("%c %lld %d %d %d %d\n", own.tag, own.value++, zeroed++, elsewhere++, before, count());
    return 0;
}

int main(void) {
    use_fresh_variables(0);
    WaitForSingleObject(CreateThread(0, 0, use_fresh_variables, 0, 0, 0), INFINITE);
    int *volatile common = shared;
    printf("%d %d %d %d %d %d %d\n", order, variable, unmarked, call_replaced(), call_kept(),
           missing ? missing() : -1, (int)((size_t)common % 64));
}
#endif
