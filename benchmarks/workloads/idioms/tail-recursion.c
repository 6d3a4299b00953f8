/* a sum by recursion */
#include "idiom.h"

long work(int n) { return n ? bytes[n - 1] + work(n - 1) : 0; }
