/* a release of items that own nothing */
#include "idiom.h"

static void release(unsigned char *item) { (void)item; }

long work(int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum += bytes[i];
  for (int i = 0; i < n; i++) release(&bytes[i]);
  return sum;
}
