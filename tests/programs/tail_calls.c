/* Each chain is far longer than the stack could hold. */
#include "check.h"

#define JUMP __attribute__((musttail)) return

typedef long Step(long count, long a, long b, double x);
static Step rotate;
static Step *volatile next = rotate;

APART static long through_a_pointer(long count, long a, long b, double x) {
  if (!count) return 100 * a + 10 * b + x;
  JUMP next(count - 1, a, b, x);
}

APART static long rotate(long count, long a, long b, double x) {
  volatile char frame[200];
  frame[0] = a;
  JUMP through_a_pointer(count, b, x, frame[0]);
}

int main(void) {
  CHECK(through_a_pointer(HIDDEN(300001), 1, 2, 3) == 231);
  return OK();
}
