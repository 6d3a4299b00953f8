/* equal calls of mutually recursive functions that write nothing */
#include "idiom.h"

static long falling(int n);
APART static long rising(int n) { return n < 2 ? n : falling(n / 2) / 2 + bytes[n - 1]; }
APART static long falling(int n) { return n < 2 ? 1 : rising(n - 1) / 2 - bytes[n - 1]; }

long work(int n) {
  long sum = 0;
  for (int i = 0; i < n; i += 64) sum += rising(i) > 0 ? rising(i) : 0;
  return sum;
}
