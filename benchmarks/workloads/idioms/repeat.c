/* a translation of bytes through a table */
#include "idiom.h"

unsigned char table[256] = {1, 2, 3}, translated[COUNT];

long work(int n) {
  for (int i = 0; i < n; i++) translated[i] = table[bytes[i]];
  return translated[0];
}
