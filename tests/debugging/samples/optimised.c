/* Code that the optimiser changes in many ways. Every variable is initialised where it is declared. */
struct pair {
    int low;
    long high;
};

volatile int sink, one = 1;
int table[12] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};

__attribute__((noinline)) void use(long value) { sink = value; }
__attribute__((noinline)) void fill(int *place) { *place += 40; }

static inline int scale(int value, int factor) {
    int product = value * factor;
    use(product);
    return product + 1;
}

__attribute__((noinline)) long straight(int a, short b, float ratio, _Bool flag) {
    int sum = a + b;
    int constant = 17;
    use(sum);
    sum = scale(sum, 3);
    constant = 18;
    struct pair both = {sum, a * 1000L};
    use(both.low);
    both.low = scale(constant, a);
    float half = ratio / 2;
    use(half + flag);
    return both.low + both.high + b;
}

__attribute__((noinline)) int loops(int count) {
    int total = 0;
    int previous = -1;
    for (int i = 0; i < count; i++) {
        int item = table[i];
        total += item;
        use(total + previous);
        previous = i;
    }
    use(total);
    for (int j = 0; j < 3; j++) {
        int square = j * j;
        use(square + total);
    }
    for (int k = 0; k < count; k++)
        total += table[k] * k;
    use(total);
    return total;
}

__attribute__((noinline)) int threaded(int choice) {
    int found = 0;
    int code = 5;
    if (choice > 1) {
        use(1);
        found = 1;
        code = 6;
    }
    use(choice);
    if (found)
        use(2);
    use(3);
    return choice;
}

__attribute__((noinline)) int in_memory(int seed) {
    int kept = seed;
    int overwritten = seed;
    fill(&kept);
    fill(&overwritten);
    overwritten = 100;
    table[11] = kept;
    overwritten = 200;
    fill(&overwritten);
    return kept;
}

__attribute__((noinline)) int countdown(int left, int sum) {
    use(left);
    if (left == 0)
        return sum;
    return countdown(left - 1, sum + left);
}

__attribute__((noinline)) long crowded(long n) {
    long a = n * sink, b = a * sink + 1, c = b * sink + 2, d = c * sink + 3, e = d * sink + 4;
    long f = e * sink + 5, g = f * sink + 6, h = g * sink + 7;
    double real = n * 0.5;
    use(2);
    use(a + b + c + d);
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ (long)real;
}

__attribute__((noinline)) void names(int seed) {
    const char *text = "tide";
    int until_cleared = seed;
    fill(&until_cleared);
    use(text[seed]);
    until_cleared = 0;
    table[10] = seed;
}

__attribute__((noinline)) int moved(int seed) {
    int counter = seed;
    fill(&counter);
    int early = seed * seed;
    fill(&counter);
    return early;
}

int main(void) {
    use(moved(6 * one));
    names(one);
    use(straight(4 * one, -9 * one, 5.0f * one, one));
    use(loops(5 * one));
    use(threaded(one) + threaded(2 * one));
    use(in_memory(7 * one));
    use(countdown(3 * one, one));
    use(crowded(3 * one));
    return 0;
}
