double polynomial(double x, double y) { return (3 * x * x - 2 * x * y + 0.5) / (1 + y * y) - (x < y ? x : y); }

long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

unsigned long greatest_divisor(unsigned long a, unsigned long b) {
  while (b) { unsigned long rest = a % b; a = b; b = rest; }
  return a;
}

unsigned hash(const char *text) {
  unsigned state = 2166136261u;
  for (; *text; text++) state = (state ^ (unsigned char)*text) * 16777619u;
  return state ^ state >> 15;
}

long search(const int *keys, long count, int key) {
  long low = 0, high = count;
  while (low < high) {
    long middle = (low + high) / 2;
    if (keys[middle] < key) low = middle + 1; else high = middle;
  }
  return low < count && keys[low] == key ? low : -1;
}

void scale_and_add(float *y, const float *x, float a, long count) {
  for (long i = 0; i < count; i++) y[i] += a * x[i];
}

void sort(double *items, int count) {
  for (int i = 1; i < count; i++) {
    double item = items[i];
    int j = i;
    for (; j > 0 && items[j - 1] > item; j--) items[j] = items[j - 1];
    items[j] = item;
  }
}

struct cell { struct cell *next; long value; };
struct cell *reverse_the_odd(struct cell *list) {
  struct cell *kept = 0;
  for (struct cell *next; list; list = next) {
    next = list->next;
    if (list->value & 1) { list->next = kept; kept = list; }
  }
  return kept;
}

long interpret(const signed char *code, long *stack) {
  for (;;) switch (*code++) {
    case 0: return *stack;
    case 1: *++stack = *code++; break;
    case 2: stack[-1] += *stack; stack--; break;
    case 3: stack[-1] *= *stack; stack--; break;
    case 4: stack[1] = *stack; stack++; break;
    case 5: code += *stack-- ? *code : 1; break;
  }
}

struct order { double price; int quantity; short region; char is_open; };
double query(const struct order *orders, long count, int region) {
  double total = 0;
  for (const struct order *order = orders; order < orders + count; order++)
    if (order->is_open && order->region == region && order->quantity > 5) total += order->price * order->quantity;
  return total;
}
