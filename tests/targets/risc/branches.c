/* Each kind of conditional branch, taken and not taken, forwards and backwards. */
#include <stdio.h>

volatile long start = 27;

int main(void) {
  long steps = 0;
  double level = 0;
  for (long n = start; n != 1; steps++) {
    if (n & 1) {
      n = 3 * n + 1;
      putchar('+');
    } else if ((n >>= 1) % 7 == 0) {
      putchar('7');
    }
    if (level < n * 0.5) printf("%g", level = n);
    if (steps - n < 0) putchar('<');
    for (int left = n % 5; left; left = left * 2 & 7) putchar('0' + left);
  }
  printf("%ld\n", steps);
}
