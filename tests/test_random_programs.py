"""Random C++ programs, against GCC. They are dense in what the passes work on: tangled jumps, counted loops,
exceptions, pointers that may alias, accesses that overlap, and many live values. None has undefined behaviour.

Set LOWTIDE_SEEDS to a range such as 100:200 to search further.
"""

import random

import pytest

from tests.toolchain import Toolchain, seeds

TYPES = ["u8", "u16", "u32", "u64", "signed char", "short", "int", "int", "long", "bool", "__int128"]
CELLS = ["u8", "u16", "u32", "u32", "u64", "int", "short"]
PRELUDE = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef union { struct { u8 a; short b; u32 c; u64 d; }; u32 words[4]; u8 bytes[16]; } Record;
extern "C" int printf(const char *, ...);
u64 memory[48], trace; Record record; int global; volatile int zero;
__attribute__((noinline)) void note(u64 x) { trace = trace * 31 + x; }
__attribute__((noinline)) void may_throw(u64 x) { if (x % 5 == 1) throw (int)x; if (x % 16 == 2) throw (long)x; }
struct Guard { u64 x; ~Guard() { note(x); } };
"""
MAIN = """
int main(void) {
  for (int i = 0; i < 48; i++) memory[i] = i * 0x9e3779b97f4a7c15 >> i;
  for (int i = zero; i < 24; i++) {
    try { note(f3(i - 3, memory[i], memory + i % 5, memory + i % 3)); } catch (...) { note(1); }
    for (int j = 0; j < 48; j++) note(memory[j]);
    printf("%lx %x %lx %x\\n", trace, record.c, record.d, global);
  }
}
"""


class Function:
    """Each pointer has at least 32 words after it, and each jump that may go backwards spends a step."""

    def __init__(self, number: int, rng: random.Random) -> None:
        self.number = number
        self.rng = rng
        self.locals = {f"v{index}": rng.choice(TYPES) for index in range(rng.choice([2, 4, 14]))}
        self.labels = rng.randint(1, 3 + number)
        self.counters: list[str] = []
        self.throws = rng.random() < 0.6  # if not, it may use computed gotos, which cannot leave a `try`

    def text(self) -> str:
        lines = [f"{type_} {name} = {self.rng.choice(['a', 'b', '0', '1'])};" for name, type_ in self.locals.items()]
        lines += ["u64 array[36] = {b}; Record r = {.words = {(u32)a}}, s = record; int steps = 6; double x = a;"]
        lines += [f"l{label}: {self.block(2)}" for label in range(self.labels)]
        lines += [
            f"out: return r.d + s.c + array[1] + (long)x + {' * 3ul + '.join(f'(u64){name}' for name in self.locals)};"
        ]
        linkage = self.rng.choice(["static", "static", "", "__attribute__((noinline))"])
        return f"{linkage} u64 f{self.number}(int a, u64 b, u64 *p, u64 *q) {{\n" + "\n".join(lines) + "\n}"

    def pointer(self) -> str:
        return self.rng.choice(["p", "p", "q", "array", "memory", "memory + 1"])

    def index(self) -> str:
        if self.counters and self.rng.random() < 0.7:
            first, second = self.rng.choice(self.counters), self.rng.choice([*self.counters, "0", "1", "(a & 3)"])
            return f"{first} * {self.rng.randint(1, 2)} + {second}"
        return str(self.rng.randrange(3)) if self.rng.random() < 0.8 else f"{self.variable()} & 3"

    def variable(self) -> str:
        return self.rng.choice(["a", "b", *self.locals])

    def place(self) -> str:
        chance = self.rng.random()
        if chance < 0.5:
            return self.variable()
        if chance < 0.65:
            field = self.rng.choice(["a", "b", "c", "d", "words[0]", "words[3]", "bytes[5]"])
            return self.rng.choice([f"r.{field}", f"s.{field}", f"record.{field}", "global"])
        return f"(({self.rng.choice(CELLS)} *)({self.pointer()}))[{self.index()}]"

    def value(self, depth: int = 2) -> str:
        rng = self.rng
        if not depth or rng.random() < 0.3:
            return rng.choice([self.place(), self.place(), str(rng.choice([0, 1, 2, 7, -1, 255])), *self.counters])
        x, y, type_ = self.value(depth - 1), self.value(depth - 1), rng.choice(["u32", "u64"])
        forms = [f"({type_}){x} {op} ({type_}){y}" for op in "++-*&|^"]
        forms += [f"{x} >> ({y} & 15)", f"({type_}){x} << {rng.randrange(9)}", f"({rng.choice(TYPES)}){x}"]
        forms += [f"{self.condition(depth - 1)} ? {x} : {y}", f"({type_}){y} ? ({type_}){x} / ({type_}){y} : 3"]
        return f"({rng.choice(forms)})"

    def condition(self, depth: int = 1) -> str:
        rng = self.rng
        if depth and rng.random() < 0.3:
            return f"({self.condition(depth - 1)} {rng.choice(['&&', '||'])} {self.condition(depth - 1)})"
        other = rng.choice([self.value(0), str(rng.randint(-1, 3))])
        test = f"({rng.choice([self.variable(), self.value(depth)])} {rng.choice('< <= == != > &'.split())} {other})"
        return f"__builtin_expect(!!{test}, {rng.randrange(2)})" if rng.random() < 0.1 else test

    def block(self, depth: int) -> str:
        return "{ " + "\n".join(self.statement(depth) for _ in range(self.rng.randint(1, 3))) + " }"

    def statement(self, depth: int) -> str:
        rng = self.rng
        kinds = (
            ["assign"] * 6 + ["jump", "call", "bulk", "other"] + ["if", "if", "for", "for", "switch"] * 2 * bool(depth)
        )
        if self.throws:
            kinds += ["throw"] * 2 + ["try", "try", "guard"] * 2 * bool(depth)
        match rng.choice(kinds):
            case "assign":
                place = self.place()
                return f"{place} = {rng.choice(['', '', f'(u64){place} + '])}{self.value()};"
            case "jump":
                to, other = (f"l{rng.randrange(self.labels)}" for _ in range(2))
                if not self.throws and rng.random() < 0.4:
                    to = f"*({self.condition()} ? &&{to} : &&{other})"
                jump = f"{{ if (--steps < 0) goto out; goto {to}; }}"
                in_loops = ["break;", "continue;"] if self.counters else []
                return f"if ({self.condition()}) {rng.choice([jump, jump, *in_loops])}"
            case "call" if self.number and not self.counters:
                arguments = f"{self.value(1)}, {self.value(1)}, {self.pointer()}, {self.pointer()}"
                return f"{self.variable()} = f{rng.randrange(self.number)}({arguments});"
            case "bulk":
                size, to = rng.choice([1, 3, 8, 12, 16, 40]), f"(u8 *)({self.pointer()}) + {rng.choice([0, 0, 1, 8])}"
                moves = [f"__builtin_memmove({to}, {self.pointer()}, {size});", "r = s;", "s = record;", "record = r;"]
                return rng.choice([*moves, f"__builtin_memset({to}, {self.value(0)}, {size});"])
            case "if":
                return f"if ({self.condition()}) {self.block(depth - 1)}" + f" else {self.block(0)}" * rng.randrange(2)
            case "throw":
                return f"may_throw({self.value(1)});"
            case "try":
                body = f"{self.block(depth - 1)} may_throw({self.value(1)}); {self.block(0)}"
                handler = f"{self.variable()} = e; {self.block(0)}"
                return f"try {{ {body} }} catch ({rng.choice(['int', 'int', 'long'])} e) {{ {handler} }}"
            case "guard":
                return f"{{ Guard guard = {{(u64){self.value(1)}}}; {self.block(depth - 1)} }}"
            case "for":
                return self.loop(depth)
            case "switch":
                cases = [f"case {n}: {self.block(0)} {rng.choice(['break;', ''])}" for n in rng.sample(range(8), 4)]
                return f"switch ({rng.choice([self.variable(), f'{self.value(1)} & 7'])}) {{ {' '.join(cases)} }}"
        float_step = f"x = x * 0.5 + (short){self.value(1)};"
        return rng.choice([f"note({self.value(1)});", f"{rng.choice('pq')} = {self.pointer()};", float_step])

    def loop(self, depth: int) -> str:
        rng, i = self.rng, f"i{len(self.counters)}"
        limit = rng.choice([str(rng.randint(0, 9)), f"(int)({self.variable()} & 7)", "(global & 7)"])
        header = rng.choice(
            [
                f"{rng.choice(['int', 'int', 'u32', 'long'])} {i} = {rng.randrange(2)}; {i} < {limit}; {i}++",
                f"int {i} = 0; {i} <= {limit}; {i} += {rng.randint(1, 3)}",
                f"int {i} = {limit}; {i} > 0; {i}--",
            ]
        )
        self.counters.append(i)
        body = self.block(depth - 1)
        self.counters.pop()
        return f"for ({header}) {body}"


@pytest.mark.parametrize("seed", seeds(6))
def test_random_program(toolchain: Toolchain, seed: int) -> None:
    rng = random.Random(f"{toolchain.target} {seed}")
    source = toolchain.file(".cpp", "\n".join([PRELUDE, *(Function(n, rng).text() for n in range(4)), MAIN]))
    flags = ["-w", "-fno-strict-aliasing"]
    expected = toolchain.run(toolchain.link(toolchain.gcc(source, "-O0", *flags), cxx=True))
    level = 1 if seed % 6 == 0 else 2
    assert toolchain.run(toolchain.link(toolchain.compile_source(source, level, *flags), cxx=True)) == expected
