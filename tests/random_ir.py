"""Well-defined random programs in LLVM IR, for what C reaches seldom or never.

They have irreducible loops, computed gotos, exceptions, overlapping accesses of mixed widths, long
argument lists and more live values than registers. Variables are slots, so the generator needs no phis.
"""

import random

INTEGERS = ["i1", "i8", "i16", "i24", "i32", "i32", "i32", "i64", "i64", "i64", "i65", "i128"]
FLOATS = ["float", "double"]
IN_MEMORY = ["i8", "i16", "i32", "i32", "i64", "i64", "i128"]
PREDICATES = "eq ne ult ule ugt uge slt sle sgt sge".split()

PRELUDE = """
@memory = internal global [96 x i8] zeroinitializer, align 16
@hash = internal global i64 0
@steps = internal global i32 0
@format = private constant [6 x i8] c"%llx\\0A\\00"
@_ZTIi = external constant ptr
declare i32 @printf(ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i64 @llvm.fptosi.sat.i64.f32(float)
declare i64 @llvm.fptosi.sat.i64.f64(double)

define internal void @note(i64 %x) noinline {
  %old = load i64, ptr @hash
  %mixed = mul i64 %old, 1099511628211
  %new = xor i64 %mixed, %x
  store i64 %new, ptr @hash
  ret void
}

define internal void @throw_if(i1 %wanted) {
  br i1 %wanted, label %throw, label %stay
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
stay:
  ret void
}
"""


def width(type_):
    return int(type_[1:])


class Function:
    def __init__(self, rng, name, callees):
        self.rng, self.name, self.callees = rng, name, callees
        self.result = rng.choice(INTEGERS + FLOATS)
        self.parameters = rng.choices(INTEGERS + FLOATS, k=rng.choice([0, 1, 2, 3, 12]))
        self.variables = self.parameters + rng.choices(INTEGERS + FLOATS, k=rng.choice([2, 5, 10, 24]))
        self.block_count = rng.choice([1, 2, 4, 8, 16])
        self.has_computed_goto = rng.random() < 0.15
        self.lines, self.count = [], 0

    def emit(self, text):
        self.count += 1
        self.lines.append(f"  %t{self.count} = {text}")
        return f"%t{self.count}"

    def label(self):
        self.count += 1
        return f"l{self.count}"

    def convert(self, value, old, new):
        if old in FLOATS and old != new:  # through an integer, so that no NaN's bits are seen
            value = self.emit(f"call i64 @llvm.fptosi.sat.i64.f{32 if old == 'float' else 64}({old} {value})")
            old = "i64"
        if old == new:
            return value
        if new in FLOATS:
            return self.emit(f"sitofp i32 {self.convert(value, old, 'i32')} to {new}")
        how = "trunc" if width(new) < width(old) else self.rng.choice(["zext", "sext"])
        return self.emit(f"{how} {old} {value} to {new}")

    def constant(self, type_):
        if type_ in FLOATS:
            return self.rng.choice(["0.0", "1.0", "-2.5", "8.0"])
        bits = width(type_)
        value = self.rng.choice([0, 1, 1, 2, 3, 8, 255, -1, 1 << bits - 1, self.rng.getrandbits(bits)])
        return str(value % (1 << bits))

    def address(self):
        base = self.rng.choice(["@memory", "%record", "%copy", "%array"])
        offset = self.rng.choice([0, 0, 4, 8, 8, 12, 16, 3])
        if base in ("@memory", "%array") and self.rng.random() < 0.4:
            offset = self.emit(f"and i64 {self.value('i64', 0)}, 12")
        return self.emit(f"getelementptr i8, ptr {base}, i64 {offset}")

    def condition(self, depth):
        type_ = self.rng.choice(self.variables)
        left = self.value(type_, depth)
        right = self.constant(type_) if self.rng.random() < 0.6 else self.value(type_, depth)
        if type_ in FLOATS:
            return self.emit(f"fcmp {self.rng.choice('oeq une olt uge ogt ule one'.split())} {type_} {left}, {right}")
        return self.emit(f"icmp {self.rng.choice(PREDICATES)} {type_} {left}, {right}")

    def value(self, type_, depth):
        rng, roll = self.rng, self.rng.random()
        if depth and roll < 0.6:
            return self.arithmetic(type_, self.value(type_, depth - 1), self.value(type_, rng.randrange(depth)))
        if depth and roll < 0.7:
            test, left, right = self.condition(depth - 1), self.value(type_, 0), self.value(type_, depth - 1)
            return self.emit(f"select i1 {test}, {type_} {left}, {type_} {right}")
        roll = rng.random()
        if roll < 0.25:
            return self.constant(type_)
        if roll < 0.4:
            loaded = rng.choice(IN_MEMORY)
            return self.convert(self.emit(f"load {loaded}, ptr {self.address()}, align 1"), loaded, type_)
        alike = [index for index, own in enumerate(self.variables) if own == type_]
        index = rng.choice(alike) if alike and roll < 0.8 else rng.randrange(len(self.variables))
        return self.convert(self.emit(f"load {self.variables[index]}, ptr %v{index}"), self.variables[index], type_)

    def arithmetic(self, type_, left, right):
        if type_ in FLOATS:
            return self.emit(f"{self.rng.choice(['fadd', 'fsub', 'fmul', 'fdiv'])} {type_} {left}, {right}")
        operations = "add add sub mul and or xor xor".split()
        operation = self.rng.choice(operations + "shl lshr ashr udiv sdiv urem srem".split() * (type_ != "i1"))
        if operation in ("shl", "lshr", "ashr"):
            right = self.emit(f"and {type_} {right}, {(1 << width(type_).bit_length() - 1) - 1}")
        elif operation not in operations:
            right = self.emit(f"add {type_} {self.emit(f'and {type_} {right}, 63')}, 1")
        return self.emit(f"{operation} {type_} {left}, {right}")

    def assign(self, value, type_):
        index = self.rng.randrange(len(self.variables))
        own = self.variables[index]
        self.lines.append(f"  store {own} {self.convert(value, type_, own)}, ptr %v{index}")

    def call(self, result, call):
        if self.rng.random() < 0.6:
            text = f"call {result} {call}"
        else:
            returned = self.label()
            text = f"invoke {result} {call} to label %{returned} unwind label %{self.rng.choice(['catch', 'clean'])}"
            text += f"\n{returned}:"
        if result == "void":
            self.lines.append("  " + text)
        else:
            self.assign(self.emit(text), result)

    def statement(self):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.55:
            index = rng.randrange(len(self.variables))
            type_ = self.variables[index]
            self.lines.append(f"  store {type_} {self.value(type_, rng.randrange(4))}, ptr %v{index}")
        elif roll < 0.72:
            type_ = rng.choice(IN_MEMORY)
            self.lines.append(f"  store {type_} {self.value(type_, 1)}, ptr {self.address()}, align 1")
        elif roll < 0.78:
            to, source, size = self.address(), self.address(), rng.choice([3, 8, 12, 16, 24])
            self.lines.append(f"  call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {source}, i64 {size}, i1 false)")
        elif roll < 0.86:
            self.call("void", f"@note(i64 {self.value('i64', 1)})")
        elif roll < 0.88:
            low_bits = self.emit(f"and i8 {self.value('i8', 1)}, 7")
            self.call("void", f"@throw_if(i1 {self.emit(f'icmp eq i8 {low_bits}, 5')})")
        elif self.callees:
            callee = rng.choice(self.callees)
            arguments = ", ".join(f"{type_} {self.value(type_, 0)}" for type_ in callee.parameters)
            self.call(callee.result, f"@{callee.name}({arguments})")

    def edge(self, source, trampolines):
        """A block to jump to. A step is charged for each jump backwards, so the program ends."""
        target = self.rng.choice([source + 1, source + 1, self.rng.randrange(self.block_count + 1)])
        if target > source:
            return f"b{target}"
        name = self.label()
        trampolines.append((name, target))
        return name

    def ending(self, number):
        rng, roll, trampolines = self.rng, self.rng.random(), []
        targets = [self.edge(number, trampolines) for _ in range(1 if roll < 0.15 else 2 if roll < 0.8 else 6)]
        if len(targets) == 1:
            self.lines.append(f"  br label %{targets[0]}")
        elif len(targets) == 6:
            subject = self.emit(f"and i32 {self.value('i32', 1)}, 15")
            pairs = zip(rng.sample(range(16), 10), targets[1:] * 2, strict=True)
            cases = " ".join(f"i32 {value}, label %{target}" for value, target in pairs)
            self.lines.append(f"  switch i32 {subject}, label %{targets[0]} [{cases}]")
        elif self.has_computed_goto:
            addresses = ", ".join(f"ptr blockaddress(@{self.name}, %{target})" for target in targets)
            chosen = self.emit(f"select i1 {self.condition(1)}, {addresses}")
            self.lines.append(f"  indirectbr ptr {chosen}, [label %{targets[0]}, label %{targets[1]}]")
        else:
            self.lines.append(f"  br i1 {self.condition(rng.randrange(2))}, label %{targets[0]}, label %{targets[1]}")
        for name, target in trampolines:
            self.lines.append(f"{name}:")
            steps = self.emit(f"add i32 {self.emit('load i32, ptr @steps')}, -1")
            self.lines.append(f"  store i32 {steps}, ptr @steps")
            more = self.emit(f"icmp sgt i32 {steps}, 0")
            self.lines.append(f"  br i1 {more}, label %b{target}, label %b{self.block_count}")

    def note_everything(self):
        for index, type_ in enumerate(self.variables):
            if self.rng.random() < 0.6:
                value = self.convert(self.emit(f"load {type_}, ptr %v{index}"), type_, "i64")
                self.lines.append(f"  call void @note(i64 {value})")

    def text(self):
        lines = self.lines
        for index, type_ in enumerate(self.variables):
            first = f"%p{index}" if index < len(self.parameters) else self.constant(type_)
            lines += [f"  %v{index} = alloca {type_}", f"  store {type_} {first}, ptr %v{index}"]
        for name in ("record", "copy", "array"):
            lines.append(f"  %{name} = alloca [48 x i8], align 8")
            lines.append(f"  call void @llvm.memset.p0.i64(ptr %{name}, i8 {self.constant('i8')}, i64 48, i1 false)")
        lines.append("  br label %b0")
        for number in range(self.block_count):
            lines.append(f"b{number}:")
            for _ in range(self.rng.choice([0, 1, 2, 6])):
                self.statement()
            self.ending(number)
        lines += ["clean:", "  %thrown = landingpad { ptr, i32 } cleanup"]
        self.note_everything()
        lines += ["  resume { ptr, i32 } %thrown", "catch:", *CATCH, f"  br label %b{self.block_count}"]
        lines.append(f"b{self.block_count}:")
        self.note_everything()
        lines.append(f"  ret {self.result} {self.value(self.result, 2)}")
        parameters = ", ".join(f"{type_} %p{index}" for index, type_ in enumerate(self.parameters))
        attribute = self.rng.choice(["", "", "noinline", "" if self.has_computed_goto else "alwaysinline"])
        head = f"define internal {self.result} @{self.name}({parameters}) {attribute}"
        return f"{head} personality ptr @__gxx_personality_v0 {{\n" + "\n".join(lines) + "\n}\n"


CATCH = [
    "  %caught = landingpad { ptr, i32 } catch ptr null",
    "  %exception = extractvalue { ptr, i32 } %caught, 0",
    "  call ptr @__cxa_begin_catch(ptr %exception)",
    "  call void @__cxa_end_catch()",
]


def program(seed):
    """It prints a hash of all that it has done, after each of several rounds."""
    rng = random.Random(seed)
    functions, texts = [], []
    for number in range(5):
        functions.append(Function(rng, f"f{number}", functions[-2:]))
        texts.append(functions[-1].text())
    for function in functions:
        arguments = [f"{t} %n" if t == "i32" else f"{t} {function.constant(t)}" for t in function.parameters]
        texts.append(f"""
define internal void @try_{function.name}(i32 %n) personality ptr @__gxx_personality_v0 {{
  store i32 40, ptr @steps
  invoke {function.result} @{function.name}({", ".join(arguments)}) to label %done unwind label %catch
catch:
{chr(10).join(CATCH)}
  br label %done
done:
  %hash = load i64, ptr @hash
  call i32 (ptr, ...) @printf(ptr @format, i64 %hash)
  ret void
}}""")
    calls = "".join(f"  call void @try_{function.name}(i32 %n)\n" for function in functions)
    main = f"""
define i32 @main() {{
entry:
  br label %round
round:
  %n = phi i32 [0, %entry], [%next, %round]
{calls}  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 6
  br i1 %more, label %round, label %done
done:
  ret i32 0
}}
"""
    return PRELUDE + "".join(texts) + main
