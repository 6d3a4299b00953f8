"""Random C loops of the kinds that are vectorised or unrolled, run on overlapping arrays for odd numbers of trips.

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
#include <stdio.h>
#include <string.h>
enum { SIZE = 1024 };
extern struct { long (*run)(void *, void *, void *, int, int); char sizes[3], floats[3]; } loops[];
static union { unsigned long words[SIZE]; float singles[2 * SIZE]; double doubles[SIZE]; } memory[3], fresh[3];

static unsigned long next(void) {
  static unsigned long state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 29;
}

int main(void) {
  static const int counts[] = {0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 64, 65, 70};
  for (int n = 0; n < SIZE; n++) {
    fresh[0].words[n] = n % 7 ? next() : next() & next() & next();
    fresh[1].singles[2 * n] = (int)(next() % 400) / 4.0 - 50, fresh[1].singles[2 * n + 1] = next() % 9;
    fresh[2].doubles[n] = (int)(next() % 400) / 4.0 - 50;
  }
  for (int n = 0; loops[n].run; n++) {
    unsigned long hash = 0;
    for (int trial = 0; trial < 54; trial++) {
      char *arrays[3];
      for (int k = 0; k < 3; k++) {
        int size = loops[n].sizes[k], reach = trial % 3 == 0 ? 6 : 40;
        arrays[k] = (char *)&memory[loops[n].floats[k] * size / 4] + 512 + size * (next() % reach);
        arrays[k] += trial % 3 == 2 ? 2048 * k : 0;
      }
      memcpy(memory, fresh, sizeof memory);
      hash = hash * 31 + loops[n].run(arrays[0], arrays[1], arrays[2], counts[trial / 3], next() % 8);
      for (int k = 0; k < 3 * SIZE; k++) hash = (hash ^ hash >> 31) * 33 + memory[k / SIZE].words[k % SIZE];
    }
    printf("%d %lx\n", n, hash);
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
        return f"{name}[{self.rng.choice(['i'] * 14 + [f'(long)i + {offset}'] * 5 + rarer)}]"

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
                f"({self.test(depth - 1)})",
                f"({{ u32 x = {x}, y = {y}; {self.test(0)} && {self.test(0)} ? x {word} y : x; }})",
                f"(((u8){x} * (u8)(k * 37) + (u8){y} * (255 - (u8)(k * 37))) / 255)",
                f"(int)MAX(MIN({self.real(depth - 1)}, 1e6f), -1e6f)",
            ]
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

    def statement(self) -> str:
        rng, depth = self.rng, self.rng.randint(0, 2)
        if rng.random() < 0.6:
            name = rng.choice("aab")
            fields = [f"{name}[{self.fields} * (long)i + {n}]" for n in rng.sample(range(self.fields), self.fields)]
            places = fields if self.fields and rng.random() < 0.7 else [self.element(name)]
            return " ".join(f"{place} = {self.value_for(name, min(depth, 4 // len(places)))};" for place in places)
        if rng.random() < 0.15 and self.types["a"] in INTEGERS:
            return f"a[(long)i + 1] = (a[i] + 0ul) * {rng.choice('1135')} + {self.integer(depth)};"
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
        return f"""long {name}({", ".join(f"{type_} *{array}" for array, type_ in self.types.items())}, int n, int k) {{
  {rng.choice(INTEGERS)} total = k; i32 earlier = k; long last = -1;
  {head} {{ {" ".join(body)} last = i; }}
  return {ending};
}}"""


def program(seed: int, functions: int) -> str:
    """The loops, for `DRIVER` to call."""
    rng, parts, rows = random.Random(seed), [_START], []
    for number in range(functions):
        writer = Writer(rng)
        parts.append(writer.function(f"loop{number}"))
        sizes = ", ".join(f"sizeof({type_})" for type_ in writer.types.values())
        floats = ", ".join(str(int(type_ in FLOATS)) for type_ in writer.types.values())
        rows.append(f"{{loop{number}, {{{sizes}}}, {{{floats}}}}},")
    return "\n".join([*parts, "struct { void *run; char sizes[3], floats[3]; } loops[] = {", *rows, "{0}};"])
