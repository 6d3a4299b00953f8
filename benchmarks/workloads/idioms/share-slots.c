/* deep recursion through cases that each have a buffer */
#include "idiom.h"

APART static long through(char *buffer, int n) { return buffer[n & 7] = bytes[n]; }

#define CASE(number) case number: { char buffer[1000]; sum = through(buffer, n); break; }

APART static long descend(int n) {
  long sum = 0;
  switch (n & 3) { CASE(0) CASE(1) CASE(2) CASE(3) }
  return n ? descend(n - 1) / 2 + sum : 0;
}

long work(int n) { return descend(n / 4); }
