#include "check.h"
#include <stdarg.h>

typedef struct { long a[5]; } Large;

static long sum_of(int count, va_list arguments) {
  long sum = 0;
  while (count--) sum += va_arg(arguments, long);
  return sum;
}

static long twice(int count, ...) {
  va_list first, second;
  va_start(first, count);
  va_copy(second, first);
  long sum = sum_of(count, first) + sum_of(count, second);
  va_end(first), va_end(second);
  return sum;
}

static double after_many(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x, ...) {
  va_list arguments;
  va_start(arguments, x);
  double sum = a + b + c + d + e + f + g + h + i + x + va_arg(arguments, double);
  sum += va_arg(arguments, Large).a[4];
  sum += va_arg(arguments, int);
  va_end(arguments);
  return sum;
}

static const char *format(const char *pattern, ...) {
  static char text[100];
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  return text;
}

int main(void) {
  CHECK(twice(0) == 0);
  CHECK(twice(10, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L) == 110);
  CHECK(after_many(1, 1, 1, 1, 1, 1, 1, 1, 1, 0.5, 0.25, (Large){{[4] = 100}}, -7) == 102.75);
  CHECK(!strcmp(format("%d %s %.1f %Lg %c", -1, "two", 3.0f, 4.5L, '5'), "-1 two 3.0 4.5 5"));
  CHECK(!strcmp(format("%g%g%g%g%g%g%g%g%g%g", 0., 1., 2., 3., 4., 5., 6., 7., 8., 9.), "0123456789"));
  return OK();
}
