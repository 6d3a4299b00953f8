#include "check.h"
#include <setjmp.h>

static jmp_buf place;

APART static void descend(int depth, int value) {
  volatile char room[64];
  room[0] = depth;
  if (depth) descend(depth - 1, value);
  if (!room[0]) longjmp(place, value);
}

static int retry(void) {
  volatile int attempts = 0;
  if (setjmp(place) < 5) descend(3, ++attempts);
  return attempts;
}

/* What was computed before the first return is still there at the second, though the first path is done with it. */
APART static long unchanged_values(long n) {
  long a = HIDDEN(n), b = HIDDEN(n + 1), c = HIDDEN(n + 2), d = HIDDEN(n + 3), e = HIDDEN(n + 4);
  double x = HIDDEN(0.5);
  if (setjmp(place)) return a + b + c + d + e + (long)(x * 2);
  long p = HIDDEN(7), q = HIDDEN(7), r = HIDDEN(7), s = HIDDEN(7), t = HIDDEN(7), u = HIDDEN(7), v = HIDDEN(7);
  double y = HIDDEN(7.0);
  fflush(stdout);
  descend(0, p + q + r + s + t + u + v + y);
  return -1;
}

int main(void) {
  CHECK(retry() == 5);
  CHECK(unchanged_values(10) == 61);
  return OK();
}
