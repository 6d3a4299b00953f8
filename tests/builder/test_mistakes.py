"""A mistake in the use of the builder raises at the user's own line, and names the types."""

import numpy
import pytest

import lowtide
import lowtide.cmm
from lowtide import Array, Const, Module, Pointer, Struct, f64, i32, i64, ptr, u8

Point = Struct("Point", x=f64, y=f64)

# Each is the body of a function whose last line is at fault.
CASES = {
    "n + x": "`+` cannot mix i32 and f64",
    "n * 0.5": "must be i32, not the Python float 0.5",
    "n + (1 << 40)": "i32, which cannot hold 1099511627776",
    "n / 2": "`/` cannot take i32: `//`",
    "n % 0": "divides by zero",
    "-p": "`-` cannot take Pointer[Point]",
    "x * numpy.arange(3.0)": "must be f64, not the Python list",
    "Array[f64, 3, 3]": "at most one length",
    "b.const(i32, 5)": "takes the value first",
    "puts(text='')": "by position, not by keyword",
    "Signature(None, convention='ir')": "must be 'c' or 'tail'",
    "Array(f64)": "square brackets",
    "b.var(lowtide.cmm.String)": "only a module of `lowtide.cmm` has a collector",
    "Struct(i64)": "a type's name must be a str",
    "Module(1)": "a module's name must be a str",
    "module.declare([], None)": "cannot be a symbol's name",
    "def g(b, x: 'absent'): pass\nmodule.function(g)": "in an annotation of 'g', name 'absent' is not defined",
    "b.var(i32, 5)": "takes the value first",
    "with b.if_(n > 0): v = b.var(1)\nwith b.else_(): v = b.var(2)\nb.ret(v)": "make a `var` earlier",
    "module.function(lambda b, *rest: None)": "only plain parameters",
    "x**2": "there is no `**`",
    "b.var(Struct('Cell', type=i32)).type == 1": 'read its field as `x["type"]`',
    "p.to(Pointer[Struct('Cell', type=i32)]).type != n": 'read its field as `x["type"]`',
    "b.var(Struct('Cell', type=i32)).type in (1, 2)": 'read its field as `x["type"]`',
    "x & x": "`&` cannot take f64",
    "if n > 0: pass": "use `if_`",
    "range(n)": "use `for_range`",
    "for item in xs: pass": "use `for_range`",
    "with b.if_(n): pass": "a condition must be boolean, not i32",
    "with b.while_(n > 0): pass": "write `while_(lambda: ...)`",
    "with b.for_range(x): pass": "counts with integers, not f64",
    "if b.if_(n > 0): b.ret(1)": "`if_` does nothing without `with`",
    "b.while_(True)": "`while_` does nothing without `with`",
    "with b.while_(lambda: n > 0): n -= 1": "rebinds the Python name 'n'",
    "b.address_of([1], 0)": "takes a pointer, an array or a variable",
    "b.tail_call(1)": "takes a function of this module",
    "with b.else_(): pass": "directly after `if_`",
    "with b.if_(True): pass\nwith b.elif_(n > 0): pass": "must be a lambda",
    "with b.try_(): puts('')": "needs a `catch`",
    "with b.case(1): pass": "directly inside a `switch`",
    "with b.switch(n):\n with b.case(1, 1): pass": "already has a case for 1",
    "b.break_()": "outside any loop",
    "b.ret(x)": "the result of 'f' must be i64, not f64",
    "b.ret()": "must be i64, not the Python NoneType",
    "b.var(0).set(x)": "must be i64, not f64",
    "n.set(1)": "only a `var` can be set",
    "xs[0] = 1": "this u8 is constant",
    "xs[x]": "an index must be an integer, not f64",
    "b.var(Array[i32, 4])[4]": "outside Array[i32, 4]",
    "p.z": "Point has no field 'z', only x, y",
    "p[0] = (1.0,)": "has 2 members, not 1",
    "b.const((1, 2), Point).x = 3": "keep it in a `var`",
    "p.to(ptr)[0]": "points at no known type",
    "p.to(f64)": "Pointer[Point] cannot be converted to f64",
    "puts()": "'puts' takes 1 argument, not 0",
    "puts(n)": "argument 1 of 'puts' must be ptr, not i32",
    "n()": "i32 cannot be called",
    "b.tail_call(puts, '')": "must give i64",
    "b.tail_call(module.declare('labs', i64, [i64]), 1)": "needs `convention='tail'`",
    "with b.if_(n > 0): y = x * 2\nb.ret(y.to(i64))": "not computed on every path",
    "b.jump(b.block())": "this block never ends",
    "with module.define(module.declare('g', f64)) as c: c.ret(x)": "belongs to 'f'",
    "with module.define(module.declare('g', i64)): b.ret(1)": "not the function being built",
    "with module.define(module.declare('g', i64)): pass": "'g' can reach its end without returning i64",
    "puts(Module().string('x'))": "belongs to another module",
    "module.declare('puts', i64)": "already declared as (ptr) -> i32",
    "module.declare('g', int)": "one of Lowtide's types",
    "module.variable('v', i32, initial=n)": "must be a constant",
    "module.function(lambda b, untyped: None)": "the parameter 'untyped' needs an annotation",
    "def g(b, x: int): pass\nmodule.function(g)": "the annotation of 'x' must be one of Lowtide's types",
    "module.function(name='g')(lambda b: 1)": "uses Python's `return`",
    "b.var(Struct('Later'))": "not yet defined",
}


@pytest.mark.parametrize(("source", "message"), CASES.items(), ids=range(len(CASES)))
def test_a_mistake_is_blamed_on_its_line(source: str, message: str) -> None:
    module = Module()
    puts = module.declare("puts", i32, [ptr])
    with pytest.raises(lowtide.Error) as caught:

        @module.function
        def f(b, n: i32, x: f64, xs: Array[Const[u8]], p: Pointer[Point]) -> i64:
            names = {"module": module, "puts": puts, "b": b, "n": n, "x": x, "xs": xs, "p": p, "numpy": numpy}
            names["Signature"] = lowtide.Signature
            exec(compile(source, "user.py", "exec"), globals() | names)
            b.ret(0)

    assert str(caught.value).startswith(f"user.py:{len(source.splitlines())}:")
    assert message in str(caught.value)


def test_the_message_shows_the_line_and_the_module_stays_usable() -> None:
    module = Module()
    with pytest.raises(lowtide.Error) as caught:

        @module.function
        def f(b, n: i32, x: f64) -> f64:
            b.ret(n + x)

    assert str(caught.value).splitlines()[1:] == ["            b.ret(n + x)", "                  ^"]

    @module.function(name="f")
    def mended(b, x: f64) -> f64:
        b.ret(x)

    assert lowtide.jit(module).f(2) == 2


def test_rebinding_a_loops_variable_is_refused() -> None:
    with pytest.raises(lowtide.Error, match="rebinds the Python name 'i'"):

        @Module().function
        def f(b):
            i = b.var(0)
            with b.while_(lambda: i < 9):
                i = i + 1


def test_a_private_function_that_is_never_defined_is_not_sought_in_the_process() -> None:
    module = Module()
    module.declare("round", i64, [i64], export=False)
    with pytest.raises(lowtide.Error, match=r"'round' is private, but is never defined\n.*module.declare"):
        lowtide.jit(module)


def defining_next(type_: lowtide.Type, export: bool = True) -> Module:
    module = Module()
    with module.define(module.declare("next", type_, [type_], export=export)) as b:
        b.ret(b.parameters[0] + 1)
    module.variable("count", type_, initial=1, export=export)
    return module


@pytest.mark.parametrize(
    "declare",
    [
        lambda module: module.declare("next", f64, [f64]),
        lambda module: module.declare("next", i64, [i64, i64]),
        lambda module: module.declare("next", i64, [i64], convention="tail"),
        lambda module: module.variable("count", f64, external=True),
    ],
)
def test_linked_modules_must_agree(declare) -> None:
    declare(user := Module())
    with pytest.raises(lowtide.Error, match=r"is .* here, but .*i64 in another module\n.*lambda module"):
        lowtide.compile([defining_next(i64), user])


def test_a_private_namesake_does_not_change_an_exported_type() -> None:
    library = lowtide.jit([defining_next(i64), defining_next(f64, export=False)])
    assert library.next(41) == 42 and library.count.value == 1
