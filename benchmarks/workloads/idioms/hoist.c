/* a map with a division that does not change */
#include "idiom.h"

int shifted[COUNT];

long work(int n) {
  for (int i = 0; i < n; i++) shifted[i] = bytes[i] + 1000000 / n;
  return shifted[n / 3];
}
