/* statistics that nothing reads */
#include "idiom.h"

static unsigned checksum;

APART static void record(int byte) { checksum = checksum * 31 % 65521 + byte; }

long work(int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) record(bytes[i]), sum += bytes[i];
  return sum;
}
