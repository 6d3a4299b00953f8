/* A program checks itself, and says "ok" at its end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK() (puts("ok"), 0)
#define APART __attribute__((noinline))

/* The same value, but one that no compiler can foresee. */
#define HIDDEN(value) ({ volatile __typeof__(value) hidden = (value); hidden; })
