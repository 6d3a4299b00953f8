/* Check approximations against long double, over every exponent and the special values, and print the worst errors.

   The test defines FUNCTIONS as a list of X(name, arity, error in ULP), and links `NAME_SUFFIX_LANES(x, y, result)` for
   one lane and for LANES. The argument says how many values to try at each exponent. */
#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures;

static double uniform(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 11) * 0x1p-53;
}

static const double specials[] = {
    0, INFINITY, NAN, 1, 0.5, 2, 3, 0.75, 1.5, 10, 1000, FLT_MIN, FLT_MAX, FLT_TRUE_MIN, DBL_MIN, DBL_MAX, DBL_TRUE_MIN,
    1 - 0x1p-24, 1 + 0x1p-23, 1 - 0x1p-53, 1 + 0x1p-52, 0x1p23 + 1, 0x1p24, 0x1p52 + 1, 0x1p53,
    /* Where results overflow or vanish. */
    88.72, 88.73, 89.41, 103.9, 709.78, 709.79, 710.47, 745.1, 10.05, 27.2,
    /* The floats and doubles that lie nearest to multiples of pi / 2. */
    M_PI_2, M_PI, 0x1.f9cbe2p+7, 0x1.f37c8ap+95, 0x1.6c6cbc45dc8dep+5, 0x1.6ac5b262ca1ffp+849};
enum { SPECIALS = 2 * sizeof specials / sizeof *specials };

static double special(int index) { return index % 2 ? -specials[index / 2] : specials[index / 2]; }

/* The error in units of the last place. It is infinite for a wrong special value or a wrong sign. */
static double error_of(long double got, long double wanted, long double rounded, int digits, int least_exponent) {
  if (isnan(wanted) || isnan(got)) return isnan(wanted) && isnan(got) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(wanted)) return INFINITY;
  if (wanted == 0 || isinf(rounded)) return got == rounded ? 0 : INFINITY;
  int exponent = ilogbl(wanted) + 1;
  return ldexpl(fabsl(got - wanted), digits - (exponent < least_exponent ? least_exponent : exponent));
}

#define CHECKER(T, LIMITS) \
  typedef void T##_kernel(T *, T *, T *); \
  static double check_##T(const char *name, T##_kernel *one, T##_kernel *many, long double (*exact)(long double, long double), \
                          int arity, double allowed, long density) { \
    int least = LIMITS##_MIN_EXP - LIMITS##_MANT_DIG, exponents = LIMITS##_MAX_EXP - least; \
    long pairs = SPECIALS * (arity == 2 ? SPECIALS : 1), count = pairs + 2 * density * (exponents + 1000); \
    double worst = 0; \
    for (long start = 0; start < count; start += LANES) { \
      T x[LANES], y[LANES], results[LANES], alone; \
      for (long lane = 0, n = start; lane < LANES; lane++, n++) { \
        long place = n / 2 % (exponents + 1000); /* every exponent, and then more of those near zero */ \
        x[lane] = ldexp(n % 2 ? 1 + uniform() : -1 - uniform(), place < exponents ? least + place : place % 14 - 4); \
        y[lane] = (2 * uniform() - 1) * (n % 3 ? 4 : LIMITS##_MAX_EXP / log2(fabs(x[lane]))); \
        if (n % 5 == 0) y[lane] = round(y[lane]); \
        if (n < pairs) x[lane] = special(n % SPECIALS), y[lane] = special(n / SPECIALS); \
      } \
      many(x, y, results); \
      for (int lane = 0; lane < LANES; lane++) { \
        one(x + lane, y + lane, &alone); \
        long double wanted = exact(x[lane], y[lane]); \
        double error = error_of(alone, wanted, (T)wanted, LIMITS##_MANT_DIG, LIMITS##_MIN_EXP); \
        int agrees = !memcmp(&alone, results + lane, sizeof alone) || (isnan(alone) && isnan(results[lane])); \
        if ((error > allowed || !agrees) && failures++ < 30) \
          printf("wrong: %s(%a, %a) of " #T " is %a or %a, not %La\n", name, x[lane], y[lane], alone, results[lane], wanted); \
        worst = fmax(worst, error); \
      } \
    } \
    return worst; \
  }
CHECKER(float, FLT)
CHECKER(double, DBL)

#define ARGUMENTS_1 x
#define ARGUMENTS_2 x, y
#define X(name, arity, allowed) \
  float_kernel name##_float_one, name##_float_many; \
  double_kernel name##_double_one, name##_double_many; \
  static long double name##_exact(long double x, long double y) { return name##l(ARGUMENTS_##arity); }
FUNCTIONS
#undef X

int main(int argc, char **argv) {
#define CHECK(T, name, ...) check_##T(#name, name##_##T##_one, name##_##T##_many, name##_exact, __VA_ARGS__, atol(argv[1]))
#define X(name, ...) printf("%-6s %.2f %.2f\n", #name, CHECK(float, name, __VA_ARGS__), CHECK(double, name, __VA_ARGS__));
  FUNCTIONS
  return failures != 0;
}
