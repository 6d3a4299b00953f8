/* an insertion sort that checks each index */
#include <stdlib.h>

#include "idiom.h"

static unsigned char *at(unsigned char *items, size_t length, size_t index) {
  if (index >= length) abort();
  return items + index;
}

long work(int n) {
  static unsigned char items[COUNT];
  size_t length = n < 0 ? 0 : n / 32;
  for (size_t i = 0; i < length; i++) {
    size_t j = i;
    for (; j > 0 && *at(items, length, j - 1) > bytes[i]; j--) *at(items, length, j) = *at(items, length, j - 1);
    *at(items, length, j) = bytes[i];
  }
  return items[length / 2];
}
