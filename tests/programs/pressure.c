/* More live values than registers, in loops that have cold calls and permute their variables. */
#include "check.h"

#define EACH(X) X(0, 1) X(1, 2) X(2, 3) X(3, 4) X(4, 5) X(5, 6) X(6, 7) X(7, 8) X(8, 9) X(9, 10) X(10, 11) \
  X(11, 12) X(12, 13) X(13, 14) X(14, 15) X(15, 16) X(16, 17) X(17, 18) X(18, 19)
#define DECLARE(i, next) unsigned long n##i = seed * next; double x##i = seed + i;
#define SHIFT(i, next) n##i = n##next, x##i = x##next;
#define MIX(i, next) n##i += n##next >> (i + 1), x##i = (x##i + x##next) / 2;
#define GATHER(i, next) sum = sum * 31 + n##i + (long)x##i;

APART static unsigned long rarely(unsigned long n) { return HIDDEN(n) ^ 0x5555; }

APART static unsigned long in_registers(unsigned long seed, int trips) {
  EACH(DECLARE) DECLARE(19, 20)
  for (int trip = 0; trip < trips; trip++) {
    unsigned long n = n0;
    double x = x0;
    EACH(SHIFT)
    n19 = trip % 7 ? n / (trip + 1) << (trip & 31) | 1 : rarely(n), x19 = x;
    if (trip % 3 == 0) { EACH(MIX) }
  }
  unsigned long sum = 0;
  EACH(GATHER)
  return sum;
}

APART static unsigned long in_memory(unsigned long seed, int trips) {
  volatile unsigned long n[21], sum = 0;
  volatile double x[21];
  for (int i = 0; i < 20; i++) n[i] = seed * (i + 1), x[i] = seed + i;
  for (int trip = 0; trip < trips; trip++) {
    n[20] = trip % 7 ? n[0] / (trip + 1) << (trip & 31) | 1 : rarely(n[0]), x[20] = x[0];
    for (int i = 0; i < 20; i++) n[i] = n[i + 1], x[i] = x[i + 1];
    for (int i = 0; i < 19 && trip % 3 == 0; i++) n[i] += n[i + 1] >> (i + 1), x[i] = (x[i] + x[i + 1]) / 2;
  }
  for (int i = 0; i < 19; i++) sum = sum * 31 + n[i] + (long)x[i];
  return sum;
}

int main(void) {
  for (int trips = 0; trips < 50; trips += 7) CHECK(in_registers(HIDDEN(12345), trips) == in_memory(12345, trips));
  return OK();
}
