/* Runs `overflow` on a small stack with a guard page below it, and writable memory below that. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BELOW = 1 << 20, GUARD = 1 << 13, STACK = 1 << 18 };

void overflow(long size);

static void caught(int signal) { _exit(write(1, "stopped at the guard\n", 21) < 0); }

static void *run(void *unused) {
  static char room[1 << 17];
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, 0);
  overflow(2 * STACK);
  return unused;
}

int main(void) {
  char *memory = mmap(0, BELOW + GUARD + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_attr_t attributes;
  pthread_t thread;
  mprotect(memory + BELOW, GUARD, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = caught, .sa_flags = SA_ONSTACK}, 0);
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, memory + BELOW + GUARD, STACK);
  pthread_create(&thread, &attributes, run, 0);
  pthread_join(thread, 0);
  puts("jumped over the guard");
}
