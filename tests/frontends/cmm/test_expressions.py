"""The constructors that fold as they build."""

from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm.expressions import POINTER, WORD, Address, Local, literal, operate

P, N = Local(POINTER, "p", 0), Local(WORD, "n", 1)


def test_offsets_fold_to_one_base_and_one_constant():
    assert e.offset(e.index(P, 3), -8) == operate("add", P, 16)
    assert e.offset(e.offset(P, 8), -8) is P
    assert e.index(Address("table", 4), literal(-1)) == Address("table", -4)
    assert e.offset(literal(8), -9) == literal(-1)
    assert e.index(e.offset(P, 16), N, 4) == operate("add", operate("add", P, operate("shl", N, 2)), 16)
    assert e.index(P, e.offset(N, 2), 1) == operate("add", operate("add", P, N), 2)


def test_arithmetic_on_a_collected_pointer_gives_a_plain_word():
    assert e.offset(P, 8).type is e.untagged(P).type is WORD


def test_tags_of_static_closures_are_known():
    closure = e.tagged(Address("Nil_closure"), 3)
    assert (e.tag_of(closure), e.untagged(closure)) == (literal(3), Address("Nil_closure"))
    assert e.is_tagged(P) == e.compare("ne", operate("and", P, 7), 0)
