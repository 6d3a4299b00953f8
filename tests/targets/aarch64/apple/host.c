/* Stands in for dyld and libSystem, so that a linked Mach-O program runs with Linux's libraries, and GCC's unwinder.

   Its arguments are the program's memory as a file, and then pairs of a word and an address: a symbol to bind there,
   or one of the words in `main`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define IMAGE ((void *)0x100000000)

void __register_frame(void *);

/* Apple's variadic arguments are all on the stack, so say that the registers are used up. */
#define ON_THE_STACK(name, call) \
    int apple_##name(void *a, void *b, void *c, long d, long e, long f, long g, long h, ...) { \
        va_list rest; \
        va_start(rest, h); \
        rest.__vr_offs = 0; \
        return call; \
    }
ON_THE_STACK(printf, vprintf(a, rest))
ON_THE_STACK(fprintf, vfprintf(a, b, rest))
ON_THE_STACK(dprintf, vdprintf((long)a, b, rest))
ON_THE_STACK(sprintf, vsprintf(a, b, rest))
ON_THE_STACK(snprintf, vsnprintf(a, (size_t)b, c, rest))

int apple_vsnprintf(char *to, size_t size, const char *format, void *arguments) {
    va_list rest = {.__stack = arguments};
    return vsnprintf(to, size, format, rest);
}

/* A thread's copy of the thread-local data, after a word that says whether it has been made. */
__thread char thread_block[1 << 16] __attribute__((aligned(128)));
char thread_template[sizeof thread_block - 128];

/* Gives the address for the descriptor in x0. Like dyld's, it may change only x16 and x17 besides. */
__asm__(".text; .globl apple__tlv_bootstrap; apple__tlv_bootstrap:"
        "mrs x16, tpidr_el0; add x16, x16, :tprel_hi12:thread_block; add x16, x16, :tprel_lo12_nc:thread_block;"
        "ldr x17, [x16], 128; cbnz x17, 2f; str x16, [x16, -128]; stp x1, x2, [sp, -16]!;"
        "adrp x17, thread_template; add x17, x17, :lo12:thread_template; mov x1, 0xFF80;"
        "1: sub x1, x1, 8; ldr x2, [x17, x1]; str x2, [x16, x1]; cbnz x1, 1b; ldp x1, x2, [sp], 16;"
        "2: ldr x0, [x0, 16]; add x0, x0, x16; ret");

int apple__tlv_atexit(void (*destructor)(void *), void *object) {
    extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
    return __cxa_thread_atexit_impl(destructor, object, apple__tlv_atexit);
}

static char *find(const char *symbol) {
    char ours[200];
    snprintf(ours, sizeof ours, "apple%s", symbol);
    return dlsym(RTLD_DEFAULT, ours) ?: dlsym(RTLD_DEFAULT, symbol + 1);
}

int main(int count, char **words) {
    int file = open(words[1], O_RDONLY);
    mmap(IMAGE, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0);
    char *thread_data = 0;
    for (char **word = words + 2;; word += 2) {
        char *address = (char *)strtoul(word[1], 0, 0);
        if (!strcmp(*word, "thread-data")) thread_data = address;
        else if (!strcmp(*word, "thread-end")) memcpy(thread_template, thread_data, address - thread_data);
        else if (!strcmp(*word, "frames")) __register_frame(address);
        else if (!strcmp(*word, "call")) ((void (*)(void))address)();
        else if (!strcmp(*word, "at-exit")) atexit((void (*)(void))address);
        else if (!strcmp(*word, "main")) return ((int (*)(int, char **))address)(1, words);
        else *(long *)address += (long)find(*word);
    }
}
