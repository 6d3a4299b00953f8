"""The reader and the checker: what they refuse and where, and what they take in their stride."""

import random
import re

import pytest

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.checker import check
from lowtide.frontends.stg.printer import print_program
from lowtide.frontends.stg.reader import read_program
from lowtide.frontends.stg.spelling import mangle
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from tests.toolchain import ROOT

# Each program has `^` before the place of its fault.
MISTAKES = {
    "main () = ^print_int;": "takes 1 argument and is given 0, so `main` would end without calling it",
    'main () = ^put_line "hi";': "which `unpack` makes a string of",
    "f x = x^\nmain () = ();": "expected `;` to end this declaration",
    "f x:int = +# x 1^ -- one\n\ng y:int = f y;": "expected `;` to end this declaration",
    "data T = A | B int^\nexport f x = x;": "expected `;` to end this declaration",
    # Tokens and grammar.
    'f = error ^"open;': "this quotation does not end on its line",
    'f = error ^"\\q";': "`\\q` is not an escape",
    'f = error ^"\\u{d800}";': "`\\u{d800}` is not an escape",
    "f = Int ^'ab';": "single quotes hold one character",
    "f = Int ^12ab;": "`12ab` is not an integer",
    f"f = Int ^{'9' * 5000};": "is not an integer of at most 64 bits",
    "f = Int ^18446744073709551616;": "int cannot hold 18446744073709551616",
    "f () = ^256:int8;": "int8 cannot hold 256",
    "f () = ^1e300:float;": "float cannot hold",
    "f () = ^0:ptr;": "ptr cannot hold 0",
    "f a:int = ^- a a;": "a primop ends in `#`",
    "f = ^\udcff;": "this is not UTF-8",
    "f x = case x of { _ ^→ x };": "'→' means nothing here",
    "f = error ^“no”;": "'“' means nothing here",
    "f a^\u200b = Nil;": "means nothing here",
    "f () = ^1e999;": "double cannot hold 1e999",
    "import ^M.x:double;": "an import is a closure",
    'data A [symbol "s"]; data ^B [symbol "s"];': "the symbol s is already taken",
    "f x:int = ^+# [type Bool] x x;": "only `tagToEnum#` takes",
    "f x = x^": "expected `;`, not the end of the file",
    "f x:^word = x;": "expected a representation",
    "f x = f ^(f x);": "an argument is a variable or a literal",
    "f x = let y = x^; y;": "expected `in` or `and`, not `;`",
    "f x = case x of { ^y -> y };": "expected a constructor, a literal, a tuple or `_`",
    'f [symbol ^"a b"] = Nil;': "a symbol is an ASCII letter",
    "f [^inline] = Nil;": "expected `symbol` or `thunk` or `reentrant`",
    "import ^f;": "say where `f` is from",
    "import M.f [arity ^-1];": "an arity is from 0 to",
    # Scope.
    "f x = ^y;": "`y` is not in scope",
    "f x = ^lenght x;": "did you mean `length`?",
    "f x = ^Conz x x;": "did you mean `Cons`?",
    "f x = eval y = let z = x in z in ^z;": "`z` is not in scope",
    "f x = case x of { Just y -> y; Nothing -> ^y };": "`y` is not in scope",
    "f x = eval y = ^y in y;": "`y` is not in scope",
    "f _ = ^_;": "`_` names nothing",
    "f x ^x = x;": "`x` is already defined",
    "f = Nil; ^f = Nil;": "`f` is already defined",
    "data A = B; data C = ^B;": "`B` is already defined",
    'f [symbol "s"] = Nil; ^g [symbol "s"] = Nil;': "the symbol s is already taken",
    "f x = f ^Just;": "`Just` has fields",
    "^main x = x;": "a program starts at `main () = ...`",
    # Calls.
    "f x:int = x; g y = ^f y;": "`y` is ptr, where `f` takes int",
    "f x = x; g = ^f 1;": "`1` is int, where `f` takes ptr: box it",
    "f x = x; g r:ref = ^f r;": "`r` is ref, where `f` takes ptr",
    "f () x = x; g y = ^f y y;": "where `f` takes ()",
    "f t:(int, ptr) = (); g u:(ptr, int) = ^f u;": "`u` is (ptr, int), where `f` takes int",
    "f x:int = ^x x;": "`x` is int, and so cannot be called",
    "c = Just Nil; f = ^c c;": "`c` is data, and so cannot be called",
    "f x:int = x; g () = eval y = ^f 1 in y;": "`f` gives int, but `y` is ptr",
    "g () = eval y = ^h () in y; h () = f 1; f x:int = x;": "`h` gives int, but `y` is ptr",
    "f x:int = x; g () = ^f 1 2;": "it must give a function: `f` takes 1 argument and is given 2",
    "f x:int y:int = x; g () = eval z:int = ^f 1 in z;": "`f` takes 2 arguments and is given 1, so this gives ptr",
    "f x:int = case x of { 0 -> 1; _ -> ^1.5 };": "this gives double, but elsewhere `f` gives int",
    "f x = do ^length x in ();": "`length` gives int, but what takes its value is ()",
    # Thunks.
    "f x:int = let y = ^+# x 1 in y;": "`+#` gives int, but the thunk `y` must give ptr",
    "c = ^newByteArray# 8;": "gives ref, but the thunk `c` must give ptr",
    "f x = let ^y:int = x in y;": "`y` is a closure, so it is ptr, not int",
    "^f:data x = x;": "`f` is a function, so it is not data",
    "f r:ref = let t = ^readMutVar# r in t;": "may give a thunk, where a value is needed",
    "g x = (x); h x = g x; f x = case ^h x of { Unit -> x };": "`h` may give a thunk",
    # Join points.
    "f x = join j y = y in ^Just j;": "`j` is a join point, which is not a value",
    "f x = join j y = y in eval z = ^j x in z;": "it can be called only in tail position",
    "f x = join j y = y in let t = ^j x in t;": "it can be called only in tail position",
    "f x = join j y = y in ^j;": "the join point `j` takes 1 argument, not 0",
    "f x = join j y = y in ^j x x;": "the join point `j` takes 1 argument, not 2",
    "f x = join j y:int = x in ^j x;": "`x` is ptr, where `j` takes int",
    # Constructors and alternatives.
    "f x = ^Cons x;": "`Cons` has 2 fields, not 1",
    "f x = ^Int x;": "`x` is ptr, where `Int` takes int",
    "f x = case x of { ^Pair a -> a };": "`Pair` has 2 fields, not 1",
    "f x = case x of { ^Int a:double -> x };": "`a` is double, where `Int` takes int",
    "f x = ^case x of { Nil -> x };": "there is no alternative for `Cons`",
    "f x = ^eval Just y = x in y;": "there is no alternative for `Nothing`",
    "f x:int = ^case x of { 0 -> x };": "there is no alternative for `_`",
    "f x = ^case x of {};": "there is no alternative for `_`",
    "f x = case x of { Nil -> x; ^True -> x };": "`True` and `Nil` are of different types",
    "f x = case x of { Nil -> x; ^Nil -> x; _ -> x };": "an alternative before this one matches all that it does",
    "f x = case x of { _ -> x; ^Nil -> x };": "an alternative before this one matches all that it does",
    "f x:int8 = case x of { -1:int8 -> x; ^255:int8 -> x; _ -> x };": "an alternative before this one",
    "f x:int = case x of { ^Nil -> x; _ -> x };": "this pattern is for ptr, but the value is int",
    "f x = case x of { ^0 -> x; _ -> x };": "this pattern is for int, but the value is ptr",
    'f x:int = case x of { ^"a" -> x; _ -> x };': "an address cannot be a pattern",
    "f t:(int, int) = ^eval (a, b, c) = t in a;": "this pattern is for (int, int, ptr)",
    "f x = case f of { ^Unit -> x };": "`f` is not of the type `Unit`",
    # Primops and C.
    "f x:int = ^quotint# x x;": "there is no primop `quotint#`: did you mean `quotInt#`?",
    "f x:int = ^+# x;": "`+#` takes 2 arguments",
    "f x:int = ^+## x x;": "`x` is int, where `+##` takes double",
    "f x:int = ^tagToEnum# x;": "needs `[type T]`",
    "f x:int = ^tagToEnum# [type List] x;": "no constructor of T has fields",
    "f x = ^ccall *x();": "`x` is not the address of a C function",
    "f () = ^ccall g(): (int, int);": "a C function gives at most one value",
    "f t:(int, int) = ^ccall g(t);": "`t` is a tuple",
    "f x:int = ^ccall g(x + 16);": "an offset is added to a ref",
}


@pytest.mark.parametrize(("marked", "cause"), MISTAKES.items(), ids=lambda text: ascii(text[:40]))
def test_a_mistake_is_named_and_placed(marked: str, cause: str) -> None:
    with pytest.raises(InputError) as caught:
        read_program("-- a comment\n\n" + marked.replace("^", "") + "\n", "bad.stg")
    assert cause in caught.value.cause
    assert caught.value.place[:3] == ("bad.stg", 3, marked.index("^") + 1)


def normal_form(text: str) -> str:
    return print_program(read_program(Input("test.stg", text).text, "test.stg"))


def test_line_ends_marks_and_tabs_change_nothing() -> None:
    text = "f x = -- a comment\n  case x of {\n Nil -> x; _ -> f x };\n"
    assert normal_form("\ufeff" + text.replace(" ", "\t").replace("\n", "\r\n").rstrip()) == normal_form(text)
    assert normal_form("-- a comment\r" + text.replace("\n", "\r")) == normal_form(text)
    with pytest.raises(InputError) as caught:
        normal_form("\ufefff x =\r\n\ty;\r\n")
    assert caught.value.place[1:] == (2, 2, "\ty;")


def test_names_may_be_in_any_script_and_have_plain_symbols() -> None:
    program = read_program("data Été = Été ptr; 長さ x' = Été x'; नमस्ते = 長さ e\u0301; é = Nil;", "test.stg")
    symbols = [variable.symbol for variable, _ in program.bindings] + [program.types[0].constructors[0].symbol]
    assert all(re.fullmatch(r"Main_[A-Za-z0-9]+", symbol) for symbol in symbols)


def test_mangling_keeps_names_apart() -> None:
    chance = random.Random(0)
    names = {"".join(chance.choices("zZuU_'.0e9é", k=chance.randint(1, 5))) for _ in range(20_000)}
    assert len({mangle(name) for name in names}) == len(names)


def test_only_what_is_used_of_the_prelude_is_copied_and_it_keeps_its_own_meanings() -> None:
    program = read_program("data Mine = Cons; put_char = Cons; main () = print_int 1;", "test.stg")
    symbols = [variable.symbol for variable, _ in program.bindings]
    assert symbols == ["Main_putzuchar", "main", "Main_printzuint", "Main_putzuint", "Main_putzucharzq"]
    assert [type_.name for type_ in program.types] == ["Mine"]


def test_the_whole_prelude_is_sound() -> None:
    text = (ROOT / "src/lowtide/frontends/stg/prelude.stg").read_text()
    assert len(read_program(text, "prelude.stg").bindings) == len(re.findall(r"(?m)^(?!data )[a-z]", text))


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("let x = Just x in ", ""),
        ("eval x = f x in ", ""),
        ("let t = ", " in t"),
        ("case ", " of { _ -> x }"),
        ("case x of { Nil -> x; Cons _ x -> ", " }"),
        ("join j x = ", " in j x"),
    ],
)
def test_nesting_has_no_limit(opening: str, closing: str) -> None:
    printed = normal_form(f"f x = {opening * 1500}x{closing * 1500};")
    assert len(printed) < 1500 * 400
    assert normal_form(printed) == printed


def test_damaged_text_is_read_or_refused() -> None:
    chance, refused = random.Random(0), 0
    text = (ROOT / "tests/frontends/stg/forms.stg").read_text()
    tokens = re.findall(r"\w+#*|->|\s+|.", text[text.index("module") :])
    for _ in range(150):
        damaged, at = list(tokens), chance.randrange(len(tokens))
        damaged[at : at + chance.randrange(3)] = chance.choices([*tokens, "\0", "\\"], k=chance.randrange(3))
        try:
            normal_form(normal_form("".join(damaged)))
        except InputError as error:
            assert error.place.file == "test.stg" and error.place.text in "".join(damaged)
            refused += 1
    assert 50 < refused < 150


def test_a_program_that_was_never_text_has_its_scopes_checked() -> None:
    f, x = (s.Variable(name, (s.Rep.LIFTED,)) for name in "fx")
    with pytest.raises(InputError, match="`x` is not in scope"):
        check(s.Program("Main", [], [(f, s.Lambda([], s.Apply(x, [])))]))
    with pytest.raises(InputError, match="`x` is bound in two places"):
        check(s.Program("Main", [], [(f, s.Lambda([x, x], s.Apply(x, [])))]))
