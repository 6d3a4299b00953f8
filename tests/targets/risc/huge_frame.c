/* Frames too large for any immediate field, on a thread with room for them. */
#include <pthread.h>
#include <stdio.h>

#define MEGABYTE (1 << 20)

__attribute__((noinline)) static long sum(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  return a + b + c + d + e + f + g + h + i;
}

__attribute__((noinline)) long huge(long a, long b, long c, long d, long e, long f, long g, long h, long last) {
  volatile char bytes[20 * MEGABYTE + 1];
  volatile double doubles[3 * MEGABYTE];
  volatile long double quads[MEGABYTE];
  bytes[0] = a, bytes[20 * MEGABYTE] = b, doubles[1] = c, doubles[3 * MEGABYTE - 1] = d, quads[MEGABYTE - 1] = e;
  return sum(bytes[0], bytes[20 * MEGABYTE], doubles[1], doubles[3 * MEGABYTE - 1], quads[MEGABYTE - 1], f, g, h, last);
}

static void *run(void *one) { return (void *)huge((long)one, 2, 3, 4, 5, 6, 7, 8, 9); }

int main(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  void *result;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 100 * MEGABYTE);
  pthread_create(&thread, &attributes, run, (void *)1);
  pthread_join(thread, &result);
  printf("%ld\n", (long)result);
}
