/* Compiled twice, by Lowtide and by GCC. Each half calls the other with every kind of argument and result. */
#include "check.h"
#include <complex.h>
#include <stdarg.h>

#ifdef GCC_HALF
#define MINE(name) gcc_##name
#define OTHER(name) lowtide_##name
#else
#define MINE(name) lowtide_##name
#define OTHER(name) gcc_##name
#endif
#define BOTH(result, name, ...) result OTHER(name)(__VA_ARGS__); result MINE(name)(__VA_ARGS__)

typedef struct { char a, b, c; } Bytes;
typedef struct { int a; float b; } Mixed;
typedef struct { double a; long b; } Split;
typedef struct { float a, b, c; } Floats;
typedef struct { double a, b, c, d; } Doubles;
typedef struct { long a, b; } Pair;
typedef struct { long a[40]; } Large;

#ifdef __sparc__ /* where the IR that clang 19 writes for va_arg forgets to align a long double */
typedef double Widest;
#else
typedef long double Widest;
#endif

/* A type goes first, then where few registers are left, then on the stack, and comes back as the result. */
#define ECHO(name, Type)                                                                                   \
  BOTH(Type, name, Type first, int which, long a, long b, double c, Type second, long d, long e, double f, \
       double g, double h, double i, double j, double k, Type third, signed char last) {                   \
    CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f + g + h + i + j == 40 && k == 11);           \
    CHECK(last == -12);                                                                                    \
    return which == 0 ? first : which == 1 ? second : third;                                               \
  }
#define TRY(name, Type, same, ...)                                                                          \
  for (int n = 0; n < 3; n++) {                                                                             \
    Type all[3] = {0}, x = __VA_ARGS__;                                                                     \
    all[n] = x;                                                                                             \
    Type y = OTHER(name)(all[0], n, 1, 2, 3, all[1], 4, 5, 6, 7, 8, 9, 10, 11, all[2], -12);                \
    CHECK(same);                                                                                            \
  }

ECHO(bool_, _Bool)
ECHO(short_, short)
ECHO(unsigned_, unsigned)
ECHO(int128, __int128)
ECHO(float_, float)
ECHO(long_double, long double)
ECHO(complex_double, double complex)
ECHO(bytes, Bytes)
ECHO(mixed, Mixed)
ECHO(split, Split)
ECHO(floats, Floats)
ECHO(doubles, Doubles)
ECHO(pair, Pair)
ECHO(large, Large)

BOTH(long, widen, signed char a, unsigned char b, short c, unsigned short d, int e, unsigned f) {
  return (long)a + b + c + d + e + f;
}

BOTH(long, scribble, Large copy) {
  ((volatile long *)copy.a)[39] = 0;
  return copy.a[0];
}

BOTH(double, variadic, int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  double sum = 0;
  while (count--) {
    sum += va_arg(arguments, int);
    sum += va_arg(arguments, double);
    sum += va_arg(arguments, Pair).b;
    sum += va_arg(arguments, Widest);
  }
  va_end(arguments);
  return sum;
}

/* More values are live across the call than there are registers that it preserves. */
BOTH(double, crowded, long n) {
  if (n == 0) return 0;
  long a = HIDDEN(n), b = HIDDEN(n), c = HIDDEN(n), d = HIDDEN(n), e = HIDDEN(n), f = HIDDEN(n), g = HIDDEN(n);
  double x = HIDDEN(n), y = HIDDEN(n), z = HIDDEN(n);
  double rest = OTHER(crowded)(n - 1);
  return rest + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * x + 9 * y + 10 * z;
}

BOTH(void, call_the_other_half, void) {
  TRY(bool_, _Bool, x == y, 1)
  TRY(short_, short, x == y, -300)
  TRY(unsigned_, unsigned, x == y, 0xfedcba98)
  TRY(int128, __int128, x == y, -((__int128)5 << 70) + 3)
  TRY(float_, float, x == y, 1.5f)
  TRY(long_double, long double, x == y, 1.0L / 3)
  TRY(complex_double, double complex, x == y, 1 + 2 * I)
  TRY(bytes, Bytes, x.a == y.a && x.b == y.b && x.c == y.c, {1, 2, 3})
  TRY(mixed, Mixed, x.a == y.a && x.b == y.b, {-1, 2})
  TRY(split, Split, x.a == y.a && x.b == y.b, {1, -2})
  TRY(floats, Floats, x.a == y.a && x.b == y.b && x.c == y.c, {1, 2, 3})
  TRY(doubles, Doubles, !memcmp(&x, &y, sizeof x), {1, 2, 3, 4})
  TRY(pair, Pair, x.a == y.a && x.b == y.b, {1, -2})
  TRY(large, Large, !memcmp(&x, &y, sizeof x), {{1, [20] = 2, [39] = 3}})

  CHECK(OTHER(widen)(-1, 255, -1, 65535, -1, HIDDEN(-1)) == 255 + 65535 + 0xffffffffL - 3);
  Large large = {{7, [39] = 8}};
  CHECK(OTHER(scribble)(large) == 7 && large.a[39] == 8);
#define FOUR 1, 2.0, (Pair){0, 3}, (Widest)4
  CHECK(OTHER(variadic)(10, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR) == 100);
  CHECK(OTHER(crowded)(4) == 550);
}

#ifndef GCC_HALF
int main(void) {
  lowtide_call_the_other_half();
  gcc_call_the_other_half();
  return OK();
}
#endif
