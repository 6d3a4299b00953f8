/* Calls in the less usual conventions. This is compiled twice, as `OWN` and as `OTHER`, and each half calls both. */
#include <stdarg.h>

#include "../programs/check.h"

#define JOIN(a, b) a##_##b
#define NAME(side, name) JOIN(side, name)
#define BOTH(attribute, result, name, parameters)                             \
    __attribute__((attribute, visibility("hidden"))) result NAME(OTHER, name) parameters; \
    __attribute__((attribute, visibility("hidden"), noinline)) result NAME(OWN, name) parameters

/* A call, with more values alive across it than there are registers. */
#define TWELVE(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define MAKE(n) long i##n = HIDDEN(n + 100L); double d##n = HIDDEN(n + 0.5);
#define KEPT(n) && i##n == n + 100 && d##n == n + 0.5
#define CROWDED(condition) do { TWELVE(MAKE) int right = (condition); CHECK(right TWELVE(KEPT)); } while (0)

typedef float four __attribute__((vector_size(16)));
typedef struct { long a, b, c; } triple;

APART static long busy(long x) {
    char text[40];
    CROWDED(snprintf(text, sizeof text, "%f %ld", 1.5, x) > 0);
    return x;
}

BOTH(preserve_most, long, most, (long a, long b, double c)) { return busy(a) - b + (long)c; }

BOTH(preserve_none, long, none, (long n, long a, long b, long c, long d, long e, long f, long g, double h)) {
    if (!n) return busy(a) + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + (long)h;
    __attribute__((musttail)) return HIDDEN(&NAME(OTHER, none))(n - 1, b, c, d, e, f, g, a, h + 1);
}

#ifdef __x86_64__
BOTH(ms_abi, double, mixed, (char a, float b, long c, double d, four e, int f, triple g)) {
    return busy(a) + b * 10 + c * 100 + d * 1000 + e[3] * 10000 + f * 100000 + g.c * 1000000;
}

BOTH(ms_abi, triple, large, (long x)) {
    volatile char page[9000];
    page[8999] = x;
    CROWDED(NAME(OTHER, mixed)(0, 0, 0, 0, (four){0}, 0, (triple){0}) == 0);
    return (triple){page[8999], 2, 3};
}

BOTH(ms_abi, double, sum, (int count, ...)) {
    __builtin_ms_va_list rest;
    __builtin_ms_va_start(rest, count);
    double total = 0;
    while (count--) total += va_arg(rest, double), total *= va_arg(rest, int);
    return total;
}

BOTH(force_align_arg_pointer, long, realigned, (long size)) {
    _Alignas(16) char fixed[16];
    char sized[size];
    return (HIDDEN((long)fixed) | HIDDEN((long)sized)) % 16 + busy(size);
}

long misaligned(long size, long (*)(long));
#ifdef IS_ORACLE
__asm__(".text; .globl misaligned; misaligned: call *%rsi; ret");
#endif
#endif

#define CALL_EACH(side)                                                                     \
    CROWDED(NAME(side, most)(50, 9, 1.0) == 42);                                            \
    CROWDED(NAME(side, none)(700000, 1, 2, 3, 4, 5, 6, 7, 0) == 140 + 700000);              \
    CALL_EACH_ON_X86(side)
#ifdef __x86_64__
#define CALL_EACH_ON_X86(side)                                                              \
    CROWDED(NAME(side, mixed)(1, 2, 3, 4, (four){0, 0, 0, 5}, 6, (triple){0, 0, 7}) == 7654321); \
    CROWDED(NAME(side, large)(8).a == 8);                                                   \
    CROWDED(NAME(side, sum)(3, 0.5, 2, 1.5, 4, 2.0, 3) == 36);                              \
    CHECK(misaligned(24, NAME(side, realigned)) == 24);
#else
#define CALL_EACH_ON_X86(side)
#endif

void NAME(OTHER, calls)(void);
void NAME(OWN, calls)(void) { CALL_EACH(OWN) CALL_EACH(OTHER) }

#ifdef IS_ORACLE
int main(void) {
    CROWDED((NAME(OWN, calls)(), NAME(OTHER, calls)(), 1));
    return OK();
}
#endif
