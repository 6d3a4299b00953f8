/* a hash whose rounds add the newest term first */
#include "idiom.h"

long work(int n) {
  unsigned older = 1, hash = 2;
  for (int i = 0; i + 2 <= n; i += 2) {
    unsigned next = (hash << 5 | hash >> 27) + older + bytes[i] + bytes[i + 1] * 77;
    older = hash;
    hash = next;
  }
  return hash;
}
