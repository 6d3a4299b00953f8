"""Random C loop nests: imperfect and triangular, with dependences in every direction, conditions and index checks.

One source is built three times: by Lowtide, by GCC at -O0 as the reference, and by GCC with -DPROBE, which finds the
elements that a call touches. The driver then puts each array against a guard page, or lets the arrays overlap.
"""

import random
from typing import NamedTuple

from lowtide.ir.monitor import Remark
from tests.toolchain import FRONT_END_FLAGS, Toolchain

_START = r"""
#ifdef PROBE
long touch(int array, long index);
#define AT(x, index) (*(touch(#x[0] - 'a', index), (__typeof__(x))scratch))
#define EITHER(test) ((test) || 1)
extern double scratch[1];
#else
#define EITHER(test) (test)
#define AT(x, index) x[index]
#endif
_Noreturn void fail(int);
#define CHECKED(index, number) ({ long i_ = (index); if (i_ + 0ul >= length + 0ul) fail(number); i_; })
#define JOIN(x, y) x##y
#define NAME(x, y) JOIN(x, y)
"""
DRIVER = r"""
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
typedef struct { long (*run)(void *, void *, void *, long, long, long, long); int size, is_float; } Nest;
extern Nest ours[], reference[], probe[];
enum { ROOM = 1 << 22, GUARD = 1 << 16, MOST_TOUCHES = 300000, MARGIN = 256 };
static const long shapes[][2] = {{0, 5}, {5, 0}, {1, 1}, {2, 3}, {4, 9}, {8, 8}, {17, 16}, {16, 33}, {37, 37}, {35, 6},
                                 {70, 19}, {9, 130}, {67, 66}, {3, 600}, {600, 3}, {140, 135}, {150, 4},
                                 {2, 1100}};
static jmp_buf escape;
static long lows[3], highs[3], touches;
static char *rooms[3], saved[3][ROOM];
double scratch[1];

static unsigned long next(unsigned long *state) { return (*state = *state * 6364136223846793005 + 1) >> 33; }
void fail(int number) { longjmp(escape, number); }
long touch(int array, long index) {
  if (index < lows[array]) lows[array] = index;
  if (index >= highs[array]) highs[array] = index + 1;
  if (++touches > MOST_TOUCHES) fail(1);
  return scratch[0] = 0;
}

static long call(Nest *nest, char **arrays, long n, long m, long width, long length) {
  int number = setjmp(escape);
  return number ? -number : nest->run(arrays[0], arrays[1], arrays[2], n, m, width, length);
}

static void fill(Nest *nest, char *start, long bytes, unsigned long state) {
  for (char *p = start; p < start + bytes; p += nest->size) {
    long word = next(&state) % 199;
    double real = (word - 90) / 67.0;
    float single = real;
    memcpy(p, !nest->is_float ? (void *)&word : nest->size == 4 ? (void *)&single : (void *)&real, nest->size);
  }
}

int main(void) {
  unsigned long state = 1;
  for (int k = 0; k < 3; k++) {
    rooms[k] = (char *)mmap(0, ROOM + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mprotect(rooms[k], ROOM, PROT_READ | PROT_WRITE);
  }
  for (int number = 0; ours[number].run; number++)
    for (int trial = 0; trial < 2 * sizeof shapes / sizeof *shapes; trial++) {
      Nest *nest = &ours[number];
      long n = shapes[trial / 2][0], m = shapes[trial / 2][1], size = nest->size;
      long mode = trial % 2 ? next(&state) % 5 : 0, low = 1L << 40, high = 0;
      long width = mode == 1 ? next(&state) % (m + 3) : (n > m ? n : m) + 3 + next(&state) % 2;
      char *arrays[3], *starts[3];
      long bytes[3], results[2];
      for (int k = 0; k < 3; k++) lows[k] = 1L << 40, highs[k] = 0;
      touches = 0;
      if (call(&probe[number], rooms, n, m, width, 1L << 40) == -1) continue;
      for (int k = 0; k < 3; k++) {
        if (!highs[k]) lows[k] = 0;
        low = lows[k] < low ? lows[k] : low, high = highs[k] > high ? highs[k] : high;
      }
      if ((high - low + 6 * width + MARGIN) * size > ROOM) continue;
      for (int k = 0; k < 3; k++) {
        bytes[k] = (highs[k] - lows[k] + MARGIN) * size;
        starts[k] = next(&state) % 4 ? rooms[k] + ROOM - bytes[k] : rooms[k];
        arrays[k] = starts[k] + ((starts[k] == rooms[k] ? 0 : MARGIN) - lows[k]) * size;
        if (mode == 2 || (mode == 3 && k)) {
          starts[k] = rooms[1], bytes[k] = (high - low + 6 * width + MARGIN) * size;
          arrays[k] = starts[k] + (next(&state) % 3 * width + next(&state) % 3 * (next(&state) % 20) - low) * size;
        }
      }
      long length = mode == 4 ? high - next(&state) % (high / 2 + 2) : high;
      for (int side = 0; side < 2; side++) {
        for (int k = 0; k < 3; k++) fill(nest, starts[k], bytes[k], trial + k);
        results[side] = call(side ? nest : &reference[number], arrays, n, m, width, length);
        for (int k = 0; k < 3; k++)
          if (!side) memcpy(saved[k], starts[k], bytes[k]);
          else if (memcmp(saved[k], starts[k], bytes[k])) results[1] = ~results[0];
      }
      if (results[0] != results[1]) printf("nest%d: n %ld, m %ld, width %ld, mode %ld\n", number, n, m, width, mode);
    }
}
"""
_ELEMENTS = {"double": 8, "float": 4, "unsigned": 4, "unsigned long": 8, "unsigned char": 1}
_FLAGS = ["-w", "-ffp-contract=off"]


class Nest(NamedTuple):
    """Statements on the arrays `a`, `b` and `c`, of type T, and the sizes `n`, `m` and `width`, of type C."""

    text: str
    element: str = "double"
    counter: str = "long"


class Writer:
    """Writes one nest. Every counter lies between 1 and a size, so that a subscript one off is not negative."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.element = rng.choice(["double", "float", "unsigned", *_ELEMENTS])
        self.counter = rng.choice(["long", "long", "int", "int", "unsigned", "unsigned long"])
        self.wildness = rng.choice([0, 0, 0.1, 0.3])  # the chance of each choice that hinders transformations
        self.is_checked = rng.random() < 0.25
        self.width = rng.choice(["width", "width", "width", "(width + 1)", "144"])
        self.flat = rng.choice(["", "", "b", "c"])  # an array of one dimension
        self.in_place = rng.choice([0, 0, 0.1, 0.6])  # the chance that a load is from the array that is stored to
        self.limits = [rng.choice("nm") for _ in range(3)]  # the usual one at each depth, so that loops can be fused
        self.repeats = rng.random() < 0.25  # whether the outermost of three loops only repeats the others
        self.names = 0

    def is_wild(self) -> bool:
        return self.rng.random() < self.wildness

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def subscript(self, counter: str, counters: list[str]) -> str:
        if self.is_wild():
            return self.rng.choice(
                ["1", f"2 * {counter}", f"{counter} + {self.rng.choice(counters)}", f"n + m - {counter}"]
            )
        return counter + self.rng.choice(["", "", "", "", "", " + 1", " - 1"])

    def place(self, array: str, counters: list[str], in_order: bool = False) -> str:
        rng = self.rng
        if self.repeats and len(counters) == 3:
            counters = counters[1:]
        chosen = rng.sample(counters, 2) if len(counters) > 1 else ["1", counters[0]]
        if len(counters) > 1 and (in_order or rng.random() < 0.6):
            chosen.sort(key=counters.index)
        row, column = (self.subscript(counter, counters) for counter in chosen)
        index = column if array == self.flat else f"({row}) * {self.width} + {column}"
        return f"AT({array}, {f'CHECKED({index}, {rng.randrange(2, 99)})' if self.is_checked else index})"

    def value(self, counters: list[str], scalars: list[str], depth: int) -> str:
        rng = self.rng
        if depth == 0:
            if rng.random() < 0.25:
                return rng.choice([*scalars, *scalars, "(T)3", f"(T)(int){rng.choice(counters)}"])
            return self.place(rng.choice("a" if self.is_wild() or rng.random() < self.in_place else "bc"), counters)
        x, y = self.value(counters, scalars, depth - 1), self.value(counters, scalars, rng.randrange(depth))
        operation = rng.choice(["x + y", "x - y", "x * y", "x * y", "x / 2 + y"])
        return f"({{ T x = {x}, y = {y}; (T)({operation}); }})"

    def test(self, counters: list[str], scalars: list[str]) -> str:
        rng = self.rng
        if rng.random() < 0.4:
            left, right = rng.choice([*counters, "n"]), rng.choice([*counters, "2", "m"])
            return f"{left} {rng.choice(['<', '>', '!=', '=='])} {right}"
        # The probe cannot follow a test of the data, so it takes each to be true.
        x, y = self.value(counters, scalars, 0), self.value(counters, scalars, 1)
        return f"({{ T x = {x}, y = {y}; EITHER(x < y); }})"

    def assignment(self, counters: list[str], scalars: list[str]) -> str:
        rng = self.rng
        value = self.value(counters, scalars, rng.choice([0, 1, 1, 2]))
        if scalars and len(counters) > 1 and rng.random() < 0.4:
            statement = f"{scalars[-1]} {rng.choice(['+=', '+=', '-=', '='])} {value};"
        else:
            place = self.place(rng.choice("abc") if self.is_wild() else "a", counters, rng.random() < 0.7)
            statement = f"{{ T x = {value}; T *p = &{place}; *p {rng.choice(['=', '+=', '-=', '= *p / 2 +'])} x; }}"
        return f"if ({self.test(counters, scalars)}) {statement}" if rng.random() < 0.15 else statement

    def head(self, counter: str, counters: list[str]) -> str:
        rng = self.rng
        first, limit = "1", self.limits[len(counters)] if rng.random() < 0.8 else rng.choice("nm3")
        if counters and rng.random() < 0.25:
            outer = rng.choice(counters)
            first, limit = rng.choice(
                [(first, outer), (first, f"{outer} - 1"), (outer, limit), (f"{outer} + 1", limit)]
            )
        if self.is_wild():
            step = rng.choice([1, 2, 3])
            upward = f"for (C {counter} = {first}; {counter} <= {limit}; {counter} += {step})"
            return rng.choice([upward, f"for (C {counter} = {limit}; {counter} >= {first}; {counter}--)"])
        return f"for (C {counter} = {first}; {counter} < {limit} + 1; {counter}++)"

    def loop(self, counters: list[str], scalars: list[str], depth: int, total: str = "") -> str:
        """A nest of this depth. Its outer loop adds to `total`, if that is given."""
        rng, counter = self.rng, self.fresh("i")
        head, counters = self.head(counter, counters), [*counters, counter]
        body = [f"{total} += {self.value(counters, [], 1)};"] if total else []
        if depth == 1:
            body += [self.assignment(counters, scalars) for _ in range(rng.choice([1, 1, 1, 2]) - len(body))]
            if scalars and len(counters) > 1 and rng.random() < 0.1:
                body.append(f"if (!EITHER({scalars[-1]} < 40)) break;")
        elif rng.random() < 0.45:
            inner = self.fresh("s")
            body.append(f"T {inner} = {rng.choice(['0', '0', self.value(counters, scalars, 0)])};")
            body.append(self.loop(counters, [*scalars, inner], depth - 1, inner))
            if len(counters) == 1 and rng.random() < 0.3:
                body.append(rng.choice([f"total += {inner};", f"if ({inner} > total) total = {inner};"]))
            elif rng.random() < 0.3:
                body.append(self.loop(counters, [inner, *scalars[-1:]], depth - 1))
            else:
                body.append(f"{self.place('a', counters, True)} = {inner};")
        else:
            body += [self.assignment(counters, scalars) for _ in range(rng.random() < 0.25)]
            body += [
                self.loop(counters, scalars, rng.choice([1, depth - 1, depth - 1]))
                for _ in range(rng.choice([1, 1, 1, 2]))
            ]
            body += [self.assignment(counters, scalars) for _ in range(rng.random() < 0.15)]
        return f"{head} {{\n{' '.join(body)}}}"

    def nest(self) -> Nest:
        text = self.loop([], ["total"] if self.is_wild() else [], self.rng.choice([2, 3, 3]))
        return Nest(text, self.element, self.counter)


def random_nests(seed: str, count: int) -> list[Nest]:
    rng = random.Random(seed)
    return [Writer(rng).nest() for _ in range(count)]


def program(nests: list[Nest]) -> str:
    """A function for each nest, for `DRIVER` to call. The macro SIDE names their table."""
    parts, rows = [_START], []
    for number, (text, element, counter) in enumerate(nests):
        name = f"NAME(SIDE, _nest{number})"
        parts.append(f"""long {name}(void *a_, void *b_, void *c_, long n_, long m_, long width_, long length) {{
typedef {element} T; typedef {counter} C;
T *a = a_, *b = b_, *c = c_, total = 1; C n = n_, m = m_, width = width_;
{text}
long bits = 0; __builtin_memcpy(&bits, &total, sizeof total); return bits >> 1 & ~(1L << 63);
}}""")
        rows.append(f"{{{name}, {_ELEMENTS[element]}, {int(element in ('double', 'float'))}}},")
    return "\n".join([*parts, "struct { void *run; int size, is_float; } SIDE[] = {", *rows, "{0}};"])


def check_nests(toolchain: Toolchain, nests: list[Nest]) -> list[Remark]:
    """See that Lowtide's build of some nests leaves the same bits as the reference. Gives the remarks on it."""
    source, remarks = toolchain.file(".c", program(nests)), []
    reference = toolchain.gcc(source, "-O0", "-DSIDE=reference", *_FLAGS)
    probe = toolchain.gcc(source, "-O0", "-DSIDE=probe", "-DPROBE", *_FLAGS)
    module = toolchain.clang(source, *FRONT_END_FLAGS[2], "-DSIDE=ours", *_FLAGS)
    ours = toolchain.file(".o", toolchain.translate(module, remark=remarks.append))
    driver = toolchain.gcc(toolchain.file(".c", DRIVER))
    assert toolchain.run(toolchain.link(ours, reference, probe, driver)) == "", source
    return remarks
