#include "check.h"
#include <stdint.h>

APART static long sum(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return a + b + c + d + e + f + g + h + i + j;
}

APART static int is_aligned(void *address, int alignment) { return HIDDEN((uintptr_t)address) % alignment == 0; }

APART static void over_aligned(int size) {
  _Alignas(256) char fixed[10] = "fixed";
  char *dynamic = __builtin_alloca_with_align(size, 8 * 128);
  CHECK(is_aligned(fixed, 256) && is_aligned(dynamic, 128));
  memset(dynamic, 1, size);
  CHECK(!strcmp(fixed, "fixed"));
}

/* Offsets too large for any immediate field, with arguments on the stack beyond them. */
APART static long large(long a, long b, long c, long d, long e, long f, long g, long h, long i, long last) {
  volatile char low[70000], high[300000];
  low[0] = a, low[69999] = i, high[0] = h, high[299999] = last;
  return sum(low[0], low[69999], high[0], high[299999], b, c, d, e, f, g);
}

/* The arguments of a call must not land on a block that was allocated since the frame was made. */
APART static long dynamic_beside_arguments(int count) {
  long *block = __builtin_alloca(count * sizeof(long)), total = 0;
  for (int i = 0; i < count; i++) block[i] = i;
  total += sum(HIDDEN(1), 2, 3, 4, 5, 6, 7, 8, 9, 10);
  for (int i = 0; i < count; i++) total += block[i];
  return total;
}

APART static long arrays_are_given_back(int size) {
  long total = 0;
  for (int i = 0; i < 1000; i++) {
    volatile char array[size];
    array[size - 1] = array[0] = 1;
    total += array[size - 1];
  }
  return total;
}

APART static void *caller(void) { return __builtin_return_address(0); }

int main(void) {
  over_aligned(HIDDEN(33));
  CHECK(large(HIDDEN(1), 2, 3, 4, 5, 6, 7, 8, 9, 10) == 55);
  CHECK(dynamic_beside_arguments(HIDDEN(9)) == 55 + 36);
  CHECK(arrays_are_given_back(HIDDEN(100000)) == 1000);
  CHECK((uintptr_t)caller() - (uintptr_t)main < 10000);
  return OK();
}
