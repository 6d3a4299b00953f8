#include "check.h"
#include <pthread.h>
#include <stdatomic.h>

/* The neighbours catch an operation that is wider than its object. */
#define OPERATIONS(name, Type)                                                           \
  APART static void name(void) {                                                         \
    static Type cells[4] = {-1, 12, -1, -1};                                             \
    Type *x = &cells[1], expected = 0;                                                   \
    CHECK(__atomic_fetch_add(x, 3, __ATOMIC_SEQ_CST) == 12);                             \
    CHECK(__atomic_sub_fetch(x, 20, __ATOMIC_RELAXED) == -5);                            \
    CHECK(__atomic_fetch_max(x, 6, __ATOMIC_ACQ_REL) == -5);                             \
    CHECK(__atomic_fetch_or(x, 9, __ATOMIC_RELEASE) == 6);                               \
    CHECK(__atomic_fetch_and(x, 13, __ATOMIC_ACQUIRE) == 15);                            \
    CHECK(__atomic_fetch_xor(x, 1, __ATOMIC_SEQ_CST) == 13);                             \
    CHECK(__atomic_fetch_nand(x, 4, __ATOMIC_SEQ_CST) == 12);                            \
    CHECK(__atomic_exchange_n(x, -2, __ATOMIC_SEQ_CST) == -5);                           \
    CHECK(!__atomic_compare_exchange_n(x, &expected, 1, 0, 5, 5) && expected == -2);     \
    CHECK(__atomic_compare_exchange_n(x, &expected, 1, 0, 5, 5) && *x == 1);             \
    __atomic_store_n(x, 8, __ATOMIC_SEQ_CST);                                            \
    CHECK(__atomic_load_n(x, __ATOMIC_ACQUIRE) == 8 && cells[0] == -1 && cells[2] == -1); \
  }

OPERATIONS(on_bytes, signed char)
OPERATIONS(on_shorts, short)
OPERATIONS(on_ints, int)
OPERATIONS(on_longs, long)

enum { THREADS = 3, ROUNDS = 10000 };
static atomic_long counted;
static _Atomic double summed;
static atomic_int lock, go;
static long guarded;

static void *work(void *unused) {
  while (!atomic_load_explicit(&go, memory_order_relaxed)) sched_yield();
  for (int i = 0; i < ROUNDS; i++) {
    counted++;
    __c11_atomic_fetch_add(&summed, 0.5, memory_order_relaxed);
    while (atomic_exchange_explicit(&lock, 1, memory_order_acquire)) sched_yield();
    guarded++;
    atomic_store_explicit(&lock, 0, memory_order_release);
  }
  return unused;
}

int main(void) {
  on_bytes(), on_shorts(), on_ints(), on_longs();
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], 0, work, 0);
  atomic_thread_fence(memory_order_seq_cst);
  go = 1;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
  CHECK(counted == THREADS * ROUNDS && guarded == counted && summed * 2 == counted);
  return OK();
}
