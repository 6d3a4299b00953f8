"""Random functions of vector IR, with no poison and no NaN in their results, and a program that prints those.

The functions read from memory that ends at a guard page.
"""

import random

INTEGERS = ["i8", "i16", "i32", "i64"]
FLOATS = ["float", "double"]
BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "float": 32, "double": 64}
ROOM = 512  # bytes, for the largest vector, and of the input
COUNTS = [1, 2, 3, 4, 8, 16, 32, 64]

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
        return self.rng.choice(
            [bits // max(BITS[element], 8) for bits in (128, 256, 512)] * 2 + [2, 3, 4, 8, 16]
        ), element

    def constant(self, shape: Shape, low: int = -130, high: int = 130) -> str:
        if shape[1] == "i8":
            low, high = max(low, -128), min(high, 127)
        values = [self.rng.randint(low, high) for _ in range(shape[0])]
        values = values if self.rng.random() < 0.4 else values[:1] * shape[0]
        return "<" + ", ".join(f"{shape[1]} {value}{'.0' * (shape[1] in FLOATS)}" for value in values) + ">"

    def load(self, type_: str) -> str:
        count, _, element = type_.strip("<>").rpartition(" x ")
        last = ROOM - int(count or 1) * BITS[element] // 8
        offset = self.rng.choice([last, self.rng.randint(0, last), self.rng.randint(0, last) & -16])
        address = self.emit(f"getelementptr i8, ptr %in, i64 {offset}")
        return self.emit(f"load {type_}, ptr {address}, align {1 if offset % 16 else 16}")

    def splat(self, shape: Shape, scalar: str) -> str:
        first = self.emit(f"insertelement {spelt(shape)} poison, {shape[1]} {scalar}, i32 0")
        return self.emit(
            f"shufflevector {spelt(shape)} {first}, {spelt(shape)} poison, <{shape[0]} x i32> zeroinitializer"
        )

    def convert(self, word: str, source: Shape, x: str, shape: Shape) -> str:
        return self.emit(f"{word} {spelt(source)} {x} to {spelt(shape)}")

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
            if self.rng.random() < 0.1:
                return self.splat(shape, self.scalar(shape[1]))
            if shape[1] in INTEGERS:
                return self.load(spelt(shape))
            return self.emit(
                f"sitofp {spelt((shape[0], 'i16'))} {self.load(spelt((shape[0], 'i16')))} to {spelt(shape)}"
            )
        own = [self.floats, self.to_float] if shape[1] in FLOATS else [self.integers, self.shift, self.to_integer]
        own += [self.fused] if shape[1] in FLOATS else [self.rng.choice([self.logic, self.logic, self.average])]
        shared = [self.shuffle, self.shuffle, self.select, self.select, self.insert, self.merge, self.masked_store]
        shared += [self.masked_load] if shape[1] in INTEGERS else []
        return self.rng.choice([*own, *own, *shared])(shape, depth - 1)

    def logic(self, shape: Shape, depth: int) -> str:
        """A tree of bitwise operations on a few values."""
        ones = "<" + ", ".join([f"{shape[1]} -1"] * shape[0]) + ">"
        values = [self.value(shape, depth), self.value(shape, 0), self.value(shape, 0), ones]
        result = values[0]
        for _ in range(self.rng.randint(1, 4)):
            word = self.rng.choice(["and", "or", "xor"])
            result = self.emit(f"{word} {spelt(shape)} {result}, {self.rng.choice(values)}")
        return result

    def average(self, shape: Shape, depth: int) -> str:
        wide = shape[0], f"i{min(2 * BITS[shape[1]], 64)}"
        if wide == shape:
            return self.integers(shape, depth)
        x, y = [self.convert("zext", shape, self.value(shape, own), wide) for own in (depth, 0)]
        one = self.constant(wide, 1, 1)
        total = self.emit(f"add {spelt(wide)} {self.emit(f'add {spelt(wide)} {x}, {y}')}, {one}")
        return self.convert("trunc", wide, self.emit(f"lshr {spelt(wide)} {total}, {one}"), shape)

    def fused(self, shape: Shape, depth: int) -> str:
        """The product is exact, so it does not matter whether it is rounded before the sum."""
        bytes_ = shape[0], "i8"
        x, y = [self.convert("sitofp", bytes_, self.value(bytes_, 0), shape) for _ in range(2)]
        product = self.emit(f"fmul contract {spelt(shape)} {x}, {self.rng.choice([y, self.constant(shape)])}")
        x, y = self.rng.sample([product, self.value(shape, depth)], 2)
        return self.emit(f"{self.rng.choice(['fadd', 'fsub'])} contract {spelt(shape)} {x}, {y}")

    def pointers(self, base: str, shape: Shape) -> str:
        """A vector of addresses of lanes, among the first 32 after a base."""
        indices = shape[0], self.rng.choice(["i32", *INTEGERS])
        numbers = self.emit(f"and {spelt(indices)} {self.value(indices, 0)}, {self.constant(indices, 31, 31)}")
        step = self.rng.choice([shape[1], shape[1], "i8", "[12 x i8]"])
        return self.emit(f"getelementptr {step}, ptr {base}, {spelt(indices)} {numbers}")

    def masked_load(self, shape: Shape, depth: int) -> str:
        """A gather, or a load whose last lanes lie in the guard page and are masked out."""
        count, type_, mask = shape[0], spelt(shape), self.mask(shape[0], depth)
        if self.rng.random() < 0.5:
            name, where = f"gather.{suffix(shape)}.v{count}p0", f"<{count} x ptr> {self.pointers('%in', shape)}"
        else:
            inside = self.rng.randint(1, count)
            lanes = ", ".join(f"i1 {int(lane < inside)}" for lane in range(count))
            mask = self.emit(f"and <{count} x i1> {mask}, <{lanes}>")
            address = self.emit(f"getelementptr i8, ptr %in, i64 {ROOM - inside * BITS[shape[1]] // 8}")
            name, where = f"load.{suffix(shape)}.p0", f"ptr {address}"
        otherwise = self.rng.choice(["zeroinitializer", self.value(shape, 0)])
        return self.emit(
            f"call {type_} @llvm.masked.{name}({where}, i32 1, <{count} x i1> {mask}, {type_} {otherwise})"
        )

    def masked_store(self, shape: Shape, depth: int) -> str:
        """Store some lanes over a vector in memory, and read that back."""
        count, type_, kind = shape[0], spelt(shape), self.rng.choice(["store", "compressstore", "scatter"])
        old, new, mask = self.value(shape, 0), self.value(shape, depth), self.mask(count, 0)
        name, where = f"{kind}.{suffix(shape)}", "ptr %slot"
        if kind == "store":
            name, where = name + ".p0", "ptr %slot, i32 1"
        elif kind == "scatter" and shape[1] in INTEGERS:
            name, where = f"{name}.v{count}p0", f"<{count} x ptr> {self.pointers('%slot', shape)}, i32 1"
        else:
            name = f"compressstore.{suffix(shape)}"
        self.lines.append(f"  store {type_} {old}, ptr %slot")
        self.lines.append(f"  call void @llvm.masked.{name}({type_} {new}, {where}, <{count} x i1> {mask})")
        return self.emit(f"load {type_}, ptr %slot")

    def widened_sum(self, element: str) -> str:
        """A sum of narrow values, of their products or of their distances."""
        shape = self.rng.choice([8, 16, 32, 64]), element
        terms = []
        for _ in range(2):
            narrow = shape[0], self.rng.choice(["i8", "i8", "i16"])
            terms.append(self.convert(self.rng.choice(["sext", "zext", "zext"]), narrow, self.value(narrow, 0), shape))
        word = self.rng.choice(["mul", "sub", ""])
        total = self.emit(f"{word} {spelt(shape)} {terms[0]}, {terms[1]}") if word else terms[0]
        if word == "sub":
            total = self.emit(f"call {spelt(shape)} @llvm.abs.{suffix(shape)}({spelt(shape)} {total}, i1 false)")
        return self.call("vector.reduce.add", element, shape, total)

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
        if self.rng.random() < 0.15:
            name = self.rng.choice(["abs", "ctlz", "cttz"])
            return self.emit(f"call {spelt(shape)} @llvm.{name}.{suffix(shape)}({spelt(shape)} {x}, i1 false)")
        return self.emit(f"{self.rng.choice(['add', 'sub', 'mul', 'and', 'or', 'xor'])} {spelt(shape)} {x}, {y}")

    def shift(self, shape: Shape, depth: int) -> str:
        x, count, word = self.value(shape, depth), self.constant(shape, 0, BITS[shape[1]] - 1), self.rng.random()
        if self.rng.random() < 0.3:
            most = self.constant(shape, BITS[shape[1]] - 1, BITS[shape[1]] - 1)
            count = self.emit(f"and {spelt(shape)} {self.value(shape, 0)}, {most}")
        if word < 0.15:
            return self.call("fshl", spelt(shape), shape, x, x, count)
        if word < 0.4:
            division = self.rng.choice(["sdiv", "udiv", "srem", "urem"])
            return self.emit(f"{division} {spelt(shape)} {x}, {self.constant(shape, 1, self.rng.choice([4, 9, 130]))}")
        if word < 0.55:
            count = self.splat(shape, self.emit(f"and {shape[1]} {self.scalar(shape[1])}, {BITS[shape[1]] - 1}"))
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
        element = self.rng.choice([other for other in INTEGERS + FLOATS + ["i1"] if other != shape[1]])
        word = {"float": "fpext", "double": "fptrunc"}.get(element) or self.rng.choice(["sitofp", "uitofp"])
        return self.emit(
            f"{word} {spelt((shape[0], element))} {self.value((shape[0], element), depth)} to {spelt(shape)}"
        )

    def to_integer(self, shape: Shape, depth: int) -> str:
        count, element = shape[0], self.rng.choice([other for other in BITS if other != shape[1]])
        source, bits = (count, element), count * BITS[shape[1]]
        if (
            self.rng.random() < 0.3
            and element != "i1"
            and bits % BITS[element] == 0
            and bits // BITS[element] in COUNTS
        ):
            source = bits // BITS[element], element
            return self.emit(f"bitcast {spelt(source)} {self.value(source, depth)} to {spelt(shape)}")
        if element in FLOATS:
            small = self.emit(f"fdiv {spelt(source)} {self.value(source, 0)}, {self.constant(source, 300, 400)}")
            if self.rng.random() < 0.5:
                return self.convert("fptoui", source, self.call("fabs", spelt(source), source, small), shape)
            return self.convert("fptosi", source, small, shape)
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
                lambda i: i + k % n,
                lambda i: i ^ k,
                lambda i: i ^ k % 4,
                lambda i: 3 * i + k % 3,
                lambda i: i // 2 + i % 2 * n + k % 2 * n // 2,
                lambda i: i // 4 * 4 + i % 4 // 2 + i % 2 * n,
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
            if self.rng.random() < 0.5:
                x = self.emit(f"xor {type_} {self.emit(f'freeze {type_} {x}')}, {self.constant((count, 'i1'), 1, 1)}")
            logic = [f"{word} {type_} {x}, {y}" for word in ("and", "or", "xor")]
            return self.emit(self.rng.choice([*logic, f"select {type_} {x}, {type_} {y}, {type_} zeroinitializer"]))
        if depth > 0 and choice < 0.4:
            return self.rng.choice([self.shuffle, self.merge])((count, "i1"), depth - 1)
        if choice > 0.95:
            bits = self.load("i64") if count == 64 else self.emit(f"trunc i64 {self.load('i64')} to i{count}")
            return self.emit(f"bitcast i{count} {bits} to {type_}")
        shape = count, self.rng.choice(INTEGERS + FLOATS)
        x, y = self.value(shape, depth - 1), self.value(shape, 0)
        if shape[1] in FLOATS:
            y = self.emit(f"insertelement {spelt(shape)} {y}, {shape[1]} 0x7FF8000000000000, i32 0")
        elif choice > 0.85:
            return self.emit(f"trunc {spelt(shape)} {x} to {type_}")
        if shape[1] in INTEGERS and self.rng.random() < 0.15:
            common = self.emit(f"and {spelt(shape)} {x}, {y}")
            return self.emit(f"icmp {self.rng.choice(['eq', 'ne'])} {spelt(shape)} {common}, zeroinitializer")
        if self.rng.random() < 0.4:
            return self.compare(shape, *self.rng.sample([x, self.rng.choice([y, y, "zeroinitializer"])], 2))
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
        first, second = self.rng.sample([x, self.rng.choice([y, y, "zeroinitializer"])], 2)
        chosen = self.emit(f"select {condition}, {spelt(shape)} {first}, {spelt(shape)} {second}")
        if shape[1] in FLOATS or self.rng.random() < 0.7:
            return chosen
        return self.emit(f"{self.rng.choice(['add', 'sub'])} {spelt(shape)} {y}, {chosen}")

    def insert(self, shape: Shape, depth: int) -> str:
        vector = self.value(shape, depth)
        for _ in range(self.rng.choice([1, 2, min(shape[0], 8)])):
            other, choice = self.shape([shape[1]]), self.rng.random()
            if choice < 0.4:
                x = self.emit(
                    f"extractelement {spelt(other)} {self.value(other, 0)}, i32 {self.rng.randrange(other[0])}"
                )
            elif choice < 0.55 and shape[1] in INTEGERS:
                name = self.rng.choice("add mul and or xor smin smax umin umax".split())
                x = self.call(f"vector.reduce.{name}", shape[1], other, self.value(other, 0))
            elif choice < 0.62 and shape[1] in INTEGERS:
                some = self.call("vector.reduce.or", "i1", (other[0], "i1"), self.mask(other[0], 1))
                x = self.emit(f"zext i1 {some} to {shape[1]}")
            elif choice > 0.85 and shape[1] in INTEGERS[2:]:
                x = self.widened_sum(shape[1])
            elif choice < 0.7 and shape[1] in INTEGERS[2:] and other[0] < BITS[shape[1]]:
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
        condition = self.emit(f"icmp slt i8 {self.load('i8')}, 0")
        if choice > 0.8:
            masks = self.rng.choice(COUNTS[1:]), "i1"
            condition = self.call(f"vector.reduce.{self.rng.choice(['or', 'and'])}", "i1", masks, self.value(masks, 1))
        start, name = self.block, f"b{len(self.lines)}"
        self.lines.append(f"  br i1 {condition}, label %{name}, label %{name}.end\n{name}:")
        self.block = name
        y = self.value(shape, 0)
        self.lines.append(f"  br label %{name}.end\n{name}.end:")
        self.block = f"{name}.end"
        return self.emit(f"phi {type_} [{x}, %{start}], [{y}, %{name}]")


def program(seed: str, functions: int) -> str:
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
        calls.append(f"  call void @show(ptr @f{number}, ptr %in)")
    shapes = [(count, element) for count in COUNTS for element in INTEGERS + FLOATS]
    parts += [f"define internal {spelt(s)} @same.{suffix(s)}({spelt(s)} %x) {{ ret {spelt(s)} %x }}" for s in shapes]
    data = "".join(f"\\{rng.choice([rng.randrange(256)] * 3 + [0, 127, 128, 255]):02X}" for _ in range(ROOM))
    return "\n".join([*parts, f'@data = global [{ROOM} x i8] c"{data}"', _SHOW, _MAIN, *calls, "ret i32 0 }"])


_MAIN = f"""
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @mprotect(ptr, i64, i32)

define i32 @main() {{
  %pages = call ptr @mmap(ptr null, i64 131072, i32 3, i32 34, i32 -1, i64 0)
  %guard = getelementptr i8, ptr %pages, i64 65536
  call i32 @mprotect(ptr %guard, i64 65536, i32 0)
  %in = getelementptr i8, ptr %guard, i64 -{ROOM}
  call void @llvm.memcpy.p0.p0.i64(ptr %in, ptr @data, i64 {ROOM}, i1 false)"""
_SHOW = f"""
@out = global [{ROOM} x i8] zeroinitializer
@format = constant [5 x i8] c"%lx \\00"
declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

define void @show(ptr %function, ptr %in) noinline {{
entry:
  call void @llvm.memset.p0.i64(ptr @out, i8 0, i64 {ROOM}, i1 false)
  call void %function(ptr %in, ptr @out)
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
