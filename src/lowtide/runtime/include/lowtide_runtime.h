/* The runtime's interface for C. docs/runtime.md describes it. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lowtide_runtime lowtide_runtime;

/* How a run ends. Later versions may add more. */
enum {
    LOWTIDE_DONE, LOWTIDE_OUT_OF_HEAP, LOWTIDE_OUT_OF_STACK, LOWTIDE_NEEDS_ITSELF, LOWTIDE_INTERRUPTED,
    LOWTIDE_UNCAUGHT, LOWTIDE_BUSY, LOWTIDE_WRONG_TYPE
};

/* The flags of lowtide_create. */
enum { LOWTIDE_STRESS = 1, LOWTIDE_ARRAY_BARRIERS = 4 };

/* Later versions may add fields at the end. */
typedef struct lowtide_stats {
    uint64_t bytes_allocated, bytes_copied, minor_collections, major_collections, most_live_bytes;
    uint64_t total_pause, longest_pause; /* in nanoseconds */
} lowtide_stats;

/* Sizes are in bytes, and a limit of 0 is the default. Null if the system has no room. */
lowtide_runtime *lowtide_create(uint64_t max_heap, uint64_t max_stack, uint64_t flags);
void lowtide_destroy(lowtide_runtime *rt);

/* Running code. lowtide_apply and lowtide_call give a status. "pn>d" takes a pointer and a word to a double. */
uint64_t lowtide_apply(lowtide_runtime *rt, void *closure, const char *signature, uint64_t *words);
uint64_t lowtide_call(lowtide_runtime *rt, void *procedure, uint64_t argument);
void *lowtide_exception(lowtide_runtime *rt);
void lowtide_interrupt(lowtide_runtime *rt);

/* Roots. A pointer that is not held is good until the next call that runs code, allocates or collects. */
uint64_t lowtide_hold(lowtide_runtime *rt, void *pointer);
void *lowtide_held(lowtide_runtime *rt, uint64_t handle);
void lowtide_release(lowtide_runtime *rt, uint64_t handle);

/* The heap. The first two give null if it is full. */
void *lowtide_allocate(lowtide_runtime *rt, uint64_t size);
void *lowtide_new_bytes(lowtide_runtime *rt, uint64_t length);
void lowtide_write(lowtide_runtime *rt, void *field, void *pointer);
uint64_t lowtide_collect(lowtide_runtime *rt);
const lowtide_stats *lowtide_statistics(lowtide_runtime *rt);

#ifdef __cplusplus
}
#endif
