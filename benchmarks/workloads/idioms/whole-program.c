/* a callback that is always the same function */
#include "idiom.h"

static int is_odd(int x) { return x & 1; }

APART static long tally(int n, int (*test)(int)) {
  long found = 0;
  for (int i = 0; i < n; i++) found += test(bytes[i]);
  return found;
}

long work(int n) { return tally(n, is_odd); }
