/* The types that go by reference, in calls of GCC's code and of its support library, and a tail call with many. */
#include <stdio.h>

typedef float four __attribute__((vector_size(16)));
typedef struct { int low, high; } two;
long double mix(char, __int128, four, long double, two, __float128, double);
__int128 square(__int128);

#ifdef GCC_HALF
long double mix(char a, __int128 b, four c, long double d, two e, __float128 f, double g) {
    return a + (long double)(b >> 64) * 10 + c[3] * 100 + d * 1000 + e.high * 10000 + (long double)f * 100000 + g * 1000000;
}
__int128 square(__int128 x) { return x * x; }
#else
volatile __int128 large = (__int128)2 << 64;
volatile long double half = 0.5;
volatile __float128 three = 3;

__attribute__((noinline)) long long rotate(int n, long long a, long long b, long long c, long long d, long long e) {
    static long long (*volatile again)(int, long long, long long, long long, long long, long long) = rotate;
    if (!n) return a + 10 * b + 100 * c + 1000 * d + 10000 * e;
    __attribute__((musttail)) return again(n - 1, e, a, b, c, d);
}

int main(void) {
    volatile _Float16 small = (_Float16)(double)half;
    int is_right = mix(1, large, (four){0, 0, 0, 3}, 8 * half, (two){0, 5}, three + three, 7) == 7654321;
    is_right &= square(large >> 20) / (large + 1) == (1 << 25) - 1 && (__int128)(double)large == large;
    is_right &= __builtin_floorl(half + 2) == 2 && (float)small == 0.5f && rotate(1000001, 1, 2, 3, 4, 5) == 43215;
    puts(is_right ? "ok" : "wrong");
}
#endif
