"""Random signatures of structs, passed both ways between the builder's code and GCC's."""

import itertools
import random
from collections.abc import Iterator

import pytest

import lowtide
from lowtide import Array, Builder, Module, Struct, Value, boolean, f32, f64, i32, i64, ptr
from lowtide.builder.types import FixedArray, Type, members
from tests.toolchain import Toolchain

SIGNATURES = 12
SCALARS = {
    **{
        getattr(lowtide, f"{sign}{bits}"): f"{'u' * (sign == 'u')}int{bits}_t"
        for sign in "iu"
        for bits in (8, 16, 32, 64)
    },
    **{lowtide.i128: "__int128", boolean: "_Bool", ptr: "void *", f32: "float", f64: "double"},
}


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.c = ["#include <stdarg.h>", "#include <stdint.h>", "#include <stdio.h>"]
        self.c.append('void check(int ok, long which) { if (!ok) printf("%ld is wrong\\n", which); }')
        self.module = Module()
        self.check = self.module.declare("check", None, [i32, i64])

    def struct(self, palette: list[Type], depth: int = 0) -> Struct:
        fields, lines = {}, []
        for index in range(self.random.choice([1, 1, 2, 2, 2, 3, 4])):
            type_ = (
                self.struct(palette, depth + 1)
                if self.random.random() < 0.15 - depth / 10
                else self.random.choice(palette)
            )
            count = self.random.choice([0] * 10 + [2, 3])  # GCC 12 for SPARC crashes on some arrays of one float
            fields[f"m{index}"] = Array[type_, count] if count else type_
            lines.append(f"{self.spell(type_)} m{index}{f'[{count}]' if count else ''};")
        struct = Struct(f"S{next(self.numbers)}", **fields)
        self.c.append(f"typedef struct {{ {' '.join(lines)} }} {struct};")
        return struct

    def type(self, promoted: bool = False) -> Type:
        if self.random.random() < 0.35:
            return self.random.choice([i32, i64, f64, ptr] if promoted else [*SCALARS, f32, f64, f64])
        return self.struct(self.random.choice([[f32], [f64], [f32, f64, i32], [f32, f64, *SCALARS], list(SCALARS)]))

    def spell(self, type_: Type) -> str:
        return SCALARS.get(type_) or str(type_)

    def leaves(
        self, type_: Type, path: tuple[str | int, ...] = ()
    ) -> Iterator[tuple[tuple[str | int, ...], Type, int]]:
        """Each scalar's path and type, and a number of its own."""
        for index, (_, member) in enumerate(members(type_)):
            yield from self.leaves(member, (*path, index if isinstance(type_, FixedArray) else f"m{index}"))
        if type_ in SCALARS:
            yield path, type_, next(self.numbers)

    def add_signature(self, name: str, variadic: bool) -> None:
        """C calls the builder's function, which calls C's. Only the second call may be variadic."""
        count = self.random.randint(1, 10)
        named = self.random.randint(1, count) if variadic else count
        result, *parameters = [self.type(promoted=variadic and n >= named) for n in range(count + 1)]
        samples = [Sample(self, f"a{n}", type_) for n, type_ in enumerate(parameters)]
        answer = Sample(self, "r", result)
        declared = [sample.declaration for sample in samples]
        extras = "".join(f"{s.declaration} = va_arg(rest, {self.spell(s.type)}); " for s in samples[named:])
        self.c += [
            f"{self.spell(result)} c_{name}({', '.join(declared[:named] + ['...'] * variadic)}) {{",
            f"va_list rest; va_start(rest, a{named - 1}); {extras}" if variadic else "",
            *(sample.c_checks() for sample in samples),
            f"{answer.c_definition()} return r; }}",
            f"{self.spell(result)} built_{name}({', '.join(declared)});",
            f"void {name}(void) {{",
            *(sample.c_definition() for sample in samples),
            f"{answer.declaration} = built_{name}({', '.join(s.name for s in samples)}); {answer.c_checks()} }}",
        ]
        theirs = self.module.declare(f"c_{name}", result, parameters[:named] + [...] * variadic)
        with self.module.define(self.module.declare(f"built_{name}", result, parameters)) as b:
            for sample, value in zip(samples, b.parameters, strict=True):
                sample.check(b, value)
            returned = theirs(*b.parameters)
            answer.check(b, returned)
            b.ret(returned)


class Sample:
    """A variable whose every scalar holds a known value."""

    def __init__(self, generator: Generator, name: str, type_: Type) -> None:
        self.generator, self.name, self.type = generator, name, type_
        self.declaration = f"{generator.spell(type_)} {name}"
        self.leaves = [(*leaf, leaf[2] * 7919 % 251 - 120) for leaf in generator.leaves(type_)]

    def _c_pairs(self) -> Iterator[tuple[str, str, int]]:
        for path, type_, number, content in self.leaves:
            place = self.name + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
            yield place, f"({SCALARS[type_]}){content}L", number

    def c_definition(self) -> str:
        return f"{self.declaration}; " + "".join(f"{place} = {value}; " for place, value, _ in self._c_pairs())

    def c_checks(self) -> str:
        return "".join(f"check({place} == {value}, {number}); " for place, value, number in self._c_pairs())

    def check(self, b: Builder, whole: Value) -> None:
        ok = b.const(True, boolean)
        for path, type_, _, content in self.leaves:
            part = whole
            for step in path:
                part = part[step]
            ok &= part == b.const(content, i64).to(type_)
        self.generator.check(ok.to(i32), -self.leaves[0][2])


@pytest.mark.parametrize("seed", range(3))
def test_random_signatures_agree_with_gcc(toolchain: Toolchain, seed: int) -> None:
    generator, names = Generator(seed), [f"f{n}" for n in range(SIGNATURES)]
    for index, name in enumerate(names):
        generator.add_signature(name, variadic=index % 4 == 3)
    generator.c.append(f"int main(void) {{ {''.join(f'{name}(); ' for name in names)} }}")
    ours = toolchain.file(".o", lowtide.compile(generator.module, target=toolchain.target, level=2 - seed % 3))
    theirs = toolchain.gcc(toolchain.file(".c", "\n".join(generator.c)))
    assert toolchain.run(toolchain.link(ours, theirs)) == ""
