/* Vectors of SIZE bytes cross calls: in registers, on the stack, and among variadic arguments.
   One compiler builds this with CALLEE defined and the other with CALLER. */
#include <stdarg.h>

enum { LANES = SIZE / sizeof(int) };
typedef int vector __attribute__((vector_size(SIZE)));

int many(int, vector, vector, vector, vector, double, vector, vector, vector, vector, int, vector);
int variadic(int count, ...);
vector doubled(vector);
vector through(vector (*)(vector), vector);

#ifdef CALLEE
static int total(vector v) {
  int sum = 0;
  for (int i = 0; i < LANES; i++) sum += v[i] * (i + 1);
  return sum;
}

int many(int i, vector a, vector b, vector c, vector d, double x, vector e, vector f, vector g, vector h, int j,
         vector k) {
  return total(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * k) + i * j + (int)x;
}

int variadic(int count, ...) {
  va_list list;
  va_start(list, count);
  int sum = 0;
  while (count--) sum += va_arg(list, int), sum += total(va_arg(list, vector));
  va_end(list);
  return sum;
}

#ifdef RETURNS
vector doubled(vector v) { return v + v; }
vector through(vector (*function)(vector), vector v) { return function(function(v)) - v; }
#endif
#endif

#ifdef CALLER
int main(void) {
  vector v;
  int total = 0;
  for (int i = 0; i < LANES; i++) v[i] = 7 - i, total += (7 - i) * (i + 1);
  if (many(2, v, v * 2, v * 3, v * 4, 10.0, v * 5, v * 6, v * 7, v * 8, 3, v * 9) != 285 * total + 16) return 1;
  if (variadic(2, 10, v, 20, v * 2) != 3 * total + 30) return 2;
#ifdef RETURNS
  vector tripled = through(doubled, v);
  for (int i = 0; i < LANES; i++)
    if (tripled[i] != 3 * v[i]) return 3;
#endif
  return 0;
}
#endif
