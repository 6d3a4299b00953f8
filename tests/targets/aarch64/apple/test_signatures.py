"""Random signatures, passed both ways between Lowtide's code and clang's, under Unicorn."""

import random
from pathlib import Path

import pytest

import lowtide
from tests.builder.test_c_abi import Generator
from tests.targets.aarch64.apple.darwin import TARGET, Darwin, Emulator
from tests.toolchain import seeds

PRELUDE = """
#include <stdarg.h>
int printf(const char *, ...);
#define CHECK(x, n) if (!(x)) printf("%ld is wrong\\n", (long)n)
typedef signed char i8; typedef unsigned short u16; typedef long double ld; typedef __int128 i128;
typedef _Complex float cf; typedef _Complex double cd;
typedef char v8 __attribute__((vector_size(8))); typedef float v16 __attribute__((vector_size(16)));
typedef long v1 __attribute__((vector_size(8))); typedef short v4 __attribute__((vector_size(4)));
typedef int v32 __attribute__((vector_size(32)));
typedef struct { char a[3]; } s3; typedef struct { int a[3]; } s12; typedef struct { long a[3]; } s24;
typedef struct { float a[3]; } f3; typedef struct { double a[4]; } d4; typedef struct { _Float16 a[3]; } h3;
typedef struct { v8 a[2]; } w2; typedef struct { i128 a[1]; } q1; typedef struct {} empty;
typedef struct __attribute__((aligned(16))) { float a[4]; } af4;
"""
NARROW = ["_Bool", "i8", "u16", "short", "float"]
ONLY_NAMED = [*NARROW, "af4"]  # clang's own calls and `va_arg` disagree on the alignment of the last
# For each type, its first and last scalars.
PARTS = {
    **dict.fromkeys([*NARROW, "int", "long", "double", "ld", "i128", "_Float16"], ["{}"]),
    **dict.fromkeys(["cf", "cd"], ["__real__ {}", "__imag__ {}"]),
    **{name: ["{}[0]", f"{{}}[{last}]"] for name, last in {"v8": 7, "v16": 3, "v4": 1, "v32": 7}.items()},
    **dict.fromkeys(["s3", "s12", "s24", "f3", "d4", "h3", "af4"], ["{}.a[0]", "{}.a[2]"]),
    **{"v1": ["{}[0]"], "w2": ["{}.a[0][0]", "{}.a[1][7]"], "q1": ["{}.a[0]"], "empty": []},
}


def c_signature(name: str, rng: random.Random) -> tuple[str, str]:
    """A function that checks its arguments, and one that calls it. Most have more than the registers hold."""
    count = rng.randint(1, 24)
    named = rng.choice([count, rng.randint(1, count)])
    palette = rng.sample(list(PARTS), 6) + NARROW[:2]
    result, *types = [
        rng.choice([x for x in palette if n < named or x not in ONLY_NAMED] or ["int"]) for n in range(count + 1)
    ]
    variables = [(f"a{n}", type_) for n, type_ in enumerate(types)]
    definitions, checks = {}, {}
    for variable, type_ in [*variables, ("r", result)]:
        values = {part.format(variable): rng.randrange(-120, 120) for part in PARTS[type_]}
        definitions[variable] = f"{type_} {variable}; " + "".join(f"{x} = {n}; " for x, n in values.items())
        checks[variable] = "".join(f"CHECK({x} == (__typeof__({x})){n}, __LINE__); " for x, n in values.items())
    head = f"{result} {name}({', '.join([f'{t} {x}' for x, t in variables[:named]] + ['...'] * (named < count))})"
    start = f"va_list rest, copy; va_start(copy, a{named - 1}); va_copy(rest, copy); " if named < count else ""
    taken = start + "".join(f"{type_} {x} = va_arg(rest, {type_}); " for x, type_ in variables[named:])
    names = [x for x, _ in variables]
    callee = "\n".join([f"{head} {{ {taken}", *map(checks.get, names), f"{definitions['r']} return r; }}\n"])
    call = f"{''.join(map(definitions.get, names))} {result} r = {name}({', '.join(names)}); {checks['r']}"
    return callee, f"{head};\nstatic void call_{name}(void) {{ {call} }}\n"


def assert_silent(darwin: Darwin, *objects: Path) -> None:
    emulator = Emulator(darwin.link(*objects))
    assert (emulator.run(), emulator.output) == (0, "")


@pytest.mark.parametrize("seed", seeds(2))
def test_signatures_in_c(tmp_path: Path, seed: int) -> None:
    darwin, rng, names = Darwin(tmp_path), random.Random(seed), [f"function{n}" for n in range(12)]
    callees, callers = map("".join, zip(*[c_signature(name, rng) for name in names], strict=True))
    main = f"int main(void) {{ {''.join(f'call_{name}(); ' for name in names)} }}"
    sources = darwin.file(".c", PRELUDE + callees), darwin.file(".c", PRELUDE + callers + main)
    for ours, theirs in sources, sources[::-1]:
        assert_silent(darwin, darwin.compile_source(ours, 1 - seed % 2, "-w"), darwin.gcc(theirs))


@pytest.mark.parametrize("seed", seeds(2))
def test_the_builders_structs(tmp_path: Path, seed: int) -> None:
    darwin, generator, names = Darwin(tmp_path), Generator(seed), [f"f{n}" for n in range(12)]
    for index, name in enumerate(names):
        generator.add_signature(name, variadic=index % 2 == 1)
    generator.c.append(f"int main(void) {{ {''.join(f'{name}(); ' for name in names)} }}")
    ours = darwin.file(".o", lowtide.compile(generator.module, target=TARGET, level=2 - seed % 3))
    assert_silent(darwin, ours, darwin.gcc(darwin.file(".c", "\n".join(generator.c))))
