"""Random functions of vector IR, with no poison and no NaN in their results, and a program that prints those."""

import random

INTEGERS = ["i8", "i16", "i32", "i64"]
FLOATS = ["float", "double"]
BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "float": 32, "double": 64}
ROOM = 128  # bytes, for the largest vector

Shape = tuple[int, str]


def spelt(shape: Shape) -> str:
    return f"<{shape[0]} x {shape[1]}>"


def suffix(shape: Shape) -> str:
    return f"v{shape[0]}{'f' if shape[1] in FLOATS else 'i'}{BITS[shape[1]]}"


class Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.lines: list[str] = []
        self.block = "entry"

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def shape(self, elements: list[str]) -> Shape:
        element = self.rng.choice(elements)
        return self.rng.choice([128 // BITS[element]] * 4 + [2, 3, 4, 8, 16]), element

    def constant(self, shape: Shape, low: int = -130, high: int = 130) -> str:
        if shape[1] == "i8":
            low, high = max(low, -128), min(high, 127)
        values = [self.rng.randint(low, high) for _ in range(shape[0])]
        values = values if self.rng.random() < 0.4 else values[:1] * shape[0]
        return "<" + ", ".join(f"{shape[1]} {value}{'.0' * (shape[1] in FLOATS)}" for value in values) + ">"

    def load(self, type_: str) -> str:
        address = self.emit(f"getelementptr i8, ptr %in, i64 {self.rng.randrange(ROOM)}")
        return self.emit(f"load {type_}, ptr {address}, align 1")

    def scalar(self, element: str) -> str:
        return self.emit(f"sitofp i8 {self.load('i8')} to {element}") if element in FLOATS else self.load(element)

    def call(self, name: str, result: str, shape: Shape, *operands: str) -> str:
        return self.emit(
            f"call {result} @llvm.{name}.{suffix(shape)}({', '.join(f'{spelt(shape)} {x}' for x in operands)})"
        )

    def value(self, shape: Shape, depth: int) -> str:
        if shape[1] == "i1":
            return self.mask(shape[0], depth)
        if depth <= 0:
            if self.rng.random() < 0.15:
                return self.constant(shape)
            if shape[1] in INTEGERS:
                return self.load(spelt(shape))
            return self.emit(
                f"sitofp {spelt((shape[0], 'i16'))} {self.load(spelt((shape[0], 'i16')))} to {spelt(shape)}"
            )
        own = [self.floats, self.to_float] if shape[1] in FLOATS else [self.integers, self.shift, self.to_integer]
        return self.rng.choice([*own, *own, self.shuffle, self.shuffle, self.select, self.insert, self.merge])(
            shape, depth - 1
        )

    def integers(self, shape: Shape, depth: int) -> str:
        x, y = self.value(shape, depth), self.value(shape, depth - 1)
        if self.rng.random() < 0.3:
            names = ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
            return self.call(self.rng.choice(names), spelt(shape), shape, x, y)
        if self.rng.random() < 0.15 and shape[1] != "i8":
            half, word = (shape[0], f"i{BITS[shape[1]] // 2}"), self.rng.choice(["sext", "zext"])
            x, y = [self.emit(f"{word} {spelt(half)} {self.value(half, 0)} to {spelt(shape)}") for _ in range(2)]
            return self.emit(f"mul {spelt(shape)} {x}, {y}")
        if self.rng.random() < 0.15:
            name = self.rng.choice(["ctpop", "bswap"][: 1 + (shape[1] != "i8")])
            return self.call(name, spelt(shape), shape, x)
        return self.emit(f"{self.rng.choice(['add', 'sub', 'mul', 'and', 'or', 'xor'])} {spelt(shape)} {x}, {y}")

    def shift(self, shape: Shape, depth: int) -> str:
        x, count, word = self.value(shape, depth), self.constant(shape, 0, BITS[shape[1]] - 1), self.rng.random()
        if word < 0.15:
            return self.call("fshl", spelt(shape), shape, x, x, count)
        if word < 0.4:
            division = self.rng.choice(["sdiv", "udiv", "srem", "urem"])
            return self.emit(f"{division} {spelt(shape)} {x}, {self.constant(shape, 1, self.rng.choice([4, 9, 130]))}")
        if word < 0.55:
            one = self.emit(f"and {shape[1]} {self.scalar(shape[1])}, {BITS[shape[1]] - 1}")
            first = self.emit(f"insertelement {spelt(shape)} poison, {shape[1]} {one}, i32 0")
            count = self.emit(
                f"shufflevector {spelt(shape)} {first}, {spelt(shape)} poison, <{shape[0]} x i32> zeroinitializer"
            )
        return self.emit(f"{self.rng.choice(['shl', 'lshr', 'ashr'])} {spelt(shape)} {x}, {count}")

    def floats(self, shape: Shape, depth: int) -> str:
        x, word = self.value(shape, depth), self.rng.choice("fadd fsub fmul fdiv fneg sqrt".split())
        if word == "sqrt":
            return self.call(word, spelt(shape), shape, self.call("fabs", spelt(shape), shape, x))
        if word == "fneg":
            return self.emit(f"fneg {spelt(shape)} {x}")
        y = self.constant(shape, 1) if word == "fdiv" else self.value(shape, 0)
        return self.emit(f"{word} {spelt(shape)} {x}, {y}")

    def to_float(self, shape: Shape, depth: int) -> str:
        element = self.rng.choice([other for other in INTEGERS[:3] + FLOATS + ["i1"] if other != shape[1]])
        word = {"float": "fpext", "double": "fptrunc"}.get(element) or self.rng.choice(["sitofp", "uitofp"])
        return self.emit(
            f"{word} {spelt((shape[0], element))} {self.value((shape[0], element), depth)} to {spelt(shape)}"
        )

    def to_integer(self, shape: Shape, depth: int) -> str:
        count, element = shape[0], self.rng.choice([other for other in BITS if other != shape[1]])
        source, bits = (count, element), count * BITS[shape[1]]
        if self.rng.random() < 0.3 and element != "i1" and bits % BITS[element] == 0 and bits <= 16 * BITS[element]:
            source = bits // BITS[element], element
            return self.emit(f"bitcast {spelt(source)} {self.value(source, depth)} to {spelt(shape)}")
        if element in FLOATS:
            small = self.emit(f"fdiv {spelt(source)} {self.value(source, 0)}, {self.constant(source, 300, 400)}")
            return self.emit(f"fptosi {spelt(source)} {small} to {spelt(shape)}")
        word = "trunc" if BITS[element] > BITS[shape[1]] else self.rng.choice(["sext", "zext"])
        return self.emit(f"{word} {spelt(source)} {self.value(source, depth)} to {spelt(shape)}")

    def shuffle(self, shape: Shape, depth: int) -> str:
        rng, count = self.rng, shape[0]
        source = rng.choice([shape, shape, shape, self.shape([shape[1]])])
        n, k, group = source[0], rng.randrange(2 * source[0]), rng.choice([1, 2, 4])
        pick = rng.choice(
            [
                lambda i: rng.randrange(2 * n),
                lambda i: rng.randrange(n),
                lambda i: k,
                lambda i: i + k,
                lambda i: i ^ k,
                lambda i: n - 1 - i,
                lambda i: 2 * i + k % 2,
                lambda i: i + n * rng.randrange(2),
                lambda i: i % 2 * n + i // 2 * 2 + k % 2,
                lambda i: i // group % 2 * n + i // (2 * group) * group + i % group + k % 2 * n // 2,
            ]
        )
        picks = ", ".join(f"i32 {pick(i) % (2 * n)}" for i in range(count))
        x, y = self.value(source, depth), rng.choice([self.value(source, 0)] * 3 + ["zeroinitializer"])
        return self.emit(f"shufflevector {spelt(source)} {x}, {spelt(source)} {y}, <{count} x i32> <{picks}>")

    def compare(self, shape: Shape, x: str, y: str) -> str:
        if shape[1] in FLOATS:
            predicate = self.rng.choice("oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno".split())
            return self.emit(f"fcmp {predicate} {spelt(shape)} {x}, {y}")
        return self.emit(
            f"icmp {self.rng.choice('eq ne slt sle sgt sge ult ule ugt uge'.split())} {spelt(shape)} {x}, {y}"
        )

    def mask(self, count: int, depth: int) -> str:
        type_, choice = spelt((count, "i1")), self.rng.random()
        if depth > 0 and choice < 0.3:
            x, y = self.mask(count, depth - 1), self.mask(count, 0)
            logic = [f"{word} {type_} {x}, {y}" for word in ("and", "or", "xor")]
            return self.emit(self.rng.choice([*logic, f"select {type_} {x}, {type_} {y}, {type_} zeroinitializer"]))
        if depth > 0 and choice < 0.4:
            return self.rng.choice([self.shuffle, self.merge])((count, "i1"), depth - 1)
        shape = count, self.rng.choice(INTEGERS + FLOATS)
        x, y = self.value(shape, depth - 1), self.value(shape, 0)
        if shape[1] in FLOATS:
            y = self.emit(f"insertelement {spelt(shape)} {y}, {shape[1]} 0x7FF8000000000000, i32 0")
        elif choice > 0.9:
            return self.emit(f"trunc {spelt(shape)} {x} to {type_}")
        lane = self.emit(f"extractelement {spelt(shape)} {x}, i32 {count - 1}")  # so that some are equal
        return self.compare(
            shape, x, self.emit(f"insertelement {spelt(shape)} {y}, {shape[1]} {lane}, i32 {count - 1}")
        )

    def select(self, shape: Shape, depth: int) -> str:
        x, y, choice = self.value(shape, depth), self.value(shape, 0), self.rng.random()
        if choice < 0.15:
            condition = "i1 " + self.emit(f"icmp slt i8 {self.load('i8')}, 0")
        else:
            condition = f"<{shape[0]} x i1> {self.compare(shape, x, y) if choice < 0.5 else self.mask(shape[0], depth)}"
        x, y = self.rng.sample([x, y], 2)
        return self.emit(f"select {condition}, {spelt(shape)} {x}, {spelt(shape)} {y}")

    def insert(self, shape: Shape, depth: int) -> str:
        vector = self.value(shape, depth)
        for _ in range(self.rng.choice([1, 2, shape[0]])):
            other, choice = self.shape([shape[1]]), self.rng.random()
            if choice < 0.4:
                x = self.emit(
                    f"extractelement {spelt(other)} {self.value(other, 0)}, i32 {self.rng.randrange(other[0])}"
                )
            elif choice < 0.55 and shape[1] in INTEGERS:
                name = self.rng.choice("add mul and or xor smin smax umin umax".split())
                x = self.call(f"vector.reduce.{name}", shape[1], other, self.value(other, 0))
            elif choice < 0.7 and shape[1] in INTEGERS[2:]:
                bits = self.emit(f"bitcast <{other[0]} x i1> {self.mask(other[0], 0)} to i{other[0]}")
                x = self.emit(f"zext i{other[0]} {bits} to {shape[1]}")
            else:
                x = self.scalar(shape[1])
            vector = self.emit(
                f"insertelement {spelt(shape)} {vector}, {shape[1]} {x}, i32 {self.rng.randrange(shape[0])}"
            )
        return vector

    def merge(self, shape: Shape, depth: int) -> str:
        """Through a phi, a call, or a slot with one lane changed in memory."""
        x, type_, choice = self.value(shape, depth), spelt(shape), self.rng.random()
        if choice < 0.3 and shape[1] != "i1":
            self.lines.append(f"  store {type_} {x}, ptr %slot")
            address = self.emit(f"getelementptr {shape[1]}, ptr %slot, i64 {self.rng.randrange(shape[0])}")
            self.lines.append(f"  store {shape[1]} {self.scalar(shape[1])}, ptr {address}")
            return self.emit(f"load {type_}, ptr %slot")
        if choice < 0.6 and shape[1] != "i1":
            return self.emit(f"call {type_} @same.{suffix(shape)}({type_} {x}){' noinline' * (choice < 0.45)}")
        start, name = self.block, f"b{len(self.lines)}"
        condition = self.emit(f"icmp slt i8 {self.load('i8')}, 0")
        self.lines.append(f"  br i1 {condition}, label %{name}, label %{name}.end\n{name}:")
        self.block = name
        y = self.value(shape, 0)
        self.lines.append(f"  br label %{name}.end\n{name}.end:")
        self.block = f"{name}.end"
        return self.emit(f"phi {type_} [{x}, %{start}], [{y}, %{name}]")


def program(seed: int, functions: int) -> str:
    """It prints a line for each function."""
    rng, parts, calls = random.Random(seed), [], []
    for number in range(functions):
        writer = Writer(rng)
        shape = writer.shape(INTEGERS + FLOATS)
        result = writer.value(shape, rng.randint(1, 3))
        parts += [
            f"define void @f{number}(ptr %in, ptr %out) noinline {{\nentry:",
            f"  %slot = alloca [{ROOM} x i8], align {ROOM}",
        ]
        parts += [*writer.lines, f"  store {spelt(shape)} {result}, ptr %out, align 1\n  ret void\n}}"]
        calls.append(f"  call void @show(ptr @f{number})")
    shapes = [(count, element) for count in (1, 2, 3, 4, 8, 16) for element in INTEGERS + FLOATS]
    parts += [f"define internal {spelt(s)} @same.{suffix(s)}({spelt(s)} %x) {{ ret {spelt(s)} %x }}" for s in shapes]
    data = "".join(f"\\{rng.choice([rng.randrange(256)] * 3 + [0, 127, 128, 255]):02X}" for _ in range(3 * ROOM))
    return "\n".join(
        [*parts, f'@in = global [{3 * ROOM} x i8] c"{data}"', _SHOW, "define i32 @main() {", *calls, "ret i32 0 }"]
    )


_SHOW = f"""
@out = global [{ROOM} x i8] zeroinitializer
@format = constant [5 x i8] c"%lx \\00"
declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

define void @show(ptr %function) noinline {{
entry:
  call void @llvm.memset.p0.i64(ptr @out, i8 0, i64 {ROOM}, i1 false)
  call void %function(ptr @in, ptr @out)
  br label %loop
loop:
  %at = phi i64 [0, %entry], [%next, %loop]
  %address = getelementptr i8, ptr @out, i64 %at
  %word = load i64, ptr %address, align 1
  call i32 (ptr, ...) @printf(ptr @format, i64 %word)
  %next = add i64 %at, 8
  %more = icmp ult i64 %next, {ROOM}
  br i1 %more, label %loop, label %done
done:
  call i32 @putchar(i32 10)
  ret void
}}
"""
