/* a checksum for an assertion that is switched off */
#include "idiom.h"

#define CHECK(condition) ((void)(condition))

APART long checksum(int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum = sum * 31 + bytes[i];
  return sum;
}

long work(int n) {
  CHECK(checksum(n) != 0);
  long sum = 0;
  for (int i = 0; i < n; i++) sum = sum / 2 + bytes[i];
  return sum;
}
