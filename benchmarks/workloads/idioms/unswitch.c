/* a recurrence in one of two modes */
#include "idiom.h"

long work(int n) {
  unsigned state = 1;
  int mixes = bytes[0] == 255 && n == 1;
  for (int i = 0; i < n; i++) state = mixes ? state * 33 ^ bytes[i] : state + bytes[i] + (state >> 31);
  return state;
}
