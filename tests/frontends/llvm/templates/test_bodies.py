"""A large module is read from templates, and must mean what the general parser would make of it."""

import random
import re

import pytest

from lowtide.analysis.verifier import verify
from lowtide.driver.compilation import Options, read_inputs
from lowtide.ir import ops
from lowtide.ir.monitor import Monitor
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from lowtide.targets import find_target
from tests.debugging.test_optimised import loaded_contents
from tests.frontends.llvm.oracle import SAMPLES
from tests.frontends.llvm.test_mutation import small_modules
from tests.fuzz.damage import damage
from tests.reading import PADDING
from tests.toolchain import Toolchain

UNOPTIMISED = "-O2", "-Xclang", "-disable-llvm-passes"


def read(text, level=2, **options):
    module, _ = read_inputs([Input("a.ll", text)], Options(level, find_target("x86_64"), **options), Monitor())
    for function in module.functions():
        verify(function.body)
    return module


def slots_after_reading(text, **options):
    return len(read(text + PADDING, **options).symbols["f"].body.slots)


def program(body, attributes=""):
    """It prints what `f` gives for 0 and for 3."""
    return f"""
%pair = type {{ i32, i32 }}
%wider = type {{ i64, i32 }}
@format = constant [6 x i8] c"%d %d\\00"
declare i32 @printf(ptr, ...)
declare i32 @_setjmp(ptr) returns_twice
declare i32 @__gxx_personality_v0(...)
define void @set(ptr %p) noinline {{
  store i32 7, ptr %p
  ret void
}}
define i32 @f(i32 %n) noinline {attributes} personality ptr @__gxx_personality_v0 {{
entry:
  %x = alloca %wider
  %c = icmp eq i32 %n, 0{body}
}}
define i32 @main() {{
  %a = call i32 @f(i32 0)
  %b = call i32 @f(i32 3)
  %r = call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b)
  ret i32 0
}}"""


LOOP = """
  store i32 1, ptr %x
  br label %test
done:                                  ; which comes before the block that dominates it
  %r = load i32, ptr %x
  ret i32 %r
test:
  %i = phi i32 [ 0, %entry ], [ %j, %step ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %step, label %done
step:
  %old = load i32, ptr %x
  %new = mul i32 %old, 5
  store i32 %new, ptr %x
  %j = add i32 %i, 1
  br label %test
never:
  store i32 9, ptr %x
  br label %done"""
FIELDS = """
  %p = getelementptr %pair, ptr %x, i32 0, i32 1
  %q = getelementptr %wider, ptr %x, i32 0, i32 1
  %same = getelementptr i8, ptr %p, i64 4
  store i32 10, ptr %p
  store i32 %n, ptr %q
  %a = load i32, ptr %p
  %b = load i32, ptr %same
  %r = add i32 %a, %b
  ret i32 %r"""
EDGES = """
  %y = alloca i32
  store i32 1, ptr %x
  switch i32 %n, label %join [
    i32 3, label %"calls it"
    i32 4, label %join
  ]
"calls it":
  store i32 2, ptr %x
  invoke void @set(ptr %y)
          to label %join unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 }
          cleanup
  resume { ptr, i32 } %thrown
join:
  %r = load i32, ptr %x
  ret i32 %r"""
ESCAPES = """
  store i32 1, ptr %x
  call void @set(ptr %x)
  %r = load i32, ptr %x
  ret i32 %r"""
HOLDS_ITSELF = """
  store ptr %x, ptr %x
  %p = load ptr, ptr %x
  store ptr null, ptr %p
  %q = load ptr, ptr %x
  %gone = icmp eq ptr %q, null
  %r = zext i1 %gone to i32
  ret i32 %r"""
OVERLAPS = """
  store i64 0, ptr %x
  %p = getelementptr i8, ptr %x, i64 4
  store i32 -1, ptr %p
  %w = load i64, ptr %x
  %set = icmp ne i64 %w, 0
  %r = zext i1 %set to i32
  ret i32 %r"""
TWO_TYPES = """
  store float 1.0, ptr %x
  %r = load i32, ptr %x
  ret i32 %r"""
NAMED_LATER = """
  store i32 1, ptr %x
  br label %first
second:
  store i32 %n, ptr %p
  %r = load i32, ptr %x
  ret i32 %r
first:
  %p = getelementptr i8, ptr %x, i64 0
  br label %second"""
VOLATILE = """
  store i32 %n, ptr %x
  %r = load volatile i32, ptr %x
  ret i32 %r"""
RETURNS_TWICE = """
  %buffer = alloca [512 x i8], align 16
  store i32 %n, ptr %x
  %again = call i32 @_setjmp(ptr %buffer)
  %r = load i32, ptr %x
  ret i32 %r"""
UNNAMED = """
  store i32 %n, ptr %x
  br label %first
second:
  add i32 %1, 100
  ret i32 %0
first:
  load i32, ptr %x
  br label %second"""
CASES = {
    "loop": (LOOP, 0, "1 125"),
    "fields": (FIELDS, 0, "10 13"),
    "edges": (EDGES.replace("calls it", "calls"), 1, "1 2"),
    "a label that is no plain name": (EDGES, 2, "1 2"),
    "escapes": (ESCAPES, 1, "7 7"),
    "holds itself": (HOLDS_ITSELF, 1, "1 1"),
    "overlaps": (OVERLAPS, 1, "1 1"),
    "two types": (TWO_TYPES, 1, "1065353216 1065353216"),
    "named later": (NAMED_LATER, 1, "0 3"),
    "volatile": (VOLATILE, 1, "0 3"),
    "returns twice": (RETURNS_TWICE, 2, "0 3"),
    "unnamed": (UNNAMED, 1, "100 103"),
}


@pytest.mark.parametrize("name", CASES)
def test_which_slots_become_variables(host: Toolchain, name: str) -> None:
    body, slots, printed = CASES[name]
    assert slots_after_reading(program(body)) == slots
    assert host.run(host.link(host.compile(program(body) + PADDING), cxx=True)) == printed


def test_slots_stay_where_promotion_is_not_wanted() -> None:
    assert slots_after_reading(program(LOOP), level=0) == 1
    assert slots_after_reading(program(LOOP), disabled_passes=frozenset(["promote"])) == 1
    assert slots_after_reading(program(LOOP, "optnone")) == 1


def test_one_shape_under_different_attributes() -> None:
    body = "{\n  %a = alloca [64 x i8]\n  call void @g(ptr %a)\n  ret void\n}\n"
    text = f'declare void @g(ptr)\ndefine void @f() {body}define void @h() ssp "no-builtin-g" {body}'
    plain, marked = (read(text + PADDING).symbols[name].body for name in "fh")
    assert [graph.slots[0].flags for graph in (plain, marked)] == [0, ops.HOLDS_BUFFER]
    assert ["nobuiltin" in graph.entry.body[0].site.attributes for graph in (plain, marked)] == [False, True]


@pytest.mark.parametrize("name", ["tour.c", "tour.cpp"])
def test_clangs_plain_variables_get_no_slots(host: Toolchain, name: str) -> None:
    """This would fail if its usual output were left to the general parser."""

    def plain_variables(**options):
        slots = [slot for f in read(text, **options).functions() if not f.body.calls_setjmp for slot in f.body.slots]
        return [
            slot
            for slot in slots
            if all(user.op in (ops.LOAD, ops.STORE) and user.inputs[1:] != [slot] for user in slot.uses)
            and len({user.type if user.op == ops.LOAD else user.inputs[1].type for user in slot.uses}) == 1
        ]

    text = host.clang(SAMPLES / name, *UNOPTIMISED) + PADDING
    assert plain_variables(disabled_passes=frozenset(["promote"])) and not plain_variables()


def test_debugging_information_changes_no_code(host: Toolchain) -> None:
    texts = [host.clang(SAMPLES / "tour.c", *UNOPTIMISED, flag) + PADDING for flag in ("-g0", "-g")]
    plain, described = map(host.translate, texts)
    assert loaded_contents(plain) == loaded_contents(described)


def verdict(text):
    """The error in a module, or else the pinned operations of each of its functions."""
    try:
        functions = read(text, level=0).functions()
    except InputError as error:
        return re.sub(r"\n.*", "", str(error)), error.place.line, error.place.column
    return {
        function.name: sorted((x.op, x.type.name, x.value) for block in function.body.blocks for x in block.nodes())
        for function in functions
        if function.name != "padding"
    }


NOT_DOMINATED = """
  br i1 %c, label %aside, label %join
aside:
  %p = getelementptr i8, ptr %x, i64 4
  br label %join
join:
  %r = load i32, ptr %p
  ret i32 %r"""
LATE_PHI = """
  br label %next
next:
  store i32 1, ptr %x
  ; a comment
  %r = phi i32 [ 0, %entry ]
  ret i32 %r"""
LATE_PAD = EDGES.replace("calls it", "calls").replace("pad:", "pad:\n  %old = load i32, ptr %x")


@pytest.mark.parametrize("body", [NOT_DOMINATED, LATE_PHI, LATE_PAD], ids=["not dominated", "late phi", "late pad"])
def test_a_variable_hides_no_mistake(body: str) -> None:
    errors = []
    for text in (program(body), program(body) + PADDING):
        with pytest.raises(InputError) as raised:
            read(text)
        errors.append(str(raised.value))
    assert errors[0] == errors[1]


def test_damaged_files_are_read_alike() -> None:
    chance, modules = random.Random(0), small_modules()
    for _ in range(150):
        text = damage(chance.choice(modules), chance)
        assert verdict(PADDING + text) == verdict(PADDING.replace("\n  %", "\n;  %") + text), text
