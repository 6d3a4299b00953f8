/* a sum into a global variable */
#include "idiom.h"

int total;

long work(int n) {
  total = 0;
  for (int i = 0; i < n; i++) total += bytes[i];
  return total;
}
