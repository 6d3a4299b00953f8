/* A shared library for uses_library.c. */
__thread int shared_counter = 10;
static __thread long private_counters[3];
int variable = 1;

__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((visibility("hidden"), noinline)) int hidden(void) { return 20; }

int count(int step) { return (shared_counter += step) + (private_counters[2] += 100); }
int *address_of_variable(void) { return &variable; }
int call_both(void) { return replaced() + hidden(); }
void *address_of_function(void) { return call_both; }
