/* Each program here defines `work`, which is timed. The file is named after the pass that it is for. */
#include <stdio.h>

#define APART __attribute__((noinline))
enum { COUNT = 2048, ROUNDS = 50000 };

unsigned char bytes[COUNT];
volatile int count = COUNT;

APART long work(int n);

int main(void) {
  for (int i = 0; i < COUNT; i++) bytes[i] = i * 37;
  long total = 0;
  for (int round = 0; round < ROUNDS; round++) total += work(count);
  printf("%ld\n", total);
}
