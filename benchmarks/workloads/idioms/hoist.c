/* a map whose scale is behind a pointer */
#include "idiom.h"

float factor = 1.5f, scaled[COUNT];

APART void scale(float *restrict to, int n, const float *by) {
  for (int i = 0; i < n; i++) to[i] = bytes[i] * *by;
}

long work(int n) {
  scale(scaled, n, &factor);
  return scaled[n / 3];
}
