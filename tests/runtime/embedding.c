/* A C program that keeps STG values, calls STG functions, and goes on after each way that they can fail. */
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "../programs/check.h"
#include "lowtide_runtime.h"

#define STG(name) ({ extern char Main_##name##_closure[]; Main_##name##_closure; })

static lowtide_runtime *rt;
static int evaluations;

void note_evaluation(void) { evaluations++; }

static uint64_t call(lowtide_runtime *in, void *closure, const char *signature, uint64_t first, uint64_t second) {
    uint64_t words[] = {first, second};
    CHECK(lowtide_apply(in, closure, signature, words) == LOWTIDE_DONE);
    return words[0];
}

static uint64_t status_of(void *closure, const char *signature, uint64_t first) {
    return lowtide_apply(rt, closure, signature, &first);
}

static uint64_t *fields(uint64_t pointer) { return (uint64_t *)(pointer & ~7ul) + 1; }

static uint64_t sum_of_squares(lowtide_runtime *in, uint64_t count) {
    return call(in, STG(total), "p>n", call(in, STG(squares), "n>p", count, 0), 0);
}

uint64_t reenter(void) {
    uint64_t words[] = {3};
    uint64_t status = lowtide_apply(rt, STG(squares), "n>p", words);
    return status == LOWTIDE_DONE ? sum_of_squares(rt, 10) + lowtide_collect(rt) : status;
}

static void values(void) {
    uint64_t list = lowtide_hold(rt, (void *)call(rt, STG(squares), "n>p", 10, 0));
    uint64_t other = lowtide_hold(rt, STG(total));
    lowtide_release(rt, other);
    lowtide_release(rt, 0);
    CHECK(lowtide_held(rt, 0) == 0);
    CHECK(lowtide_collect(rt) == LOWTIDE_DONE && lowtide_hold(rt, STG(total)) == other);
    CHECK(call(rt, STG(total), "p>n", (uint64_t)lowtide_held(rt, list), 0) == 285);

    union { double number; uint64_t bits; } x = {1.5};
    union { float number; uint32_t bits; } y = {4};
    uint64_t words[] = {x.bits, y.bits, 7, 0};
    CHECK(lowtide_apply(rt, STG(scale), "dfnv>d", words) == LOWTIDE_DONE);
    x.bits = words[0];
    y.bits = call(rt, STG(halve), "f>f", y.bits, 0);
    CHECK(x.number == 13 && y.number == 2);

    char *bytes = lowtide_new_bytes(rt, 5);
    memcpy(bytes + 16, "hello", 5);
    CHECK(call(rt, STG(byte), "pn>n", (uint64_t)bytes, 1) == 'e' && !lowtide_new_bytes(rt, -1));

    CHECK(call(rt, STG(unsafely), "v>n", 0, 0) == LOWTIDE_BUSY);
    CHECK(call(rt, STG(safely), "p>n", (uint64_t)lowtide_held(rt, list), 0) == 285 + 285);
}

/* Larger than the nursery, unless under stress: copies of a list's first cell, each in front of the last. */
static void long_list(uint64_t count) {
    uint64_t list = lowtide_hold(rt, (void *)call(rt, STG(squares), "n>p", 3, 0));
    uint64_t *cell = lowtide_allocate(rt, 24 * count), first = (uint64_t)lowtide_held(rt, list), rest = first;
    for (uint64_t i = 0; i < count; i++, cell += 3) {
        memcpy(cell, fields(first) - 1, 16);
        cell[2] = rest;
        rest = (uint64_t)cell + (first & 7);
    }
    CHECK(call(rt, STG(total), "p>n", rest, 0) == 5);
    lowtide_release(rt, list);
}

static void failures(int is_stressed) {
    for (int round = 0; round < 2; round++) {
        CHECK(status_of(STG(throw), "n>p", 9) == LOWTIDE_UNCAUGHT && lowtide_collect(rt) == LOWTIDE_DONE);
        CHECK(*fields((uint64_t)lowtide_exception(rt)) == 9);
        CHECK(status_of(STG(knot), "v>p", 0) == LOWTIDE_NEEDS_ITSELF);
        CHECK(status_of(STG(endless), "n>n", 0) == LOWTIDE_OUT_OF_STACK);
        CHECK(is_stressed || status_of(STG(hoard), "v>p", 0) == LOWTIDE_OUT_OF_HEAP);
        CHECK(!lowtide_allocate(rt, 1ul << 40) && sum_of_squares(rt, 10) == 285);
    }
}

static void constants(void) {
    evaluations = 0;
    uint64_t held = lowtide_hold(rt, STG(constant));
    CHECK(*fields(call(rt, STG(constant), ">p", 0, 0)) == 10 && lowtide_collect(rt) == LOWTIDE_DONE);
    CHECK(*fields(call(rt, STG(constant), ">p", 0, 0)) == 10 && evaluations == 1);
    lowtide_release(rt, held);
    CHECK(lowtide_collect(rt) == LOWTIDE_DONE && *fields(call(rt, STG(constant), ">p", 0, 0)) == 10);
    CHECK(evaluations == 2);
}

static void *work_alone(void *result) {
    lowtide_runtime *own = lowtide_create(0, 0, 0);
    *(uint64_t *)result = sum_of_squares(own, 200000);
    CHECK(lowtide_statistics(own)->minor_collections > 10 && lowtide_statistics(own)->bytes_allocated > 10 << 20);
    lowtide_destroy(own);
    return 0;
}

int main(void) {
    for (int flags = 0; flags <= LOWTIDE_STRESS; flags++) {
        rt = lowtide_create(8 << 20, 256 << 10, flags);
        values();
        long_list(flags ? 100 : 100000);
        failures(flags);
        constants();
        lowtide_destroy(rt);
    }
    pthread_t threads[2];
    uint64_t results[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work_alone, &results[i]);
    for (int i = 0; i < 2; i++) CHECK(!pthread_join(threads[i], 0) && results[i] == 2666646666700000);
    return 0;
}
