"""Random C loops of the kinds that are vectorised or unrolled, run for odd numbers of trips.

One source is built twice, with the macro SIDE as `ours` and as `reference`. The driver runs both on arrays that
overlap, and on arrays that are as close to a guard page as the reference allows. It prints where they differ.
It needs -fno-strict-aliasing and -ffp-contract=off. Signed arithmetic goes through unsigned, so that it may wrap.
"""

import random

INTEGERS = "i8 u8 i16 u16 i32 u32 i64 u64".split()
FLOATS = ["float", "double"]

_START = r"""
#include <stdio.h>
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
#define MIN(x, y) ({ __auto_type x_ = (x); __auto_type y_ = (y); x_ < y_ ? x_ : y_; })
#define MAX(x, y) ({ __auto_type x_ = (x); __auto_type y_ = (y); x_ > y_ ? x_ : y_; })
#define CHOOSE(c, x, y) ({ __auto_type x_ = (x); __auto_type y_ = (y); (c) ? x_ : y_; })
"""
# Floats have memory of their own, since a NaN's payload may depend on the order of operands.
DRIVER = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
typedef struct { long (*run)(void *, void *, void *, int, int); char sizes[3], floats[3]; } Loop;
extern Loop ours[], reference[];
enum { SIZE = 1 << 15, GUARD = 1 << 16, BELOW = 256, ABOVE = 1280 };  /* every index lies between the last two */
static union { unsigned long words[SIZE / 8]; float singles[SIZE / 4]; double doubles[SIZE / 8]; } fresh[3];
static char *rooms[3], expected[3][SIZE];
static sigjmp_buf escape;

static unsigned long next(void) {
  static unsigned long state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 29;
}

static void on_fault(int number) { siglongjmp(escape, 1); }

static int runs(Loop *loop, char **arrays, int n, int k, long *result) {
  if (sigsetjmp(escape, 0)) return 0;
  *result = loop->run(arrays[0], arrays[1], arrays[2], n, k);
  return 1;
}

/* Each room has one kind of element, unless the arrays are apart. Then each array has its own, and the same data. */
static void fill(Loop *loop, char **arrays, int are_apart) {
  for (int r = 0; r < 3; r++) {
    long size = loop->sizes[r], from = arrays[r] - rooms[r] - BELOW * size, to = from + (BELOW + ABOVE) * size;
    char *data = (char *)&fresh[loop->floats[r] * size / 4] - from;
    from = from < 0 ? 0 : from, to = to > SIZE ? SIZE : to;
    if (are_apart) memcpy(rooms[r] + from, data + from, to - from);
    else memcpy(rooms[r], &fresh[r], SIZE);
  }
}

static void compare(int number, char **arrays, int are_apart, int n, int k) {
  long theirs, mine;
  fill(&ours[number], arrays, are_apart);
  if (!runs(&reference[number], arrays, n, k, &theirs)) return;
  for (int r = 0; r < 3; r++) memcpy(expected[r], rooms[r], SIZE);
  fill(&ours[number], arrays, are_apart);
  int has_run = runs(&ours[number], arrays, n, k, &mine), is_same = has_run && mine == theirs;
  for (int r = 0; r < 3; r++) is_same &= !memcmp(expected[r], rooms[r], SIZE);
  if (!is_same) printf("loop%d %s: n %d, apart %d\n", number, has_run ? "differs" : "faults", n, are_apart);
}

/* Move each array towards one end of its room, for as long as the reference does not fault. */
static void push_to_guards(Loop *loop, char **arrays, int way, int n, int k) {
  long ignored;
  for (int r = 0; r < 3; r++) arrays[r] = rooms[r] + (way > 0 ? SIZE - ABOVE * loop->sizes[r] : BELOW * loop->sizes[r]);
  for (int r = 0; r < 3; r++)
    for (long step = way > 0 ? 1024 : 256, moved = 0; step; step /= 2) {
      arrays[r] += way * step * loop->sizes[r];
      int fits = moved + step < BELOW + ABOVE && (fill(loop, arrays, 1), runs(loop, arrays, n, k, &ignored));
      if (fits) moved += step;
      else arrays[r] -= way * step * loop->sizes[r];
    }
}

int main(void) {
  static const int counts[] = {0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 64, 65, 70, 128, 149, 255, 300};
  enum { COUNTS = sizeof counts / sizeof *counts };
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, 0);
  for (int r = 0; r < 3; r++) {
    rooms[r] = (char *)mmap(0, SIZE + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mprotect(rooms[r], SIZE, PROT_READ | PROT_WRITE);
  }
  for (int n = 0; n < SIZE / 8; n++) {
    fresh[0].words[n] = n % 7 ? next() : next() & next() & next();
    fresh[1].singles[2 * n] = (int)(next() % 400) / 4.0 - 50, fresh[1].singles[2 * n + 1] = next() % 9;
    fresh[2].doubles[n] = (int)(next() % 400) / 4.0 - 50;
  }
  for (int number = 0; ours[number].run; number++) {
    Loop *loop = &ours[number];
    char *arrays[3];
    for (int trial = 0; trial < 3 * COUNTS; trial++) {
      for (int r = 0; r < 3; r++) {
        long size = loop->sizes[r], place = 3968 + size * (next() % (trial % 3 ? 70 : 6));
        arrays[r] = rooms[loop->floats[r] * size / 4] + place + (trial % 3 == 2 ? 6144 * r : 0);
      }
      compare(number, arrays, 0, counts[trial / 3], next() % 8);
    }
    for (int trial = 0; trial < 6; trial++) {
      int n = counts[COUNTS - 1 - next() % 14], k = next() % 8;
      for (int r = 0; r < 3; r++) mprotect(rooms[r] + SIZE, GUARD, trial == 4 ? PROT_READ : PROT_NONE);
      push_to_guards(&reference[number], arrays, trial % 3 == 2 ? -1 : 1, n, k);
      compare(number, arrays, 1, n, k);
    }
  }
}
"""

_HEADS = [
    "for (int i = 0; i < n; i++)",
    "for (int i = 0; i < n; i++)",
    "for (int i = k; i <= n; i++)",
    "for (long i = 0; i != n; i++)",
    "for (unsigned i = k; i < (unsigned)n; i++)",
    "for (int i = n - 1; i >= 0; i--)",
    "for (unsigned long i = n; i > 0; i--)",
    "for (int i = 0; i < n; i += 2)",
    "for (u8 i = 0; i < (u8)n; i++)",
    "for (int i = 0; i < {count}; i++)",
    "for (int i = 0; i < {count}; i++)",
    "for (long i = 0; a + i < a + n; i++)",
    "for (long i = 0; i < n && i < 40 * k; i++)",
    "for (int i = 0, j = 2 * n - k; i < j; i++, j--)",
]


class Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        usual = rng.choice(INTEGERS + FLOATS)
        self.types = {name: usual if rng.random() < 0.6 else rng.choice(INTEGERS + FLOATS) for name in "abc"}
        self.fields = rng.choice([0, 0, 0, 0, 0, 0, 2, 2, 3, 4])  # if the arrays are of records
        self.earlier = ""  # a variable that holds a value from the trip before

    def element(self, name: str) -> str:
        if self.fields and self.rng.random() < 0.7:
            return f"{name}[{self.fields} * (long)i + {self.rng.randrange(self.fields + 1)}]"
        offset = self.rng.randint(-3, 9)
        rarer = ["2 * i", "(long)i * (k & 1)", "70 - (long)i", "k", "(u8)(i + 220)", "(long)i + k", "(u32)i + (u32)k"]
        rarer += ["5 * i / 2", "(u8)(i * i)", *[f"(u8){other}[i]" for other in "bc" if self.types[other] in INTEGERS]]
        return f"{name}[{self.rng.choice(['i'] * 36 + [f'(long)i + {offset}'] * 10 + rarer)}]"

    def integer(self, depth: int) -> str:
        rng, names = self.rng, [name for name, type_ in self.types.items() if type_ in INTEGERS]
        if depth <= 0:
            leaves = [self.element(name) for name in names] * 3 + ["(int)i", "k", str(rng.randint(-9, 300))]
            return rng.choice(leaves + [self.earlier] * 3 * bool(self.earlier))
        x, y = self.integer(depth - 1), self.integer(rng.randrange(depth))
        word = rng.choice("+-*+-&|^")
        return rng.choice(
            [
                f"({{ __auto_type x = {x}; __auto_type y = {y}; (__typeof__(x + y))((x + 0u) {word} y); }})",
                f"(({x} + 0u) {word} {y})",
                f"(({rng.choice(INTEGERS[:4])}){x} {word} (u8){y})",
                f"(((u8){x} + (u8){y} + 1) >> {rng.randint(1, 2)})",
                f"({x} >> {rng.choice(['k', *'1378'])})",
                f"(({x} + 0u) << {rng.choice(['k', *'159'])})",
                f"({x} {rng.choice('//%')} {rng.choice([2, 3, 4, 7, 10, 255])})",
                f"({rng.choice(INTEGERS)}){x}",
                f"{rng.choice(['MIN', 'MAX'])}({x}, {y})",
                f"MIN(MAX((i8){x} * 3 + (u8){y}, 0), 255)",
                f"CHOOSE({self.test(depth - 1)}, {x}, {y})",
                f"({self.test(0)} ? {x} : {y})",
                self.narrow_idiom(x, y),
                self.narrow_idiom(x, y),
                f"(({rng.choice(INTEGERS[:6])}){x} {rng.choice('/%')} (({y} & 0x3FF) + 1))",
                f"({self.test(depth - 1)})",
                f"({{ u32 x = {x}, y = {y}; {self.test(0)} && {self.test(0)} ? x {word} y : x; }})",
                f"(((u8){x} * (u8)(k * 37) + (u8){y} * (255 - (u8)(k * 37))) / 255)",
                f"(((u8){x} * (u8){y} * 9 + 7) / {rng.choice([3, 255, 1000])})",
                f"(int)MAX(MIN({self.real(depth - 1)}, 1e6f), -1e6f)",
            ]
        )

    def narrow_idiom(self, x: str, y: str) -> str:
        """A saturated sum or difference, a distance or a product. Some are spoiled, by a limit or a comparison."""
        rng = self.rng
        type_, low, high = rng.choice([("u8", 0, 255), ("i8", -128, 127), ("u16", 0, 65535), ("i16", -32768, 32767)])
        low, high, less = low + (rng.random() < 0.1), high - (rng.random() < 0.1), rng.choice(["<", "<", "<=", ">"])
        forms = [f"s > {high} ? {high} : s < {low} ? {low} : s", f"MIN(s, {high})", f"MAX(s, {low})"]
        forms += [f"MAX(MIN(s, {high}), {low})", f"s {less} 0 ? -s : s", f"p {less} q ? q - p : p - q"]
        forms += ["__builtin_abs(p - q)", "(i16)p * (i16)q", "(i16)s * (i16)s", "s > 99 ? 99 : s < 7 ? 7 : s"]
        return (
            f"({{ int u = {x}, v = {y}; {type_} p = u, q = v; int s = p {rng.choice('+-')} q; {rng.choice(forms)}; }})"
        )

    def real(self, depth: int) -> str:
        rng, names = self.rng, [name for name, type_ in self.types.items() if type_ in FLOATS]
        if depth <= 0:
            return rng.choice([self.element(name) for name in names] * 4 + [f"(float)(i16){self.integer(0)}", "1.5f"])
        x, y = self.real(depth - 1), self.real(rng.randrange(depth))
        choices = [f"({x} {word} {y})" for word in "+-"] + [f"({x} * 0.25f)", f"({x} / 3)", f"(-{x})", f"MIN({x}, {y})"]
        return rng.choice([*choices, f"CHOOSE({self.test(depth - 1)}, {x}, {y})"])

    def test(self, depth: int) -> str:
        operand = self.real if self.rng.random() < 0.2 else self.integer
        return f"{operand(depth)} {self.rng.choice('< <= > >= == !='.split())} {operand(0)}"

    def value_for(self, name: str, depth: int) -> str:
        return f"MAX(MIN({self.real(depth)}, 999), -999)" if self.types[name] in FLOATS else self.integer(depth)

    def rare_test(self) -> str:
        name = self.rng.choice("abc")
        return f"{self.element(name)} > 49" if self.types[name] in FLOATS else f"({self.element(name)} & 63) == k"

    def special_statement(self) -> str:
        """An exit, a branch, a filter, a scan, a selection or a copy."""
        rng, x, test = self.rng, self.integer(self.rng.randint(0, 1)), self.test(0)
        stored, order = self.value_for("a", rng.randint(0, 1)), rng.choice("< <= > >=".split())
        scanned = rng.choice(["total + 0u + x", "total ^ x", "MAX(total, (__typeof__(total))x)", "total * 3u + x"])
        also, otherwise = rng.choice(["", "", f"{test} && "]), rng.choice(["", f"if ({self.test(0)})"])
        if_best = f"__typeof__(best) x = {self.element('b')}; if ({also}x {order} best)"
        copied = self.element("b") if self.types["a"] == self.types["b"] else "0"
        if rng.random() < 0.2:
            return f"if ({test}) {{ {self.statement()} }} else {{ {self.statement() if rng.random() < 0.3 else ''} }}"
        return rng.choice(
            [
                f"if ({self.rare_test()}) {rng.choice(['break', 'return i', 'return total'])};",
                f"if ({self.rare_test()} {rng.choice(['||', '&&'])} {self.rare_test()}) break;",
                f"if ((unsigned long)i + k >= {rng.choice(['n', '200'])}) {{ last = -2; break; }}",
                f"if (__builtin_expect((unsigned long)i >= {rng.choice(['n - k', '200'])}, 0)) return -i;",
                f"if ({test}) a[i] = {stored}; else {otherwise} a[i] = {self.value_for('a', 0)};",
                f"if ({test}) continue;",
                f"if ({test}) a[kept++] = {stored};",
                f"{{ int is_kept = {test}; a[kept] = {stored}; kept += is_kept; }}",
                f"{{ __auto_type x = {x}; total = {scanned}; a[i] = (i16)total; }}",
                f"{{ __auto_type x = {x}; place += (u8)total; total += (u8)x + 0u; }}",
                f"{{ {if_best} best = x, place = {rng.choice(['i', 'i', f'(i32){x}'])}; }}",
                f"{{ {if_best} best = x; }}",
                f"if (b[i] {order} b[at]) at = i;",
                f"if ({test}) {{ if (__builtin_expect(kept >= 40 * k, 0)) return -1; a[kept++] = {stored}; }}",
                f"switch ({x} & 7) {{ case 1: case 4: kept++; break; case 2: a[i] = {stored}; case 6: at = 0; }}",
                f"total = (total + 0ul) * {rng.choice([31, 33, 1000003])} {rng.choice('+-')} {x};",
                f"a[k] = {stored};" if self.types["a"] in FLOATS else f"a[k] {rng.choice('^|&')}= {x};",
                f"{{ int x = __builtin_abs(({rng.choice(INTEGERS[:4])}){x}); if (x {order} most) most = x; }}",
                f"if ({test}) *to++ = {stored};",
                f"{{ *to = {stored}; to += {test}; }}",
                f"if ({test}) place = {rng.choice(['i', f'(i32){x}'])};",
                f"sum += {self.real(1)} / 3;",
                rng.choice([f"is_set |= {self.rare_test()};", f"is_set &= !({self.rare_test()});"]),
                f"a[i] = {rng.choice(['0', '-1', 'k', copied])};",
            ]
        )

    def statement(self) -> str:
        rng, depth = self.rng, self.rng.randint(0, 2)
        if rng.random() < 0.4:
            return self.special_statement()
        if rng.random() < 0.6:
            name = rng.choice("aab")
            fields = [f"{name}[{self.fields} * (long)i + {n}]" for n in rng.sample(range(self.fields), self.fields)]
            places = fields if self.fields and rng.random() < 0.7 else [self.element(name)]
            return " ".join(f"{place} = {self.value_for(name, min(depth, 4 // len(places)))};" for place in places)
        if rng.random() < 0.15 and self.types["a"] in INTEGERS:
            return f"a[(long)i + 1] = (a[i] + 0ul) * {rng.choice('1135')} + {self.integer(depth)};"
        if rng.random() < 0.2:
            return f"wide += {self.narrow_idiom(self.integer(0), self.integer(0))};"
        x = self.integer(depth)
        update = rng.choice([f"total = (total + 0u) {word} x;" for word in "++-*&|^"] + ["total = x;"])
        if rng.random() < 0.15:
            return f"if ({self.test(depth)} {rng.choice(['', f'&& {self.test(0)}', f'|| {self.test(0)}'])}) total = 9;"
        extreme = f"if ((__typeof__(total))x {rng.choice('< <= > >='.split())} total) total = x;"
        return f"{{ __auto_type x = {x}; {rng.choice([update, update, extreme, f'if ({self.test(0)}) {update}'])} }}"

    def function(self, name: str) -> str:
        rng = self.rng
        self.earlier = "earlier" if rng.random() < 0.15 else ""
        body = [self.statement() for _ in range(rng.choice([1, 1, 2, 3]))]
        if self.earlier:
            self.earlier = ""
            body = [f"i32 now = {self.integer(1)};", *body, "earlier = now;"]
        head = rng.choice(_HEADS).format(count=rng.choice([2, 3, 5, 8, 16, 24, 37, 64]))
        ending = rng.choice(["total", "total", "total + earlier + 0ul", "total + 0ul + last"])
        arrays = ", ".join(f"{type_} *{array}" for array, type_ in self.types.items())
        return f"""static long {name}({arrays}, int n, int k) {{
  {rng.choice(INTEGERS)} total = k; i32 earlier = k; long last = -1, place = -1, wide = 0;
  {rng.choice(["int", "long"])} kept = k, at = 0; __auto_type to = a;
  __typeof__(*b) best = k;
  _Bool is_set = k & 1; float sum = k; int bits, most = k & 7;
  {head} {{ {" ".join(body)} last = i; }}
  __builtin_memcpy(&bits, &sum, 4);
  return ({ending}) + 3ul * kept + 50ul * at + 7ul * (to - a)
    + 1000ul * place + 77777ul * (long)best + bits + wide + 9 * most + 555 * is_set;
}}"""


def program(seed: str, functions: int) -> str:
    """The loops, for `DRIVER` to call."""
    rng, parts, rows = random.Random(seed), [_START], []
    for number in range(functions):
        writer = Writer(rng)
        parts.append(writer.function(f"loop{number}"))
        sizes = ", ".join(f"sizeof({type_})" for type_ in writer.types.values())
        floats = ", ".join(str(int(type_ in FLOATS)) for type_ in writer.types.values())
        rows.append(f"{{loop{number}, {{{sizes}}}, {{{floats}}}}},")
    return "\n".join([*parts, "struct { void *run; char sizes[3], floats[3]; } SIDE[] = {", *rows, "{0}};"])
