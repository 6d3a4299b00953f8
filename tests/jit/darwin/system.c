/* A mock of libSystem for Linux on x86-64: the functions that the JIT calls, with Apple's numbers and structures.
   It refuses what a Mac would, as far as that is documented. `mock.py` puts it in the C library's place.

   It is loaded locally, so its own calls still reach glibc. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 16384

/* Symbols. Each mock has the prefix `apple_`, and what only glibc has is hidden. */

void *apple_dlsym(void *library, const char *name) {
    static const char hidden[] = " __assert_fail __errno_location exp10 get_phys_pages getauxval mremap pthread_getattr_np"
        " sem_init stderr stdin stdout strfromd timer_create timer_settime ";
    char word[300];
    Dl_info here;
    dladdr(apple_dlsym, &here);
    snprintf(word, sizeof word, "apple_%s", name);
    void *own = dlsym(dlopen(here.dli_fname, RTLD_NOW), word);
    snprintf(word, sizeof word, " %s ", name);
    return own ? own : strstr(hidden, word) ? 0 : dlsym(library, name);
}

FILE *apple___stdinp, *apple___stdoutp;
__attribute__((constructor)) static void find_streams(void) { apple___stdinp = stdin, apple___stdoutp = stdout; }
int *apple___error(void) { return &errno; }
void *apple__dyld_get_image_header(void) { return 0; }
void apple_sys_icache_invalidate(void) {}

void apple___assert_rtn(const char *function, const char *file, int line, const char *condition) {
    __assert_fail(condition, file, line, function);
}

/* GCC's unwinder reads on from a frame description to the end of its section, which does no harm. */
void __register_frame(void *), __deregister_frame(void *);
void apple___register_frame(uint32_t *entry) { assert(entry[1]), __register_frame(entry); }
void apple___deregister_frame(uint32_t *entry) { __deregister_frame(entry); }

int apple_clock_gettime(int clock, struct timespec *time) { return assert(clock == 8), clock_gettime(CLOCK_MONOTONIC, time); }

int apple_sysctlbyname(const char *name, uint64_t *value, size_t *size) {
    assert(!strcmp(name, "hw.memsize") && *size == 8);
    return *value = 8ul << 30, 0;
}

/* Memory, in pages of 16 KB that are never both writable and executable. */

void *apple_mmap(char *start, size_t size, int access, int flags) {
    assert((flags & ~0x10) == 0x1002 && (access & 6) != 6 && (uintptr_t)start % PAGE == 0);
    size = (size + PAGE - 1) & -PAGE;
    if (flags & 0x10) return mmap(start, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    char *room = mmap(0, size + PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room == MAP_FAILED ? room : room + -(uintptr_t)room % PAGE;
}

int apple_mprotect(void *start, size_t size, int access) {
    assert((access & 6) != 6 && (uintptr_t)start % PAGE == 0);
    return mprotect(start, (size + PAGE - 1) & -PAGE, access);
}

int apple_madvise(void *start, size_t size, int advice) { return assert(advice == 5), madvise(start, size, MADV_DONTNEED); }

/* Threads. */

int apple_pthread_main_np(void) { return gettid() == getpid(); }

static void find_stack(pthread_t thread, uintptr_t *start, uintptr_t *end) {
    pthread_attr_t attributes;
    size_t size;
    pthread_getattr_np(thread, &attributes);
    pthread_attr_getstack(&attributes, (void **)start, &size);
    pthread_attr_destroy(&attributes);
    *end = *start + size, *start = (*start + 2 * PAGE) & -PAGE;
    getcwd((char *)*start, PAGE); /* a Mac maps the whole of the main thread's stack, and this makes Linux do so */
}

uintptr_t apple_pthread_get_stackaddr_np(pthread_t thread) { uintptr_t start, end; return find_stack(thread, &start, &end), end; }
size_t apple_pthread_get_stacksize_np(pthread_t thread) { uintptr_t start, end; return find_stack(thread, &start, &end), end - start; }

void apple_os_unfair_lock_lock(int *lock) { while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) sched_yield(); }
void apple_os_unfair_lock_unlock(int *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

static sem_t semaphores[1000];
static unsigned semaphore_count;
unsigned apple_mach_task_self(void) { return 259; }
int apple_semaphore_wait(unsigned port) { return sem_wait(&semaphores[port]); }
int apple_semaphore_signal(unsigned port) { return sem_post(&semaphores[port]); }

int apple_semaphore_create(unsigned task, unsigned *port, int policy, int value) {
    assert(task == 259 && policy == 0);
    return sem_init(&semaphores[*port = ++semaphore_count], 0, value);
}

/* A kqueue of timers, which counts in naps. */

struct event { uint64_t identity; int16_t filter; uint16_t flags; uint32_t options; int64_t data; void *user; };
static volatile struct { uint64_t identity; int64_t period, left; } timers[64];
int apple_kqueue(void) { return 1000; }

int apple_kevent(int queue, struct event *change, int changes, struct event *event) {
    assert(queue == 1000 && (!changes || (change->filter == -7 && change->flags == (change->data ? 1 : 2))));
    for (int n = 0; changes; n++) {
        __sync_bool_compare_and_swap(&timers[n].identity, 0, change->identity);
        if (timers[n].identity == change->identity) return timers[n].period = timers[n].left = change->data, 0;
    }
    for (;; usleep(10000))
        for (int n = 0; n < 64; n++)
            if (timers[n].period && (timers[n].left -= 10) <= 0)
                return timers[n].left = timers[n].period, event->identity = timers[n].identity, 1;
}

/* Signals. The numbers that differ are SIGEMT's 7 and SIGBUS's 10, which an access to a protected page also raises. */

struct action { void (*handler)(int, void *, void *); uint32_t mask; int flags; };
struct stack { void *start; size_t size; int flags; };
struct information { int number, error, code, sender, user, status; void *place; };
struct registers { uint64_t fault[2], x[29], fp, lr, sp, pc; };
struct context { int on_stack, mask; struct stack stack; void *link; size_t size; struct registers *registers; };

static struct action actions[32];
static int for_linux(int signal) { return signal == 7 ? SIGRTMIN : signal == 10 ? SIGBUS : signal; }
int apple_pthread_kill(pthread_t thread, int signal) { return pthread_kill(thread, for_linux(signal)); }
int apple_raise(int signal) { return raise(for_linux(signal)); }
int apple_sigaddset(uint32_t *mask, int signal) { return *mask |= 1u << (signal - 1), 0; }

int apple_pthread_sigmask(int how, uint32_t *mask) {
    sigset_t all;
    return assert(how == 1 && *mask == -1u), sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, 0);
}

static void deliver(int signal, siginfo_t *information, void *context) {
    greg_t *real = ((ucontext_t *)context)->uc_mcontext.gregs;
    int is_bus = signal == SIGBUS || (signal == SIGSEGV && information->si_code == SEGV_ACCERR);
    signal = is_bus ? 10 : signal == SIGRTMIN ? 7 : signal;
    struct registers registers = {.x = {real[REG_RDI]}, .sp = real[REG_RSP], .pc = real[REG_RIP]};
    if (registers.sp - (uintptr_t)information->si_addr + 4096 > 8192 && information->si_code > 0 && !is_bus)
        registers.lr = *(uint64_t *)registers.sp;
    struct information told = {signal, .place = information->si_addr};
    actions[signal].handler(signal, &told, &(struct context){.registers = &registers});
    real[REG_RDI] = registers.x[0], real[REG_RSP] = registers.sp, real[REG_RIP] = registers.pc;
}

int apple_sigaction(int signal, const struct action *new, struct action *old) {
    struct sigaction real;
    sigaction(for_linux(signal), 0, &real);
    struct action present = real.sa_sigaction == deliver ? actions[signal] : (struct action){(void *)real.sa_handler};
    if (new) {
        real = (struct sigaction){.sa_handler = (void *)new->handler, .sa_flags = new->flags & 1 ? SA_ONSTACK : 0};
        if (new->flags & 0x40) actions[signal] = *new, real.sa_sigaction = deliver, real.sa_flags |= SA_SIGINFO;
        if (new->mask & 1 << 6) sigaddset(&real.sa_mask, SIGRTMIN);
        sigaction(for_linux(signal), &real, 0);
    }
    if (old) *old = present;
    return 0;
}

int apple_sigaltstack(const struct stack *new, struct stack *old) {
    stack_t real;
    if (old) sigaltstack(0, &real), *old = (struct stack){real.ss_sp, real.ss_size, real.ss_flags & SS_DISABLE ? 4 : 0};
    return new ? sigaltstack(&(stack_t){new->start, new->flags & 4 ? SS_DISABLE : 0, new->size}, 0) : 0;
}
