/* a float that goes round a loop as an integer's bits */
#include <string.h>

#include "idiom.h"

static double unboxed(unsigned long bits) {
  double x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static unsigned long boxed(double x) {
  unsigned long bits;
  memcpy(&bits, &x, sizeof x);
  return bits;
}

long work(int n) {
  unsigned long sum = boxed(0);
  for (int i = 0; i < n; i++) sum = boxed(unboxed(sum) + bytes[i]);
  return unboxed(sum);
}
