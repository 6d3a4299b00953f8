/* Some addresses take several instructions or a call to make, which must not disturb what is going on round them. */
#include "check.h"

#ifdef GCC_HALF
long elsewhere[1 << 22];
__thread long per_thread[4];
#else
extern long elsewhere[];
extern __thread long per_thread[];
static long local[4];

APART static long *second(int unused, long *p, double x, long *q, long *r) { return x == 0.5 && p == r ? q : 0; }

#define USES(name, address)                                                                  \
  APART static long *name##_chosen(int x, long *p) { return x < 5 ? address : p; }           \
  APART static long *name##_not_chosen(double x, long *p) { return x < 5 ? p : address; }    \
  APART static int name##_compared(long *p) { return p == address; }                         \
  APART static long *name##_passed(long *p, double x) { return second(0, p, x, address, p); } \
  static void name(void) {                                                                   \
    long *it = HIDDEN(address), *other = HIDDEN(&local[0]);                                  \
    CHECK(name##_chosen(HIDDEN(1), other) == it && name##_chosen(HIDDEN(9), other) == other); \
    CHECK(name##_not_chosen(HIDDEN(1), other) == other && name##_not_chosen(HIDDEN(9), other) == it); \
    CHECK(name##_compared(it) && !name##_compared(other));                                   \
    CHECK(name##_passed(other, HIDDEN(0.5)) == it);                                          \
  }

USES(near, &local[1])
USES(external, &elsewhere[1])
USES(external_and_distant, &elsewhere[4000000])
USES(in_a_thread, &per_thread[1])

int main(void) {
  near(), external(), external_and_distant(), in_a_thread();
  return OK();
}
#endif
