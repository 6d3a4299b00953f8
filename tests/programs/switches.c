/* Each list of cases makes a switch and a chain of comparisons, which must agree at and around every case. */
#include "check.h"
#include <limits.h>

#define AS_CASE(value, result) case value: return HIDDEN(result);
#define AS_TEST(value, result) if (HIDDEN(x) == value) return result;
#define AS_ITEM(value, result) value,
#define SHAPE(name, Type, CASES)                                          \
  APART static int name##_switch(Type x) {                                \
    switch (x) { CASES(AS_CASE) }                                         \
    return -1;                                                            \
  }                                                                       \
  APART static int name##_chain(Type x) { CASES(AS_TEST) return -1; }     \
  static void name(void) {                                                \
    static const unsigned long values[] = {CASES(AS_ITEM) 1ul << 32};     \
    for (unsigned i = 0; i < sizeof values / sizeof *values; i++)         \
      for (unsigned long x = values[i] - 2; x != values[i] + 3; x++)      \
        CHECK(name##_switch(x) == name##_chain(x));                       \
  }

#define DENSE(C) C(-2, 1) C(-1, 2) C(0, 3) C(1, 4) C(3, 5) C(4, 6) C(5, 7)
#define SPARSE(C) C(INT_MIN, 1) C(-1000, 2) C(7, 3) C(1000, 4) C(65536, 5) C(INT_MAX, 6)
#define CLUSTERS(C) C(1, 1) C(2, 2) C(3, 3) C(4, 4) C(5, 5) C(500, 6) C(901, 7) C(902, 8) C(903, 9) C(904, 0) C(905, 1)
#define ROUND_THE_SIGN(C) C(125, 1) C(126, 2) C(127, 3) C(128, 4) C(129, 5) C(130, 6) C(255, 7) C(0, 8)
#define AT_THE_ENDS(C) C(LONG_MIN, 1) C(LONG_MAX - 4, 2) C(LONG_MAX - 3, 3) C(LONG_MAX - 2, 4) C(LONG_MAX - 1, 5) C(LONG_MAX, 6)

SHAPE(dense, int, DENSE)
SHAPE(dense_long, long, DENSE)
SHAPE(dense_wide, __int128, DENSE)
SHAPE(sparse, int, SPARSE)
SHAPE(clusters, short, CLUSTERS)
SHAPE(round_the_sign, unsigned char, ROUND_THE_SIGN)
SHAPE(at_the_ends, long, AT_THE_ENDS)

APART static int is_separator(int c) {
  switch (c) {
  case '\t': case '\n': case ' ': case ',': case ';': case '?': return HIDDEN(1);
  default: return 0;
  }
}

APART static void duffs_device(char *to, const char *from, int count) {
  int rounds = (count + 3) / 4;
  switch (count % 4) {
  case 0: do { *to++ = *from++;
  case 3:      *to++ = *from++;
  case 2:      *to++ = *from++;
  case 1:      *to++ = *from++;
          } while (--rounds > 0);
  }
}

int main(void) {
  dense(), dense_long(), dense_wide(), sparse(), clusters(), round_the_sign(), at_the_ends();
  for (int c = -200; c < 200; c++) CHECK(is_separator(c) == (c > 0 && strchr("\t\n ,;?", c)));
  for (int count = 1; count < 10; count++) {
    char copy[12] = "";
    duffs_device(copy, "abcdefghijk", count);
    CHECK(strlen(copy) == count && !strncmp(copy, "abcdefghijk", count));
  }
  return OK();
}
