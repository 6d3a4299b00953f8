/* a flag in a loop that proves never to change */
#include "idiom.h"

static inline long sum(int n, int may_escape) {
  long total = 0;
  int escaped = 0;
  for (int i = 0; i < n; i++) {
    if (escaped) total -= bytes[i], escaped = bytes[i] == '\\';
    else total += bytes[i], escaped = may_escape && bytes[i] == '\\';
  }
  return total;
}

long work(int n) { return sum(n, 0) + sum(n / 16, 1); }
