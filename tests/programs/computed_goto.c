#include "check.h"

enum { HALT, PUSH, ADD, DUPLICATE, SWAP, LOOP };

APART static long interpret(const signed char *pc, int trips) {
  static const void *const handlers[] = {&&halt, &&push, &&add, &&duplicate, &&swap, &&loop};
  long stack[8], *top = stack, held;
#define NEXT goto *handlers[*pc++]
  NEXT;
push: *++top = *pc++; NEXT;
add: top--, *top += top[1]; NEXT;
duplicate: top++, *top = top[-1]; NEXT;
swap: held = *top, *top = top[-1], top[-1] = held; NEXT;
loop: pc += --trips ? *pc : 1; NEXT;
halt: return *top;
}

APART static int by_distance(int which) {
  static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
  int sum = 0;
  goto *(&&first + distances[which]);
first: sum += 1;
second: sum += 10;
third: return sum + 100;
}

int main(void) {
  const signed char doubling[] = {PUSH, 3, PUSH, 1, SWAP, DUPLICATE, ADD, LOOP, -3, ADD, HALT};
  CHECK(interpret(doubling, HIDDEN(10)) == 3073);
  CHECK(by_distance(HIDDEN(0)) == 111 && by_distance(HIDDEN(1)) == 110 && by_distance(HIDDEN(2)) == 100);
  return OK();
}
