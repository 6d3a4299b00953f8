/* Places where two parts of the compiler must agree. */
#include <stdarg.h>

#include "check.h"

/* Making this address takes an addition, which must not come between a compare and its use. */
extern char *tzname[2];
APART static char **chosen_address(int a, char **other) { return a == 3 ? &tzname[1] : other; }

/* The operand of an extension becomes a constant before the extension is folded. */
int wide;
signed char narrow;
APART static int compare_after_forwarding(void) {
  wide = 5;
  narrow = -1;
  return wide < narrow;
}

/* Allocated memory may change its type, so the read keeps the first store alive. */
APART static int read_before_retyping(void *p, int *q) {
  *(int *)p = 7;
  int seen = *q;
  *(float *)p = 2;
  return seen;
}

struct __attribute__((aligned(64))) Aligned {
  long fields[8];
};

APART static long second_field(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  struct Aligned value = va_arg(arguments, struct Aligned);
  va_end(arguments);
  return value.fields[1];
}

APART static long pass_aligned(void) { return second_field(1, (struct Aligned){{1, 2, 3}}); }

void never_defined(void);
APART static int only_if_constant(int x) {
  if (__builtin_constant_p(x)) never_defined();
  return x;
}

int main(void) {
  CHECK(chosen_address(HIDDEN(3), 0) == &tzname[1] && !chosen_address(HIDDEN(4), 0));
  CHECK(!compare_after_forwarding());
  void *cell = calloc(1, sizeof(int));
  CHECK(read_before_retyping(cell, HIDDEN(cell)) == 7);
  for (int depth = 0; depth < 4; depth++) {
    *(volatile char *)__builtin_alloca(16) = 0;
    CHECK(pass_aligned() == 2);
  }
  CHECK(only_if_constant(HIDDEN(3)) == 3);
  return OK();
}
