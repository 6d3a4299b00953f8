// Inline assembly for x86-64. Each function tries one kind of operand, and main checks them all.
#include "../../programs/check.h"

typedef int ints __attribute__((vector_size(16)));

__asm__(".macro triple r\n lea (\\r,\\r,2), \\r\n .endm\n"
        ".globl from_module; .type from_module, @function\n"
        "from_module: lea 1(%rdi), %eax; ret // LLVM's kind of comment\n"
        ".data\n in_data: .long 77");
int from_module(int);
static long cells[20] = {1, 2, 3, 4};

__attribute__((naked)) static long subtract(long x, long y) { __asm__("mov %rdi, %rax; sub %rsi, %rax; ret"); }

APART static void registers(long x) {
    long early, tied = x, sum;
    __asm__("mov $1, %0; add %2, %0; add %2, %1; triple %1" : "=&r"(early), "+r"(tied) : "r"(x) : "cc");
    CHECK(early == x + 1 && tied == 6 * x);
    __asm__("add %[y], %[sum]" : [sum] "=r"(sum) : "%0"(x), [y] "g"(1L << 40));
    CHECK(sum == x + (1L << 40));
    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(x), "rm"(1UL << 63));
    CHECK(low == 1UL << 63 && high == x / 2);
    __asm__("xchg %b0, %h0; movzwl %w0, %k0" : "=Q"(sum) : "0"(0x11223344L));
    CHECK(sum == 0x4433);
    register long tenth __asm__("r10") = x;
    __asm__("mov $9, %%ebx; mov $9, %%r12d; xor %%eax, %%eax; lea (%%r10,%2), %0; add %1, %0"
            : "=&r"(sum) : "r"(tenth), "r"(x) : "rax", "rbx", "r12", "xmm15", "st", "mm0");
    CHECK(sum == 3 * x);
    _Bool truth;
    __asm__("cmp $5, %1; sete %0" : "=qm"(truth) : "r"(x));
    CHECK(truth);
}

APART static void every_register(long x) {
    long a = x, b = x + 1, c = x + 2, d = x + 3, e = x + 4, f = x + 5, g = x + 6, h = x + 7, i = x + 8, j = x + 9, k = 3;
    __asm__("add %1, %0; add %3, %2; add %5, %4; add %7, %6; add %9, %8; add %11, %10; add %12, %10; add %b13, %b0"
            : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h), "+r"(i), "+r"(j), "+&r"(k)
            : "r"(100L), "r"(x * x), "Q"(1));
    CHECK(a == 12 && c == 15 && e == 19 && g == 23 && i == 27 && k == 128 && b + d + f + h + j == 50);
    __asm__("addq %4, %0; addq %5, %1; addq %6, %2; addq %7, %3" : "+r"(a), "+r"(c), "+r"(e), "+r"(g)
            : "g"(b), "g"(d), "g"(f), "g"(h) : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10");
    CHECK(a == 18 && c == 23 && e == 29 && g == 35);
}

APART static void memory(long *p, long x) {
    long local[2] = {x, 2 * x}, sum;
    __asm__("mov %2, %1; add %H2, %1; add %1, %0" : "+m"(p[3]), "=&r"(sum) : "m"(local));
    CHECK(sum == 15 && cells[3] == 19);
    __asm__("incq %0" : "+m"(cells[1]));
    CHECK(p[1] == 3);
    __asm__("lea %a1, %0" : "=r"(p) : "p"(p + 2));
    CHECK(p == cells + 2);
    __asm__("movq %1, %0" : "=r,m"(sum) : "m,r"(*p));
    CHECK(sum == 3);
    struct { short low, high; } pair;
    __asm__("mov $0x20001, %0" : "=r"(pair));
    CHECK(pair.low == 1 && pair.high == 2);
    __asm__("mov in_data(%%rip), %k0" : "=r"(sum));
    CHECK(sum == 77);
}

static inline __attribute__((always_inline)) int rotated(int x) {
    __asm__("roll %1, %0" : "+r"(x) : "Ic"((char)4));
    return x;
}

APART static void constants(int x) {
    long *address, value;
    __asm__("lea %c1(%%rip), %0" : "=r"(address) : "i"(&cells[2]));
    CHECK(address == cells + 2);
    __asm__("mov %1, %0; add $%n2, %0; jmp over%=; ud2; over%=:" : "=r"(value) : "n"(-7), "N"(200));
    CHECK(value == -207 && rotated(x) == 80);
}

APART static void flags(int x) {
    int is_less;
    _Bool is_zero;
    for (int y = 4; y < 7; y++) {
        __asm__("cmp %3, %2" : "=@ccl"(is_less), "=@ccz"(is_zero) : "r"(x), "r"(y));
        CHECK(is_less == (y == 6) && is_zero == (y == 5));
    }
    int before = x < 9 ? 3 : x;
    __asm__ volatile("test %0, %0" : : "r"(0));
    CHECK((x < 9 ? before : 0) == 3);
}

APART static void vectors(double x) {
    ints v = {1, 2, 3, 4};
    int bits;
    __asm__("sqrtsd %1, %0" : "=x"(x) : "xm"(x));
    __asm__("paddd %1, %0" : "+x"(v) : "x"(v));
    __asm__("movaps %1, %0" : "=x"(bits) : "x"(1.0f));
    CHECK(x == 3 && v[3] == 8 && bits == 0x3F800000);
    register ints last __asm__("xmm15") = v;
    __asm__("paddd %%xmm15, %%xmm15" : "+x"(last));
    CHECK(last[1] == 8);
    long packed = 0x0001000200030004;
    __asm__("paddw %1, %0" : "+y"(packed) : "y"(packed));
    __asm__ volatile("emms");
    CHECK(packed == 0x0002000400060008);
}

APART static void x87(long double x) {
    for (int round = 0; round < 9; round++) {  // a value left on the stack each time would overflow it
        long double root, sine, cosine, product, logarithm;
        double wide;
        int whole;
        __asm__("fsqrt" : "=t"(root) : "0"(x));
        __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(0.0L));
        __asm__("fmul %2, %0" : "=t"(product) : "0"(x), "f"(2.0));
        __asm__("fyl2x" : "=t"(logarithm) : "0"(x), "u"(3.0L) : "st(1)");
        __asm__("fistpl %0" : "=m"(whole) : "t"(x) : "st");
        __asm__("fld %1" : "=&t"(wide) : "f"(x));
        CHECK(root == 4 && sine == 0 && cosine == 1 && product == 32 && logarithm == 12 && whole == 16 && wide == 16);
    }
}

register char *stack_pointer __asm__("rsp");

APART static long stack_and_frame(int count) {
    volatile char room[count];
    register char *top __asm__("rsp");
    long result;
    room[0] = 7;
    __asm__ volatile("" : "=r"(top));
    CHECK(top == stack_pointer && top <= room && room < top + 4096);
    __asm__ volatile("mov $3, %%ebp; movsbq %1, %0; add %%rbp, %0" : "=r"(result) : "m"(room[0]) : "rbp");
    return result + room[0];
}

APART __attribute__((ms_abi)) static void keeps_scratch(void) { __asm__ volatile("pxor %%xmm15, %%xmm15" : : : "xmm15"); }

APART __attribute__((force_align_arg_pointer)) static void keeps_base(void) { __asm__ volatile("mov $0, %%r15" : : : "r15"); }

APART static long across_conventions(long x) {
    __asm__("movq %0, %%xmm15; mov %0, %%r15; sub $32, %%rsp; call %P1; call %P2; add $32, %%rsp; movq %%xmm15, %0; add %%r15, %0"
            : "+b"(x) : "i"(keeps_scratch), "i"(keeps_base) : "rax", "rcx", "rdx", "r15", "xmm15", "memory");
    return x + rand() / (RAND_MAX + 1L);  // with a call, its stack is aligned
}

static inline __attribute__((always_inline)) int shifted(int x, int count) {
    if (__builtin_constant_p(count)) __asm__("shl %1, %0" : "+r"(x) : "I"(count));
    else __asm__("shl %b1, %0" : "+r"(x) : "c"(count));
    return x;
}

static int classify(int x) {
    int doubled;
    __asm__ goto("lea (%q1,%q1), %0; cmp $1, %1; jl %l[low]; je %l[one]" : "=&r"(doubled) : "r"(x) : "cc" : low, one);
    doubled += 100;
one:
    return doubled;
low:
    return doubled - 100;
}

APART static int count_down(int n) {
    int trips = 0;
again:
    trips++;
    __asm__ goto("decl %0; jnz %l[again]" : "+m"(n) : : : again);
    __asm__ goto("jmp %l0" : : : : out);
    return -1;
out:
    return trips;
}

APART static int defines_a_name(int x) {
#pragma nounroll
    for (int i = 0; i < 3; i++) __asm__ volatile("only_once: inc %0" : "+r"(x));
    return x;
}

int main(void) {
    static volatile int five = 5;
    registers(five);
    every_register(five);
    memory(cells, five);
    constants(five);
    flags(five);
    vectors(9);
    x87(16);
    CHECK(stack_and_frame(five) == 17 && across_conventions(five) == 10 && shifted(five, 2) + shifted(1, five) == 52);
    CHECK(classify(five) == 110 && classify(five - 4) == 2 && classify(-five) == -110 && count_down(five) == 5);
    CHECK(from_module(five) == 6 && subtract(9, five) == 4 && defines_a_name(five) == 8);
    return OK();
}
