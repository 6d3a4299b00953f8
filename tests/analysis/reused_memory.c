/* Allocated memory takes the type of each store to it, so accesses of unlike types may meet. */
#include "check.h"

APART void fixed_first(float *f, int *p, int n) { for (int i = 0; i < n; i++) { *f = 2; p[i] = 7; } }
APART void fixed_last(float *f, int *p, int n) { for (int i = 0; i < n; i++) { p[i] = 7; *f = 2; } }
APART void both_fixed(float *f, int *p, int n) { for (int i = 0; i < n; i++) { *f = i; *p = i; } }
APART void sometimes(float *f, int *p, int n) { for (int i = 0; i < n; i++) { *f = 2; if (i & 1) *p = i; } }
APART void side_by_side(float *f, int *p, int n) { for (int i = 0; i < n; i++) { f[i] = 2; p[i] = 7; } }

/* Each element is read as an int on the trip before the one that makes it a float. */
APART int read_ahead(float *f, int *p, int n) {
  int total = 0;
  for (int i = 0; i < n; i++) { f[i] = 2; total += p[i]; }
  return total;
}

APART int bytes_or_int(int *p, float *f, int retypes, int as_bytes) {
  if (retypes) { *p = 1; *f = 2; } else *p = 3;
  if (!as_bytes) return *p;
  int bits;
  memcpy(&bits, p, 4);
  return bits + 1;
}

APART int int_or_bytes(int *p, float *f, int retypes, int as_int, int *seen) {
  if (retypes) { *p = 1; *f = 2; } else *p = 3;
  if (as_int) *seen = *p;
  int bits;
  memcpy(&bits, p, 4);
  return bits + 1;
}

int main(void) {
  void *memory = HIDDEN(malloc(1024));
  int *ints = memory, seen;
  float *floats = memory;
  fixed_first(floats, ints, HIDDEN(1));
  CHECK(*ints == 7);
  fixed_first(floats, ints, HIDDEN(20));
  CHECK(*floats == 2 && ints[19] == 7);
  fixed_first(floats + 19, ints, HIDDEN(20));
  CHECK(ints[19] == 7);
  fixed_last(floats, ints, HIDDEN(1));
  CHECK(*floats == 2);
  both_fixed(floats, ints, HIDDEN(5));
  CHECK(*ints == 4);
  sometimes(floats, ints, HIDDEN(4));
  CHECK(*ints == 3);
  side_by_side(floats, ints + 1, HIDDEN(64));
  CHECK(floats[5] == 2 && ints[64] == 7);
  for (int i = 0; i <= 64; i++) ints[i] = i;
  CHECK(read_ahead(floats, ints + 1, HIDDEN(64)) == 64 * 65 / 2);
  CHECK(bytes_or_int(ints, floats, HIDDEN(1), HIDDEN(1)) == 0x40000001);
  CHECK(int_or_bytes(ints, floats, HIDDEN(1), HIDDEN(0), &seen) == 0x40000001);
  return OK();
}
