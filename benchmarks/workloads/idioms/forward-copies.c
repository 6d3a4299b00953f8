/* a struct that is filled in and then copied */
#include "idiom.h"

struct event { int kind, first, second, time; } latest, history[64];

long work(int n) {
  for (int i = 0; i < n; i++) {
    latest.kind = bytes[i] & 3, latest.first = bytes[i] * n, latest.second = i >> 3, latest.time = i;
    history[bytes[i] & 63] = latest;
  }
  return history[5].first;
}
