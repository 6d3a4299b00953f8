"""The prelude's functions give what Python's do, under collector stress."""

import itertools

import pytest

import lowtide

TEXT = """
export quotient x:int y:int = div x y;
export remainder x:int y:int = mod x y;
export integer n:int = show_int n;
export double x:double = show_double x;
export order xs ys = compare xs ys;
export complain message = fail message;
export decode () = unpack "aé€🌊\\xc0\\x80\\xe2!\\xbf\\xc3";
export sample xs =
  let two = Int 2 and zero = Int 0 and double = multiply two and powers = iterate double two
  and small n = less n two and is_two = equal two and pair n = replicate 2 n
  and a = take 4 powers and b = take_while small xs and c = filter is_two xs and d = concat_map pair xs
  and e = reverse xs and f = drop 2 xs and g = zip_with subtract xs powers and h = range -1 2
  and left = fold_left subtract zero xs and right = fold_right subtract zero xs
  and total = eval n:int = sum xs in Int n
  and i3 = Cons total Nil and i2 = Cons right i3 and i = Cons left i2
  and l8 = Cons i Nil and l7 = Cons h l8 and l6 = Cons g l7 and l5 = Cons f l6 and l4 = Cons e l5
  and l3 = Cons d l4 and l2 = Cons c l3 and l1 = Cons b l2 in
  Cons a l1;
export first xs = head xs;
"""
LEAST = -(2**63)


@pytest.fixture(scope="module")
def library(tmp_path_factory: pytest.TempPathFactory) -> lowtide.Library:
    path = tmp_path_factory.mktemp("prelude") / "uses.stg"
    path.write_text(TEXT)
    return lowtide.jit(path, gc_stress=True)


def test_division_rounds_down(library) -> None:
    for x, y in itertools.product([0, 6, 7, -6, -7, LEAST, 2**63 - 1], [1, 2, 3, -1, -2, -3, LEAST]):
        assert (library.quotient(x, y), library.remainder(x, y)) == (
            divmod(x, y) if (x, y) != (LEAST, -1) else (LEAST, 0)
        )
    with pytest.raises(lowtide.Error, match="^division by zero$"):
        library.remainder(1, 0)


def test_numbers_as_strings(library) -> None:
    for number in (0, 7, -7, 10, -100, 2**63 - 1, LEAST):
        assert library.integer(number).to(str) == str(number)
    for number in (0.1, -0.0, 1e300, 5e-324, float("inf")):
        assert library.double(number).to(str) == repr(number)


def test_strings(library) -> None:
    for x, y in itertools.product(["", "a", "ab", "b", "é"], repeat=2):
        assert library.order(x, y) == (x > y) - (x < y)
    assert library.decode().to(str) == "aé€🌊\0\2!\xbf\3"
    message = "\x7f\x80\u07ff\u0800\uffff\U00010000\U0010ffff"
    with pytest.raises(lowtide.Error) as caught:
        library.complain(message)
    assert str(caught.value) == message


def test_lists(library) -> None:
    assert library.sample([1, 0, 2, 1]).to(list[list[int]]) == [
        *([2, 4, 8, 16], [1, 0], [2], [1, 1, 0, 0, 2, 2, 1, 1], [1, 2, 0, 1], [2, 1]),
        *([-1, -4, -6, -15], [-1, 0, 1], [-4, 2, 4]),
    ]
    with pytest.raises(lowtide.Error, match="an empty list has no head"):
        library.first([])
