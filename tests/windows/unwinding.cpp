/* An exception passes through each shape of Lowtide's frames, and GCC's catcher must find its registers as they were. */
#include <stdio.h>
#include <windows.h>

typedef long long word;
void fail(const void *), crowd(word), dynamic(word), huge(word), aligned(word), tidy(word);
bool knows_its_frame(word), is_callers_frame(void *);
extern int tidied;

#define TEN(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9)
#define MAKE(n) word i##n = seeds[n] + x; double d##n = seeds[n] * 0.5 + x;
#define KEPT(n) && i##n == n + x && d##n == n * 0.5 + x
#define USE(n) seeds[n] = i##n + (word)d##n;
static volatile word seeds[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

#ifdef GCC_HALF
int tidied;
void fail(const void *) { throw 1; }

__attribute__((noinline)) static bool survives(void (*f)(word), word x) {
    TEN(MAKE)
    try {
        f(x + 40);
    } catch (int) {
        return true TEN(KEPT);
    }
    return false;
}

/* `longjmp` unwinds to the frame that `setjmp` was told of. */
bool is_callers_frame(void *address) {
    CONTEXT context;
    DWORD64 image, frame;
    void *data;
    RtlCaptureContext(&context);
    for (int step = 0; step < 2; step++) {
        PRUNTIME_FUNCTION entry = RtlLookupFunctionEntry(context.Rip, &image, 0);
        RtlVirtualUnwind(0, image, context.Rip, entry, &context, &data, &frame, 0);
    }
    return frame == (DWORD64)address;
}

int main() {
    if (!knows_its_frame(0)) puts("another frame");
    void (*all[])(word) = {crowd, dynamic, huge, aligned, tidy};
    for (auto f : all)
        if (!survives(f, seeds[3])) puts("lost");
    puts(tidied == 1 ? "ok" : "not tidied");
}
#else
#define CROWDED(argument) TEN(MAKE) fail(argument); TEN(USE)
void crowd(word x) { CROWDED(0) }
void dynamic(word x) { CROWDED(__builtin_alloca(x * 1000)) }
void huge(word x) { char pages[600000]; CROWDED(pages) }
__attribute__((force_align_arg_pointer)) void aligned(word x) { alignas(128) char line[128]; CROWDED(line) }
bool knows_its_frame(word x) { TEN(MAKE) bool is = is_callers_frame(__builtin_frame_address(0)); return is TEN(KEPT); }

struct Counter { ~Counter() { tidied++; } };
void tidy(word) { Counter counter; fail(0); }
#endif
