// Inline assembly for AArch64. Each function tries one kind of operand, and main checks them all.
#include "../../programs/check.h"

typedef int ints __attribute__((vector_size(16)));
typedef char bytes __attribute__((vector_size(8)));

__asm__(".globl from_module; .type from_module, %function\n from_module: add w0, w0, #1 // a comment\n ret");
int from_module(int);
static long cells[4] = {1, 2, 3, 4};

__attribute__((naked)) static long subtract(long x, long y) { __asm__("sub x0, x0, x1; ret"); }

APART static void registers(long x) {
    long early, tied = x, sum;
    __asm__("mov %0, #1; add %0, %0, %2; add %1, %1, %2" : "=&r"(early), "+r"(tied) : "r"(x));
    CHECK(early == 6 && tied == 10);
    __asm__("add %0, %1, #1; add %w0, %w0, %w2; add %0, %0, %3; and %0, %0, %4"
            : "=&r"(sum) : "r"(0L), "rZ"(0), "I"(4096), "L"(0xFFFFL));
    CHECK(sum == 4097);
    register long first __asm__("x0") = x, scratch __asm__("x16") = 7;
    __asm__("mov x19, #1; mov x29, #2; movi d8, #0; add x16, x16, x0" : "+r"(scratch) : "r"(first) : "x19", "x29", "d8");
    CHECK(scratch == 12);
}

APART static long leaf_that_calls(long x) {
    __asm__("bl 1f; b 2f; 1: add %0, %0, #1; ret; 2:" : "+r"(x) : : "x30");
    return x;
}

APART static void memory(long x) {
    long local = x, old;
    int failed;
    __asm__ volatile("1: ldxr %0, %2; add %0, %0, #1; stxr %w1, %0, %2; cbnz %w1, 1b" : "=&r"(old), "=&r"(failed), "+Q"(local));
    CHECK(local == 6);
    __asm__("ldr %0, %1" : "=r"(old) : "m"(cells[2]));
    CHECK(old == 3);
    __asm__("adrp %0, %1; ldr %0, [%0, :lo12:%1]" : "=r"(old) : "S"(&cells[3]));
    CHECK(old == 4);
    __asm__("ldr %0, %a1" : "=r"(old) : "r"(cells));
    CHECK(old == 1);
}

APART static void flags_and_vectors(int x, double real) {
    int is_less, is_equal;
    __asm__("cmp %w2, #6" : "=@cclt"(is_less), "=@cceq"(is_equal) : "r"(x));
    CHECK(is_less == 1 && is_equal == 0);
    ints v = {1, 2, 3, 4};
    bytes small = {3, 7};
    float single = 1;
    __asm__("fsqrt %d0, %d0; fadd %s1, %s1, %s1" : "+w"(real), "+w"(single));
    __asm__("mul %0.4s, %0.4s, %2.s[1]; cnt %1.8b, %1.8b" : "+w"(v), "+w"(small) : "x"(v));
    CHECK(real == 3 && single == 2 && v[3] == 8 && small[1] == 3);
}

__attribute__((target("crc"))) APART static unsigned checksum(unsigned x) {
    __asm__("crc32cb %w0, %w0, wzr" : "+r"(x));
    return x;
}

static int classify(int x) {
    int doubled;
    __asm__ goto("add %w0, %w1, %w1; cmp %w1, #1; b.lt %l[low]; b.eq %l[one]" : "=&r"(doubled) : "r"(x) : "cc" : low, one);
    doubled += 100;
one:
    return doubled;
low:
    return doubled - 100;
}

APART static int far_branch(int x) {
    if (__builtin_expect(x & 1, 1)) __asm__ volatile(".rept 9000; nop; .endr; add %w0, %w0, #1" : "+r"(x));
    return x;
}

int main(void) {
    static volatile int five = 5;
    registers(five);
    memory(five);
    flags_and_vectors(five, 9);
    CHECK(classify(five) == 110 && classify(five - 4) == 2 && classify(-five) == -110);
    CHECK(from_module(five) == 6 && subtract(9, five) == 4 && leaf_that_calls(five) == 6);
    CHECK(checksum(1) == 0xF26B8303 && far_branch(five) == 6 && far_branch(five - 1) == 4);
    return OK();
}
