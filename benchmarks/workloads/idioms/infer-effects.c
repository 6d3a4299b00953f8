/* equal calls of a function that writes nothing */
#include "idiom.h"

APART static long weight(int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum = sum / 2 + bytes[i];
  return sum;
}

long work(int n) { return weight(n) > 0 ? weight(n) : 0; }
