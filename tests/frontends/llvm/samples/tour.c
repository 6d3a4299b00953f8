/* C whose IR differs from one clang to the next. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct node { struct node *next; void (*recover)(jmp_buf *, struct node); short key : 5; };
struct big { long a[5]; };
typedef int lanes __attribute__((vector_size(16)));

static jmp_buf escape;
static _Thread_local int calls;
static atomic_int total;
volatile int seven = 7;

static void recover(jmp_buf *to, struct node n) { longjmp(*to, n.key); }

static double sum(int count, ...) {
    va_list rest;
    va_start(rest, count);
    double result = 0;
    while (count--) result += va_arg(rest, double);
    va_end(rest);
    return result;
}

__attribute__((noinline)) static struct big doubled(struct big b) {
    for (int i = 0; i < 5; i++) b.a[i] *= 2;
    calls++;
    return b;
}

int main(void) {
    int n = seven, squares[n * 9], greatest = 0, exponent, product;
    for (int i = 0; i < n * 9; i++) squares[i] = i * i % 37;
    for (int i = 0; i < n * 9; i++) greatest = squares[i] > greatest ? squares[i] : greatest;
    lanes v = {n, -n, 3, 4};
    v = (v * v) >> 1 & (v > 0);
    struct big b = doubled((struct big){{1, 2, n, 4, 5}});
    atomic_fetch_add(&total, n);
    double whole, fraction = modf(frexp(n * 1.5, &exponent) * 10, &whole);
    printf("%d %d %ld %d %d\n", greatest, v[0] + v[1], b.a[2], calls, atomic_load(&total));
    printf("%g %g %g %d %d %Lg\n", sum(2, 1.5, (double)n), whole, fraction, exponent, FLT_ROUNDS, n / 4.0L);
    printf("%d %d\n", __builtin_mul_overflow(n, 1 << 30, &product), (int)(((__int128)n << 90) / 3 >> 80));
    struct node last = {0, recover, 3};
    if (!setjmp(escape)) last.recover(&escape, last);
    return strcmp("done", n ? "done" : "");
}
