// Virtual calls and thunks, pointers to members, run-time types, and objects with static or thread lifetimes.
#include "check.h"
#include <typeinfo>

struct Named { virtual const char *name() const { return "named"; } virtual ~Named() {} };
struct Sized { int size = 3; virtual int area() const { return size; } virtual ~Sized() {} };
struct Square : Named, virtual Sized {
  const char *name() const override { return "square"; }
  int area() const override { return size * size; }
};

template <class T> struct Counted {
  static inline int alive;
  T value;
  Counted(T initial) : value(initial) { alive++; }
  Counted(const Counted &other) : Counted(other.value) {}
  ~Counted() { alive--; }
};

static Counted<int> global(atoi("5"));
static thread_local Counted<long> per_thread(atoi("6"));

APART static Counted<int> doubled(Counted<int> copy) { return copy.value *= 2; }
static int next_number() { static int number = HIDDEN(100); return number++; }

int main() {
  Sized *sized = HIDDEN(static_cast<Sized *>(new Square));
  int (Sized::*method)() const = HIDDEN(&Sized::area);
  CHECK(sized->area() == 9 && (sized->*method)() == 9);
  CHECK(typeid(*sized) == typeid(Square) && !strcmp(dynamic_cast<Named *>(sized)->name(), "square"));
  delete sized;
  CHECK(doubled(global).value == 10 && global.value == 5);
  CHECK(Counted<int>::alive == 1 && per_thread.value == 6);
  CHECK(next_number() == 100 && next_number() == 101);
  return OK();
}
