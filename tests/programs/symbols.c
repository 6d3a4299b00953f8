/* Initial values, linkage, and what runs before and after `main`. */
#include "check.h"
#include <stdint.h>

static char order[4];
__attribute__((constructor)) static void last(void) { strcat(order, "c"); }
__attribute__((constructor(300))) static void second(void) { strcat(order, "b"); }
__attribute__((constructor(200))) static void first(void) { strcat(order, "a"); }
__attribute__((destructor)) static void at_the_end(void) { (void)OK(); }

extern int absent __attribute__((weak));
void absent_function(void) __attribute__((weak));
int tentative __attribute__((common));
int original = 5;
extern int other_name __attribute__((alias("original")));
_Alignas(4096) char page[3] = {1};

__attribute__((used, section("registry"))) static const int one = 1, two = 2;
extern const int __start_registry[], __stop_registry[];

struct Node { const struct Node *next; const char *name; int (*measure)(const char *); unsigned small : 3; double weight; };
const struct Node ring[2] = {{&ring[1], "first" + 1, atoi, 5, 0.5}, {&ring[0], "42", atoi, 2, -1}};

int main(void) {
  CHECK(!strcmp(order, "abc"));
  CHECK(!&absent && !absent_function && !tentative);
  *HIDDEN(&other_name) = 6;
  CHECK(original == 6);
  CHECK(HIDDEN((uintptr_t)page) % 4096 == 0);
  CHECK(__stop_registry - __start_registry == 2 && __start_registry[0] + __start_registry[1] == 3);
  const struct Node *node = HIDDEN(&ring[0]);
  CHECK(node->next->next == node && !strcmp(node->name, "irst") && node->small == 5 && node->next->weight == -1);
  CHECK(node->measure(node->next->name) == 42);
}
