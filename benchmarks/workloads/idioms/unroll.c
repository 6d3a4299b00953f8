/* a filter with five fixed weights */
#include "idiom.h"

static const int weights[] = {1, 4, 6, 4, 1};

long work(int n) {
  long total = 0;
  for (int i = 0; i < n / 4; i++)
    for (int k = 0; k < 5; k++) total += weights[k] * bytes[i + k];
  return total;
}
