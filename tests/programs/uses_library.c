/* Each thread has its own variables, here and in library.c, and each symbol has one address. */
#include "check.h"
#include <pthread.h>

extern __thread int shared_counter;
extern int variable;
int count(int step), *address_of_variable(void), call_both(void);
void *address_of_function(void);

static __thread struct { char tag; _Alignas(64) long value; } own = {'t', 7};
__thread int zeroed;

int replaced(void) { return 2; }
int hidden(void) { return -1; }

static void *use_fresh_variables(void *unused) {
  CHECK(own.tag == 't' && own.value++ == 7 && zeroed++ == 0 && HIDDEN((long)&own.value) % 64 == 0);
  CHECK(count(1) == 111 && count(2) == 213 && shared_counter == 13);
  return unused;
}

int main(void) {
  pthread_t thread;
  use_fresh_variables(0);
  pthread_create(&thread, 0, use_fresh_variables, 0);
  pthread_join(thread, 0);
  CHECK(own.value == 8 && zeroed == 1 && shared_counter == 13);
  CHECK(address_of_variable() == &variable && address_of_function() == call_both);
  CHECK(call_both() == 22);
  return OK();
}
