"""A function is checked against the unknown calls that it reaches."""

import pytest

from lowtide.frontends.stg.reader import read_program
from lowtide.support.errors import InputError

DEFINITIONS = """
inc n:int = +# n 1;
plus a:int b:int = +# a b;
unbox a = eval Int n = a in n;
same a = a;
apply f a = f a;
on_int f n:int = eval r:int = f n in r;
"""

# Each has `^` before the place of its fault.
MISTAKES = {
    "t xs = ^map inc xs;": "`inc` takes int and gives int, but here it becomes `f`",
    "t xs = ^map unbox xs;": "`unbox` takes ptr and gives int",
    "t xs = ^filter unbox xs;": "`unbox`",
    "t a xs = ^fold_left plus a xs;": "`plus` takes int, int",
    "t xs = let g = ^plus 1 in map g xs;": "`plus` takes int and gives int",
    "t xs = let g n:int = Int n in ^map g xs;": "`g` takes int and gives ptr",
    "t xs = let g = ^map inc in g xs;": "`inc`",
    "t xs = eval g = ^inc in map g xs;": "`inc`",
    "each g xs = map g xs; t xs = ^each inc xs;": "`inc`",
    "pick () = ^inc; t xs = eval g = pick () in map g xs;": "`inc`",
    "pick () = ^inc; t a = pick () a;": "`inc`",
    "t xs = join go g = map g xs in ^go inc;": "`inc`",
    "use m a = case m of { Nothing -> a; Just g -> g a }; t a = let m = ^Just inc in use m a;": "`inc`",
    "t a = eval Int n = ^apply unbox a in n;": "`unbox` takes ptr and gives int",
    "t () = ^on_int same 1;": "`same` takes ptr and gives ptr",
    "half d:double = d; t () = ^on_int half 1;": "`half` takes double",
    "fine () = Nil; t () = ^catch# fine inc;": "`inc`",
    "t xs = eval c = ^newMutVar# inc in eval g = readMutVar# c in map g xs;": "`inc`",
    "set c:ref = ^writeMutVar# c inc; use b a = eval Box c = b in eval g = readMutVar# c in g a;"
    "t a = eval c = newMutVar# same in do set c in let b = Box c in use b a;": "`inc`",
    "t a = eval m = newArray# 2 Nil in do ^writeArray# m 0 inc in eval r = unsafeFreezeArray# m in "
    "eval g = indexArray# r 0 in g a;": "`inc`",
    "via h g xs = h g xs; t xs = ^via map inc xs;": "`inc`",
    "pick () = ^inc; force h = h (); t xs = eval g = force pick in map g xs;": "`inc`",
}


@pytest.mark.parametrize(("marked", "cause"), MISTAKES.items())
def test_a_mistake_is_named_and_placed(marked: str, cause: str) -> None:
    with pytest.raises(InputError) as caught:
        read_program(marked.replace("^", "") + DEFINITIONS, "wrong.stg")
    assert cause in str(caught.value)
    assert caught.value.place[:3] == ("wrong.stg", 1, marked.index("^") + 1)


@pytest.mark.parametrize(
    "text",
    [
        "t () = let g = plus 1 in on_int g 2;",
        "t a = eval n:int = apply unbox a in eval Int m = apply same a in +# n m;",
        "t xs = let g = same inc and h = same same in eval n:int = on_int g 1 in map h xs;",
        "t xs = map add xs;",
        "either n:int g a = case n of { 0 -> eval r:int = g 1 in Int r; _ -> g a }; t a = either 0 inc a;",
        'show a = put_text "a"; run g a = eval _ = g a in Unit; t a = run show a;',
        "use p a = eval Pair g h = p in eval _:int = g 1 in h a; t a = let p = Pair inc same in use p a;",
        "t () = let xs = Cons inc Nil in length xs;",
        "t a = eval c = newMutVar# inc in eval d = newMutVar# same in eval g = readMutVar# c in "
        "eval h = readMutVar# d in eval _:int = g 1 in h a;",
        'unset () = error "unset"; t a = eval c = newMutVar# unset in do writeMutVar# c same in '
        "eval g = readMutVar# c in g a;",
        "call g = g Nil; t () = eval a = apply call same in eval g = apply same inc in g 1;",
    ],
)
def test_what_works_is_accepted(text: str) -> None:
    assert "t" in [variable.name for variable, _ in read_program(text + DEFINITIONS, "right.stg").bindings]
