/* Objects that are never alive at once may share memory. Those that are must not. */
#include "check.h"

APART static void fill(char *bytes, int value) { memset(bytes, value, 64); }
APART static int holds(char *bytes, int value) { return bytes[0] == value && bytes[63] == value; }

static inline int inner(int value) {
  char own[64];
  fill(own, value);
  return holds(own, value);
}

static inline int outer(int (*callee)(int), int value) {
  char own[64];
  fill(own, value);
  return callee(value + 1) && callee(value + 2) && holds(own, value);
}

APART static int nested(int rounds) {
  char throughout[64];
  fill(throughout, 1);
  for (int round = 0; round < rounds; round++) {
    char each_round[64];
    fill(each_round, 2);
    if (round & 1) {
      char odd[64];
      fill(odd, 3);
      CHECK(outer(inner, 4) && holds(odd, 3));
    } else {
      char even[64];
      fill(even, 7);
      CHECK(inner(8) && holds(even, 7));
    }
    CHECK(holds(each_round, 2));
  }
  return outer(inner, 9) && holds(throughout, 1);
}

int main(void) {
  CHECK(nested(HIDDEN(4)));
  return OK();
}
