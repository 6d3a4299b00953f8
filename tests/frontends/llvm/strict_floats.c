/* Strict operations raise the exceptions that IEEE 754 gives them and no others, and see the rounding mode. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "check.h"

/* These come before the pragma, and so are compiled for the default environment. */
static double third(double x) { return x / 3; }
static double stored_third(double *x) { *x /= 3; return 0; }

#pragma STDC FENV_ACCESS ON

static void round_up_and_back(volatile int *seen) {
  fesetround(FE_UPWARD);
  *seen = 1;
  fesetround(FE_TONEAREST);
}

#define RAISES(flags, expression) ({ \
  feclearexcept(FE_ALL_EXCEPT); \
  volatile __typeof__(expression) result = (expression); \
  CHECK(fetestexcept(FE_ALL_EXCEPT) == (flags)); \
  result; })

#define CHECKS_OF(name, type, suffix) static void name(void) { \
  volatile type nan = NAN, one = 1, large = 0x1p63, fraction = 1.5, huge = 0x1p127; \
  volatile unsigned long odd = 3, top = 1ul << 63; \
  CHECK(RAISES(0, (unsigned long)one) == 1); \
  CHECK(RAISES(0, (unsigned long)large) == top); \
  CHECK(RAISES(0, (unsigned)one) == 1); \
  CHECK(RAISES(0, (type)odd) == 3); \
  CHECK(RAISES(0, (type)top) == large); \
  CHECK(!RAISES(FE_INVALID, nan < one) && !RAISES(FE_INVALID, one >= nan) && RAISES(0, one < large)); \
  CHECK(!RAISES(0, isless(nan, one)) && !RAISES(0, isgreaterequal(one, nan)) && RAISES(0, isless(one, large))); \
  CHECK(!RAISES(0, nan == one) && RAISES(0, nan != one) && !RAISES(0, islessgreater(nan, one))); \
  CHECK(RAISES(0, __builtin_fmax##suffix(nan, one)) == 1 && RAISES(0, __builtin_fmin##suffix(one, nan)) == 1); \
  CHECK(RAISES(0, __builtin_fmax##suffix(-huge, -fraction)) == -1.5 && RAISES(0, __builtin_fmin##suffix(huge, one)) == 1); \
  CHECK(isnan(RAISES(0, __builtin_fmax##suffix(nan, nan)))); \
}
CHECKS_OF(floats, float, f)
CHECKS_OF(doubles, double, )
CHECKS_OF(long_doubles, long double, l)

int main(void) {
  floats();
  doubles();
  long_doubles();

  static const int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
  for (int i = 0; i < 4; i++) {
    fesetround(modes[i]);
    CHECK(RAISES(0, __builtin_flt_rounds()) == i);
  }

  volatile double one = 1, out, other;
  volatile int seen;
  fesetround(FE_TONEAREST);
  double early = third(one), in_memory = one;
  stored_third(&in_memory);
  round_up_and_back(&seen);
  fesetround(FE_UPWARD);
  out = early;
  other = in_memory;
  fesetround(FE_TONEAREST);
  CHECK(out == 0x1.5555555555555p-2 && other == out);
  return OK();
}
