// Inline assembly for SPARC V9. Each function tries one kind of operand, and main checks them all.
#include "../../programs/check.h"

__asm__(".globl from_module; .type from_module, #function\n from_module: retl ! a comment\n add %o0, 1, %o0");
int from_module(int);
static long cells[4] = {1, 2, 3, 4};

__attribute__((naked)) static long subtract(long x, long y) { __asm__("retl; sub %o0, %o1, %o0"); }

APART static void registers(long x) {
    long early, tied = x;
    __asm__("mov %3, %0; add %0, %2, %0; add %1, %2, %1" : "=&r"(early), "+r"(tied) : "r"(x), "rI"(-9));
    CHECK(early == -4 && tied == 10);
    register long first __asm__("o0") = x, scratch __asm__("g1") = 7;
    __asm__("clr %%l7; clr %%i7; clr %%l0; add %%g1, %%o0, %%g1" : "+r"(scratch) : "r"(first) : "l7", "i7", "l0", "f2");
    CHECK(scratch == 12 && cells[1] == 2);
}

APART static long leaf(long x) {
    register long first __asm__("o0") = x;
    __asm__("add %%o0, 1, %%o0" : "+r"(first));
    return first;
}

APART static void memory_and_floats(long x, double real) {
    long local = x, value = 9;
    float single = 1;
    __asm__ volatile("casx %1, %2, %0" : "+r"(value), "+m"(local) : "r"(x));
    CHECK(local == 9 && value == 5);
    __asm__("ldx %1, %0" : "=r"(value) : "m"(cells[2]));
    __asm__("fsqrtd %0, %0; fadds %1, %1, %1" : "+e"(real), "+f"(single));
    CHECK(value == 3 && real == 3 && single == 2);
}

static int classify(int x) {
    int doubled;
    __asm__ goto("cmp %1, 1; bl %l[low]; add %1, %1, %0; be %l[one]; nop" : "=&r"(doubled) : "r"(x) : "cc" : low, one);
    doubled += 100;
one:
    return doubled;
low:
    return doubled - 100;
}

int main(void) {
    static volatile int five = 5;
    registers(five);
    memory_and_floats(five, 9);
    CHECK(classify(five) == 110 && classify(five - 4) == 2 && classify(-five) == -110);
    CHECK(from_module(five) == 6 && subtract(9, five) == 4 && leaf(five) == 6);
    return OK();
}
