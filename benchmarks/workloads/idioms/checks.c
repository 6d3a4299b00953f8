/* a walk round a ring that checks each index */
#include <stdlib.h>

#include "idiom.h"

static unsigned at(size_t length, size_t index) {
  if (index >= length) abort();
  return bytes[index];
}

long work(int n) {
  size_t length = n / 2, place = 0;
  long total = 0;
  if (length == 0) return 0;
  for (size_t step = 0; step < length; step++) {
    total += at(length, place);
    place = (place + 1) % length;
  }
  return total;
}
