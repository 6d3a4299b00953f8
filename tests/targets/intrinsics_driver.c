/* Runs two tables of functions on the same inputs, and prints the index of each pair that differs. */
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef void function(void *in, void *out);
extern function *const ours[], *const theirs[];

enum { ROUNDS = 60, INPUTS = 512, OUTPUTS = 1024 };
static _Alignas(64) unsigned char inputs[ROUNDS][INPUTS], start[OUTPUTS], left[OUTPUTS], right[OUTPUTS];

static unsigned pick(unsigned count) {
    static unsigned long state;
    return ((state = state * 6364136223846793005 + 1) >> 33) % count;
}

/* Random bytes, small ones, those at the limits, small counts, and floats of both sizes. */
static void fill(unsigned char *bytes, int kind) {
    static const double reals[] = {0, -0.0, 1, 0.5, 1.5, -2.5, 0.1, 77.7, 8388607.5, -2147483648.5, 3e9, 1e19, INFINITY, NAN};
    static const unsigned char limits[] = {0, 0x7F, 0x80, 0xFF};
    for (int i = 0; i < INPUTS; i++)
        bytes[i] = kind == 0 ? pick(256) : kind == 1 ? pick(70) : kind == 2 ? limits[pick(4)] : i % 8 ? 0 : pick(40);
    for (int i = 0; kind == 4 && i < INPUTS; i += 4) memcpy(bytes + i, &(float){reals[pick(14)]}, 4);
    for (int i = 0; kind == 5 && i < INPUTS; i += 8) memcpy(bytes + i, &reals[pick(14)], 8);
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) fill(inputs[round], round % 6);
    for (int i = 0; i < OUTPUTS; i++) start[i] = pick(256);
    for (int n = 0; ours[n]; n++)
        for (int round = 0; round < ROUNDS; round++) {
            ours[n](inputs[round], memcpy(left, start, OUTPUTS));
            theirs[n](inputs[round], memcpy(right, start, OUTPUTS));
            if (memcmp(left, right, OUTPUTS)) {
                printf("%d\n", n);
                break;
            }
        }
}
