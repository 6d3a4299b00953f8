/* a pair that is boxed, used once and freed */
#include <stdlib.h>

#include "idiom.h"

struct pair { int low, high; };

static struct pair *halves(int byte) {
  struct pair *pair = malloc(sizeof *pair);
  if (!pair) abort();
  pair->low = byte & 15, pair->high = byte >> 4;
  return pair;
}

long work(int n) {
  long total = 0;
  for (int i = 0; i < n; i++) {
    struct pair *pair = halves(bytes[i]);
    total += pair->low * pair->high;
    free(pair);
  }
  return total;
}
