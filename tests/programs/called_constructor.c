/* A constructor that is also called once must keep its body after that call is inlined. */
#include "check.h"

static int runs;

__attribute__((constructor)) static void count(void) { CHECK(++runs <= 2); }

int main(void) {
  count();
  CHECK(runs == 2);
  return OK();
}
