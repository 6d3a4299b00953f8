// Compiled twice, by Lowtide and by GCC, so that exceptions pass into, out of and through each one's frames.
#include "check.h"

struct Base { int code; virtual ~Base() {} };
struct Derived : Base { Derived(int n) { code = n; } };

inline char trace[32];
struct Guard {
  char letter;
  ~Guard() { strncat(trace, &letter, 1); }
};

void gcc_throws(int code);
int gcc_catches(void (*thrower)(int));
void gcc_cleans_up(void (*thrower)(int));

#ifdef GCC_HALF
void gcc_throws(int code) { throw Derived(code); }
int gcc_catches(void (*thrower)(int)) try { return thrower(1), 0; } catch (int n) { return n; }
void gcc_cleans_up(void (*thrower)(int)) { Guard guard{'g'}; thrower(1); }
#else

static bool traced(const char *expected) {
  bool same = !strcmp(trace, expected);
  trace[0] = 0;
  return same;
}

static void thrower(int kind) {
  Guard guard{'t'};
  if (kind == 1) throw 41;
  if (kind == 2) throw 2.5;
  if (kind == 3) gcc_throws(43);
  if (kind == 4) throw "other";
}

static int inner(int kind) {
  Guard guard{'i'};
  try { thrower(kind); } catch (double) { return 2; }
  return 0;
}

// Inlining joins the two functions' clauses.
APART static int outer(int kind) {
  try { return inner(kind); }
  catch (int n) { return n; }
  catch (const Base &base) { return base.code; }
  catch (...) { return -1; }
}

APART static int rethrows() {
  try {
    try { thrower(1); } catch (int &n) { Guard guard{'r'}; n++; throw; }
  } catch (int n) { return n; }
  return 0;
}

// The unwinder must put back the registers that these are kept in.
APART static double live_across_a_throw(int trips) {
  long a = HIDDEN(1), b = HIDDEN(2), c = HIDDEN(3), d = HIDDEN(4), e = HIDDEN(5), f = HIDDEN(6), stage = 0;
  double sum = HIDDEN(0.5);
  for (int i = 0; i < trips; i++) {
    try {
      stage = 100;
      if (i % 2) gcc_throws(i);
      stage = 1000;
      gcc_throws(i);
    } catch (Derived &caught) { sum += a + b + c + d + e + f + stage + caught.code; }
  }
  return sum;
}

APART static void from_an_odd_frame(int size) {
  alignas(128) char aligned[8];
  char *dynamic = (char *)__builtin_alloca(size);
  *HIDDEN(&aligned[0]) = *HIDDEN(dynamic) = 0;
  thrower(1);
}

int main() {
  const int results[] = {0, 41, 2, 43, -1};
  for (int kind = 0; kind < 5; kind++) CHECK(outer(HIDDEN(kind)) == results[kind] && traced("ti"));
  CHECK(rethrows() == 42 && traced("tr"));
  CHECK(live_across_a_throw(HIDDEN(4)) == 0.5 + 4 * 21 + 2200 + 6);
  CHECK(gcc_catches(thrower) == 41 && traced("t"));
  CHECK(gcc_catches(from_an_odd_frame) == 41 && traced("t"));
  CHECK(gcc_catches([](int) { Guard guard{'l'}; gcc_cleans_up(thrower); }) == 41 && traced("tgl"));
  return OK();
}
#endif
