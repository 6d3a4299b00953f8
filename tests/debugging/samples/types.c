#include <stdbool.h>
#include <stdint.h>

enum colour { RED = -1, GREEN, BLUE = 7 };
typedef struct node {
    int key;
    struct node *next;
} node;
struct flags {
    unsigned low : 3;
    int high : 9;
    union {
        uint32_t word;
        float real;
    };
};
struct big {
    long items[5];
};

int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
static const char *greeting = "hello";
_Thread_local int per_thread = 11;
volatile long sink;

__attribute__((noinline)) void stop(void) { sink = (long)greeting; }

static int twice(int n) { return 2 * n; }

int inspect(char letter, double ratio, struct big whole, node *list, int count) {
    static short calls = 40, never_read = 6;
    enum colour shade = BLUE;
    struct flags bits = {5, -200, {.real = 1.5f}};
    _Alignas(64) int aligned[2] = {8, 9};
    int (*callback)(int) = twice;
    bool yes = count > 0;
    int row[count];
    for (int i = 0; i < count; i++)
        row[i] = i * i;
    int shadowed = 1, never_set;
    calls += 2;
    {
        int shadowed = 2;
        stop();
        sink = shadowed;
    }
    return aligned[0] + shadowed + callback(yes) + bits.low + shade + whole.items[0] + list->key + letter + ratio;
}

int main(void) {
    node last = {2, 0}, first = {1, &last};
    return !inspect('x', 0.25, (struct big){{1, 2, 3, 4, 5}}, &first, 3);
}
