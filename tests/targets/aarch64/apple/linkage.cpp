// Compiled twice, by Lowtide and by clang: what Mach-O does in its own way.
#include "../../../programs/check.h"
#include <pthread.h>

inline int counted() { static int count; return ++count; }
inline int chosen(int n) {
  switch (n) { case 0: puts("wrong"); case 1: abort(); case 2: return counted(); case 3: exit(3); case 4: return rand(); }
  return 0;
}
struct Lazy { double value = 2.5; Lazy(); };
extern thread_local Lazy lazy;
extern __thread long theirs;
extern "C" int renamed(int) __asm__("without_underscore");
double mixes(double, long), read_lazy();
int count_there();

#ifdef CLANG_HALF
__thread long theirs = 7;
int renamed(int n) { return n + 1; }
int count_there() { return HIDDEN(&chosen)(2); }
// Both stay in argument registers while Lowtide's wrapper of `lazy` constructs it.
double mixes(double x, long n) { return x * lazy.value + n; }
Lazy::Lazy() { char text[30]; snprintf(text, sizeof text, "%g %d", value, 1); value = atof(text) + 1; }
#else

thread_local Lazy lazy;
static __thread int zero, table[3] = {1, 2, 3};
alignas(64) __thread char aligned;

static char order[4];
__attribute__((constructor)) static void last() { strcat(order, "c"); }
__attribute__((constructor(300))) static void second() { strcat(order, "b"); }
__attribute__((constructor(200))) static void first() { strcat(order, "a"); }

extern int absent __attribute__((weak_import));
alignas(4096) char page[3] = {1};
int row[10] = {5, 6};
__attribute__((used, section("__DATA,registry"))) static const int one = 1, two = 2;
extern const int registry_start[] __asm__("section$start$__DATA$registry");
extern const int registry_end[] __asm__("section$end$__DATA$registry");

static void *in_a_thread(void *) {
  CHECK(!zero && table[HIDDEN(2)] == 3 && theirs == 7 && HIDDEN((long)&aligned) % 64 == 0);
  CHECK(mixes(2, 100) == 107);
  zero = table[2] = theirs = lazy.value = 9;
  return &zero;
}

APART static int *before_the_row() { return row - 100; }

int main() {
  CHECK(!strcmp(order, "abc") && !&absent && renamed(1) == 2);
  CHECK(HIDDEN((long)page) % 4096 == 0 && before_the_row()[101] == 6);
  CHECK(HIDDEN(&registry_end[0]) - registry_start == 2);
  CHECK(count_there() == 1 && HIDDEN(&chosen)(2) == 2 && count_there() == 3);
  pthread_t thread;
  void *other;
  pthread_create(&thread, 0, in_a_thread, 0);
  pthread_join(thread, &other);
  CHECK(in_a_thread(0) != other && zero == 9);
  return OK();
}
#endif
