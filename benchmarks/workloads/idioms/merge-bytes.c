/* a hash of big-endian words that are read a byte at a time */
#include "idiom.h"

long work(int n) {
  unsigned hash = 0;
  for (int i = 0; i + 4 <= n; i += 4) {
    const unsigned char *p = bytes + i;
    hash = (hash >> 1) ^ ((unsigned)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]);
  }
  return hash;
}
