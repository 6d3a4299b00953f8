"""Well-defined random programs in LLVM IR, for what C reaches seldom or never.

They have odd widths, vectors, aggregates, irreducible and counted loops, computed gotos, exceptions, tail
calls, recursion, calls through pointers, overlapping accesses of mixed widths, long argument lists and more
live values than registers. Variables are slots, so the generator needs no phis.
"""

import random

INTEGERS = ["i1", "i3", "i8", "i16", "i24", "i32", "i32", "i32", "i32", "i33", "i64", "i64", "i64", "i65", "i128"]
FLOATS = ["float", "double"]
SCALARS = INTEGERS + FLOATS
IN_MEMORY = ["i8", "i16", "i32", "i32", "i64", "i64", "i128", "<4 x i32>", "<8 x i16>"]
VECTORS = {
    f"<{count} x {lane}>": [lane] * count
    for lane, counts in {
        "i8": [2, 16],
        "i16": [4, 8],
        "i32": [2, 3, 4, 8],
        "i64": [2, 4],
        "float": [2, 4],
        "double": [2],
    }.items()
    for count in counts
}
AGGREGATES = {
    "{ i8, i64 }": ["i8", "i64"],
    "{ float, float, i32 }": ["float", "float", "i32"],
    "[3 x i16]": ["i16"] * 3,
    "[5 x i64]": ["i64"] * 5,
    "{ double, i24 }": ["double", "i24"],
    "{ i1, { double, i24 }, <4 x i32> }": ["i1", "{ double, i24 }", "<4 x i32>"],
}
MEMBERS = VECTORS | AGGREGATES
GLOBALS = {"@small": "i8", "@flag": "i1", "@word": "i32", "@long": "i64"}
PREDICATES = "eq ne ult ule ugt uge slt sle sgt sge".split()

PRELUDE = """
@memory = internal global [96 x i8] zeroinitializer, align 16
@hash = internal global i64 0
@steps = internal global i32 0
@small = internal global i8 3
@flag = internal global i1 false
@word = internal global i32 0
@long = internal global i64 -5
@numbers = internal global [80 x i64] zeroinitializer, align 16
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
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i64 @llvm.fptosi.sat.i64.f32(float)
declare i64 @llvm.fptosi.sat.i64.f64(double)

define internal void @note(i64 %x) noinline {
  %old = load i64, ptr @hash
  %mixed = mul i64 %old, 1099511628211
  %high = lshr i64 %old, 32
  %stirred = add i64 %mixed, %high
  %new = xor i64 %stirred, %x
  store i64 %new, ptr @hash
  ret void
}

define internal void @note_memory(ptr %words, i64 %count) noinline {
entry:
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %address = getelementptr i64, ptr %words, i64 %index
  %word = load i64, ptr %address
  call void @note(i64 %word)
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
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


def lane_of(type_):
    return VECTORS[type_][0] if type_ in VECTORS else type_


def with_lanes(type_, lane):
    return f"<{len(VECTORS[type_])} x {lane}>" if type_ in VECTORS else lane


def splat(type_, value):
    return "<" + ", ".join(f"{lane} {value}" for lane in VECTORS[type_]) + ">" if type_ in VECTORS else str(value)


class Function:
    """It takes a record by value, or a pointer to one, and then its `parameters`."""

    def __init__(self, rng, name, callees):
        self.rng, self.name, self.callees = rng, name, callees
        types = SCALARS + rng.choice([[], list(VECTORS), list(AGGREGATES)])
        self.result = rng.choice(types)
        self.parameters = rng.choices(types, k=rng.choice([0, 1, 2, 3, 12]))
        self.convention = rng.choice(["", "", "fastcc", "tailcc"])
        self.record = "ptr byval([48 x i8]) align 8" if self.convention != "tailcc" and rng.random() < 0.2 else "ptr"
        if callees and rng.random() < 0.4:  # so that one may stand for the other, or end by calling it
            model = callees[-1]
            self.result, self.parameters = model.result, model.parameters
            self.convention, self.record = model.convention, model.record
        self.variables = self.parameters + rng.choices(types, k=rng.choice([2, 5, 10, 24]))
        self.usual_arguments = [self.constant(type_) if rng.random() < 0.3 else None for type_ in self.parameters]
        self.block_count = rng.choice([1, 2, 4, 8, 16])
        self.has_computed_goto = rng.random() < 0.15
        self.is_quiet = rng.random() < 0.25  # it makes no calls that note or throw, and so may have few effects
        self.lines, self.count = [], 0

    @property
    def shape(self):
        return self.result, self.parameters, self.convention, self.record

    def emit(self, text):
        self.count += 1
        self.lines.append(f"  %t{self.count} = {text}")
        return f"%t{self.count}"

    def label(self):
        self.count += 1
        return f"l{self.count}"

    def convert(self, value, old, new):
        if old != new and old in MEMBERS:
            return self.convert(*self.member(value, old), new)
        if old != new and new in MEMBERS:
            index, whole = self.rng.randrange(len(MEMBERS[new])), self.constant(new)
            part = f"{MEMBERS[new][index]} {self.convert(value, old, MEMBERS[new][index])}"
            if new in VECTORS:
                return self.emit(f"insertelement {new} {whole}, {part}, i32 {index}")
            return self.emit(f"insertvalue {new} {whole}, {part}, {index}")
        if old in FLOATS and old != new:  # through an integer, so that no NaN's bits are seen
            value = self.emit(f"call i64 @llvm.fptosi.sat.i64.f{32 if old == 'float' else 64}({old} {value})")
            old = "i64"
        if old == new:
            return value
        if new in FLOATS:
            return self.emit(f"sitofp i32 {self.convert(value, old, 'i32')} to {new}")
        how = "trunc" if width(new) < width(old) else self.rng.choice(["zext", "sext"])
        return self.emit(f"{how} {old} {value} to {new}")

    def member(self, value, type_):
        """One of a compound value's members, or a summary of them all, and its type."""
        index, roll = self.rng.randrange(len(MEMBERS[type_])), self.rng.random()
        member, count = MEMBERS[type_][index], len(MEMBERS[type_])
        if type_ in AGGREGATES:
            return self.emit(f"extractvalue {type_} {value}, {index}"), member
        if member not in FLOATS and roll < 0.5:
            how = self.rng.choice(["add", "xor", "umax", "smin"])
            return self.emit(f"call {member} @llvm.vector.reduce.{how}.v{count}{member}({type_} {value})"), member
        if roll > 0.8:
            index = self.emit(f"urem i32 {self.emit('load i32, ptr @steps')}, {count}")
        return self.emit(f"extractelement {type_} {value}, i32 {index}"), member

    def constant(self, type_):
        if type_ in MEMBERS:
            return type_[0] + ", ".join(f"{member} {self.constant(member)}" for member in MEMBERS[type_]) + type_[-1]
        if type_ in FLOATS:
            return self.rng.choice(["0.0", "1.0", "-2.5", "8.0"])
        bits = width(type_)
        value = self.rng.choice([0, 1, 1, 2, 3, 8, 255, -1, 1 << bits - 1, self.rng.getrandbits(bits)])
        return str(value % (1 << bits))

    def address(self):
        """With room for 24 bytes."""
        bases = ["@memory", "%record", "%copy", "%array", "%given"]
        base, offset = self.rng.choice(bases), self.rng.choice([0, 0, 4, 8, 8, 12, 16, 3])
        if base in ("@memory", "%array") and self.rng.random() < 0.4:
            offset = self.emit(f"and i64 {self.value('i64', 0)}, 12")
        elif self.rng.random() < 0.05:
            base = self.emit(f"select i1 {self.condition(0)}, ptr {base}, ptr {self.rng.choice(bases)}")
        return self.emit(f"getelementptr i8, ptr {base}, i64 {offset}")

    def compare(self, type_, depth):
        left = self.value(type_, depth)
        right = self.constant(type_) if self.rng.random() < 0.6 else self.value(type_, depth)
        if lane_of(type_) in FLOATS:
            return self.emit(f"fcmp {self.rng.choice('oeq une olt uge ogt ule one'.split())} {type_} {left}, {right}")
        return self.emit(f"icmp {self.rng.choice(PREDICATES)} {type_} {left}, {right}")

    def condition(self, depth):
        type_ = self.rng.choice(self.variables)
        return self.compare("i32" if type_ in MEMBERS else type_, depth)

    def value(self, type_, depth):
        rng, roll = self.rng, self.rng.random()
        if depth and roll < 0.6:
            return self.arithmetic(type_, self.value(type_, depth - 1), self.value(type_, rng.randrange(depth)))
        if depth and roll < 0.7:
            test = f"{with_lanes(type_, 'i1')} {self.compare(type_, 0)}" if type_ in VECTORS else ""
            test = test or f"i1 {self.condition(depth - 1)}"
            return self.emit(f"select {test}, {type_} {self.value(type_, 0)}, {type_} {self.value(type_, depth - 1)}")
        roll = rng.random()
        if roll < 0.25:
            return self.constant(type_)
        if roll < 0.3:
            name = rng.choice(list(GLOBALS))
            return self.convert(self.emit(f"load {GLOBALS[name]}, ptr {name}"), GLOBALS[name], type_)
        if roll < 0.42:
            loaded = rng.choice(IN_MEMORY)
            return self.convert(self.emit(f"load {loaded}, ptr {self.address()}, align 1"), loaded, type_)
        alike = [index for index, own in enumerate(self.variables) if own == type_]
        index = rng.choice(alike) if alike and roll < 0.8 else rng.randrange(len(self.variables))
        return self.convert(self.emit(f"load {self.variables[index]}, ptr %v{index}"), self.variables[index], type_)

    def arithmetic(self, type_, left, right):
        rng, lane, roll = self.rng, lane_of(type_), self.rng.random()
        if type_ in AGGREGATES:
            index = rng.randrange(len(MEMBERS[type_]))
            member = self.emit(f"extractvalue {type_} {right}, {index}")
            return self.emit(f"insertvalue {type_} {left}, {MEMBERS[type_][index]} {member}, {index}")
        if type_ in VECTORS and roll < 0.25:
            picks = ", ".join(f"i32 {rng.randrange(2 * len(VECTORS[type_]))}" for _ in VECTORS[type_])
            return self.emit(f"shufflevector {type_} {left}, {type_} {right}, {with_lanes(type_, 'i32')} <{picks}>")
        if lane in FLOATS:
            return self.emit(f"{rng.choice(['fadd', 'fsub', 'fmul', 'fdiv'])} {type_} {left}, {right}")
        if roll > 0.85 and lane != "i1":
            return self.unusual_arithmetic(type_, left, right)
        operations = "add add sub mul and or xor xor".split()
        operation = rng.choice(operations + "shl lshr ashr udiv sdiv urem srem".split() * (width(lane) >= 8))
        if operation in ("shl", "lshr", "ashr"):
            right = self.emit(f"and {type_} {right}, {splat(type_, (1 << width(lane).bit_length() - 1) - 1)}")
        elif operation not in operations:
            right = self.emit(f"add {type_} {self.emit(f'and {type_} {right}, {splat(type_, 63)}')}, {splat(type_, 1)}")
        return self.emit(f"{operation} {type_} {left}, {right}")

    def unusual_arithmetic(self, type_, left, right):
        """An intrinsic, or an operation that is done at twice the width, where it cannot wrap."""
        rng, lane = self.rng, lane_of(type_)
        if rng.random() < 0.4 and width(lane) <= 32:
            wide, how = with_lanes(type_, f"i{2 * width(lane)}"), rng.choice(["sext", "zext"])
            x, y = (self.emit(f"{how} {type_} {operand} to {wide}") for operand in (left, right))
            exact = self.emit(f"{rng.choice(['add', 'mul'])} {'nsw' if how == 'sext' else 'nuw'} {wide} {x}, {y}")
            one = self.emit(f"zext {type_} {splat(type_, 1)} to {wide}")
            shifted = self.emit(f"lshr {wide} {exact}, {one}")
            return self.emit(f"trunc {wide} {shifted} to {type_}")
        name = rng.choice("smin smax umin umax uadd.sat usub.sat sadd.sat ssub.sat ctpop fshl".split())
        operands = {"ctpop": [left], "fshl": [left, right, left]}.get(name, [left, right])
        suffix = f"v{len(VECTORS[type_])}{lane}" if type_ in VECTORS else lane
        return self.emit(f"call {type_} @llvm.{name}.{suffix}({', '.join(f'{type_} {x}' for x in operands)})")

    def assign(self, value, type_):
        index = self.rng.randrange(len(self.variables))
        own = self.variables[index]
        self.lines.append(f"  store {own} {self.convert(value, type_, own)}, ptr %v{index}")

    def call(self, result, call, convention=""):
        if self.rng.random() < 0.6:
            text = f"call {convention} {result} {call}"
        else:
            returned, pad = self.label(), self.rng.choice(["catch", "clean", "pass"])
            text = f"invoke {convention} {result} {call} to label %{returned} unwind label %{pad}\n{returned}:"
        if result == "void":
            self.lines.append("  " + text)
        elif (value := self.emit(text)) and self.rng.random() < 0.8:
            self.assign(value, result)

    def arguments(self, callee, record):
        pairs = zip(callee.parameters, callee.usual_arguments, strict=True)
        return ", ".join([f"{callee.record} {record}", *(f"{t} {usual or self.value(t, 0)}" for t, usual in pairs)])

    def call_another(self):
        """By name, through a choice of two, or through a variable that any function may set."""
        rng, roll = self.rng, self.rng.random()
        callee = rng.choice(self.callees)
        alike = rng.choice(
            [other for other in self.callees[: self.callees.index(callee) + 1] if other.shape == callee.shape]
        )
        target = f"@{callee.name}"
        if roll < 0.15:
            target = self.emit(f"select i1 {self.condition(0)}, ptr {target}, ptr @{alike.name}")
        elif roll < 0.3:
            target = self.emit(f"load ptr, ptr @hook_{callee.name}")
            self.lines.append(f"  store ptr @{alike.name}, ptr @hook_{callee.name}")
            self.assign(self.emit(f"icmp eq ptr {target}, @{callee.name}"), "i1")
        record = rng.choice(["%given", "%record", "@memory"])
        self.call(callee.result, f"{target}({self.arguments(callee, record)})", callee.convention)

    def counted_loop(self):
        """Over two windows of one array, which may overlap, perhaps with a sum that is kept in memory."""
        rng, type_, counter = (
            self.rng,
            self.rng.choice(["i8", "i16", "i32", "i32", "i64"]),
            self.rng.choice(["i32", "i64"]),
        )
        before, body, latch, after = (self.label() for _ in range(4))
        trips = (
            rng.choice([4, 8, 33]) if rng.random() < 0.4 else self.emit(f"and {counter} {self.value(counter, 0)}, 31")
        )
        starts = [rng.choice([0, 1, 40, self.emit(f"and i64 {self.value('i64', 0)}, 39")]) for _ in range(2)]
        source, to = (self.emit(f"getelementptr {type_}, ptr @numbers, i64 {start}") for start in starts)
        total, other, index = rng.choice([self.address(), source]), self.value(type_, 0), f"%{body}.index"
        self.lines += [f"  br label %{before}", f"{before}:", f"  br label %{body}", f"{body}:"]
        self.lines.append(f"  {index} = phi {counter} [0, %{before}], [%{body}.next, %{latch}]")
        here, there = (self.emit(f"getelementptr {type_}, ptr {base}, {counter} {index}") for base in (source, to))
        operand = other if rng.random() < 0.5 else self.convert(index, counter, type_)
        value = self.arithmetic(type_, self.emit(f"load {type_}, ptr {here}"), operand)
        if rng.random() < 0.3:
            test, rest = self.emit(f"icmp {rng.choice(PREDICATES)} {type_} {value}, {other}"), self.label()
            self.lines += [f"  br i1 {test}, label %{rng.choice([latch, after])}, label %{rest}", f"{rest}:"]
        if rng.random() < 0.7:
            self.lines.append(f"  store {type_} {value}, ptr {there}")
        if rng.random() < 0.6:
            value = self.emit(f"add {type_} {self.emit(f'load {type_}, ptr {total}, align 1')}, {value}")
            self.lines.append(f"  store {type_} {value}, ptr {total}, align 1")
        if rng.random() < 0.2:
            self.statement()
        self.lines += [f"  br label %{latch}", f"{latch}:", f"  %{body}.next = add nsw {counter} {index}, 1"]
        more = self.emit(f"icmp slt {counter} %{body}.next, {trips}")
        self.lines += [f"  br i1 {more}, label %{body}, label %{after}", f"{after}:"]
        self.assign(self.emit(f"load {type_}, ptr {self.emit(f'getelementptr {type_}, ptr {to}, i64 3')}"), type_)

    def bulk_operation(self):
        size = self.rng.choice([3, 8, 12, 16, 24, self.emit(f"and i64 {self.value('i64', 0)}, 15")])
        to, source = self.rng.sample(["%record", "%copy", "%array", "@memory"], 2)
        call = self.rng.choice(
            [
                f"memmove.p0.p0.i64(ptr {self.address()}, ptr {self.address()}",
                f"memcpy.p0.p0.i64(ptr {to}, ptr {source}",
                f"memset.p0.i64(ptr {self.address()}, i8 {self.value('i8', 0)}",
            ]
        )
        self.lines.append(f"  call void @llvm.{call}, i64 {size}, i1 false)")

    def statement(self):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.48:
            index = rng.randrange(len(self.variables))
            type_ = self.variables[index]
            self.lines.append(f"  store {type_} {self.value(type_, rng.randrange(4))}, ptr %v{index}")
        elif roll < 0.62:
            type_ = rng.choice(IN_MEMORY)
            self.lines.append(f"  store {type_} {self.value(type_, 1)}, ptr {self.address()}, align 1")
        elif roll < 0.65:
            name = rng.choice(list(GLOBALS))
            self.lines.append(f"  store {GLOBALS[name]} {self.value(GLOBALS[name], rng.randrange(2))}, ptr {name}")
        elif roll < 0.7:
            self.bulk_operation()
        elif roll < 0.76:
            self.counted_loop()
        elif roll < 0.84 and not self.is_quiet:
            self.call("void", f"@note(i64 {self.value('i64', 1)})")
        elif roll < 0.86 and not self.is_quiet:
            low_bits = self.emit(f"and i8 {self.value('i8', 1)}, 7")
            self.call("void", f"@throw_if(i1 {self.emit(f'icmp eq i8 {low_bits}, 5')})")
        elif self.callees and roll >= 0.86:
            self.call_another()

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
            self.charge(f"b{target}", f"b{self.block_count}")

    def charge(self, if_afforded, otherwise):
        steps = self.emit(f"add i32 {self.emit('load i32, ptr @steps')}, -1")
        self.lines.append(f"  store i32 {steps}, ptr @steps")
        more = self.emit(f"icmp sgt i32 {steps}, 0")
        self.lines.append(f"  br i1 {more}, label %{if_afforded}, label %{otherwise}")

    def last_call(self):
        """To itself or to another, and guaranteed, or plain, or with one operation left to do."""
        rng = self.rng
        callee = rng.choice([self, *(other for other in self.callees if other.result == self.result)])
        may_guarantee = callee.shape == self.shape or callee.convention == self.convention == "tailcc"
        marker = rng.choice(["", "musttail"]) if may_guarantee and self.record == "ptr" else ""
        other = self.value(self.result, 0)
        self.charge("again", "finish")
        self.lines.append("again:")
        call = f"call {callee.convention} {self.result} @{callee.name}({self.arguments(callee, '%given')})"
        value = self.emit(f"{marker} {call}")
        if not marker and self.result in INTEGERS and rng.random() < 0.7:
            value = self.emit(f"{rng.choice('add mul and or xor sub'.split())} {self.result} {value}, {other}")
        self.lines += [f"  ret {self.result} {value}", "finish:"]

    def note_everything(self):
        for index, type_ in enumerate(self.variables):
            if self.rng.random() < 0.6 and not self.is_quiet:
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
        lines += ["pass:", "  %passed = landingpad { ptr, i32 } cleanup", "  resume { ptr, i32 } %passed"]
        lines.append(f"b{self.block_count}:")
        self.note_everything()
        if self.rng.random() < 0.4:
            self.last_call()
        lines.append(f"  ret {self.result} {self.value(self.result, 2)}")
        parameters = [f"{self.record} %given", *(f"{t} %p{index}" for index, t in enumerate(self.parameters))]
        attribute = self.rng.choice(["", "", "noinline", "" if self.has_computed_goto else "alwaysinline"])
        linkage = self.rng.choice(["internal"] * 5 + ["", "linkonce_odr", "weak"])
        head = f"define {linkage} {self.convention} {self.result} @{self.name}({', '.join(parameters)}) {attribute}"
        body = "\n".join(lines)
        hook = f"@hook_{self.name} = internal global ptr @{self.name}"
        return f"{hook}\n{head} personality ptr @__gxx_personality_v0 {{\n{body}\n}}\n"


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
        pairs = zip(function.parameters, function.usual_arguments, strict=True)
        arguments = [f"{function.record} @memory"]
        arguments += [f"{t} {usual or ('%n' if t == 'i32' else function.constant(t))}" for t, usual in pairs]
        call = f"{function.convention} {function.result} @{function.name}({', '.join(arguments)})"
        function.lines = []
        function.lines.append(f"  call void @note(i64 {function.convert('%result', function.result, 'i64')})")
        texts.append(f"""
define internal void @try_{function.name}(i32 %n) personality ptr @__gxx_personality_v0 {{
  store i32 40, ptr @steps
  %result = invoke {call} to label %returned unwind label %catch
returned:
{chr(10).join(function.lines if rng.random() < 0.7 else [])}
  br label %done
catch:
{chr(10).join(CATCH)}
  br label %done
done:
  call void @note_memory(ptr @memory, i64 12)
  call void @note_memory(ptr @numbers, i64 80)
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
