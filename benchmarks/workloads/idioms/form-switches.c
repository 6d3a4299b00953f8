/* a lexer's test for a delimiter */
#include "idiom.h"

int delimiters[COUNT];

long work(int n) {
  int found = 0;
  for (int i = 0; i < n; i++) {
    int c = bytes[i];
    if (c == ' ' || c == '\t' || c == '\n' || c == ',' || c == ';' || c == '(' || c == ')') delimiters[found++] = i;
  }
  return found;
}
