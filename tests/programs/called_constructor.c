/* A constructor that is also called once must keep its body after that call is inlined. */
static int runs;

__attribute__((constructor)) static void count(void) { runs++; }

int main(void) {
    count();
    return runs != 2;
}
