/* Runs the calls listed in a file, and prints each result's bytes. See differential.py. */
#include <stdio.h>
#include <string.h>

enum { CELL = 32, OPERANDS = 3 };

extern void (*const expressions[])(const void *operands, void *result);

int main(int count, char **arguments) {
  _Alignas(CELL) unsigned char operands[OPERANDS * CELL], result[CELL];
  unsigned char which[2];
  FILE *calls = fopen(arguments[count - 1], "rb");
  while (fread(which, sizeof which, 1, calls) && fread(operands, sizeof operands, 1, calls)) {
    char line[2 * CELL + 1] = "";
    memset(result, 0, sizeof result);
    expressions[which[0] << 8 | which[1]](operands, result);
    for (int i = 0; i < 2 * CELL; i++)
      line[i] = "0123456789abcdef"[result[i / 2] >> (i % 2 ? 0 : 4) & 15];
    puts(line);
  }
}
