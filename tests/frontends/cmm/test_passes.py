"""Cmm's dataflow passes and its stack layout. The runtime's tests and the random STG programs run what they make."""

import pytest

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import POINTER, Address, Load, Region
from lowtide.frontends.cmm.graph import fold_statements, post_order
from lowtide.frontends.cmm.info_tables import Kind
from lowtide.frontends.cmm.liveness import Liveness, members
from lowtide.frontends.cmm.pipeline import lay_out
from lowtide.frontends.cmm.reader import read_module
from lowtide.frontends.cmm.registers import COLLECT_FOR_FUNCTION
from lowtide.ir.fuel import Fuel


def read(text):
    return read_module(text, "test.cmm")


def laid_out(text, fuel=None):
    module = read(text)
    lay_out(module, Fuel(fuel))
    return module


def statements(procedure):
    return fold_statements(procedure, lambda found, statement: [*found, statement], [])


def frames(module):
    """For each return point, its frame from the top: `p` for a pointer and `-` for any other word."""
    words = [block.info_table[0].value for block in reversed(post_order(module.procedures[0])) if block.label]
    return ["".join("p-"[word >> 6 + n & 1] for n in range(word & 63)) for word in words]


def stack_stores(statements):
    return [x.value.name for x in statements if isinstance(x, p.Store) and hasattr(x.value, "name")]


DEAD_CHAIN = """
f(bits64 n, bits64 unused) {
    bits64 a, b;
    a = unused;
again:
    b = a + 1;
    a = b * 2;
    n = n - 1;
    if (n != 0) { goto again; }
    return (n);
}"""


@pytest.mark.parametrize(("fuel", "left", "live"), [(None, 1, ["n"]), (0, 4, ["n", "unused"])])
def test_a_dead_chain_goes_at_once_even_round_a_loop(fuel, left, live):
    [procedure] = read(DEAD_CHAIN).procedures
    facts = Liveness(procedure).rewrite(Fuel(fuel))
    assert sum(isinstance(statement, p.Assign) for statement in statements(procedure)) == left
    assert [local.name for local in members(facts[procedure.entry], procedure)] == live


@pytest.mark.parametrize("fuel", [1, 2])
def test_facts_are_true_of_what_is_left_wherever_the_fuel_runs_out(fuel):
    [procedure] = read(DEAD_CHAIN).procedures
    facts = Liveness(procedure).rewrite(Fuel(fuel))
    assert facts == Liveness(procedure).analyse()
    assert sum(isinstance(statement, p.Assign) for statement in statements(procedure)) >= 4 - fuel


def test_what_is_live_across_a_call_has_a_slot_and_a_dead_slot_is_reused():
    module = laid_out("""
    f(gcptr a, bits64 n, gcptr dead) {
        (gcptr b) = call g();
        (gcptr c) = call g(a);
        call g(n);
        return (b, c);
    }""")
    assert frames(module) == ["-p", "-p", "pp"]


def test_a_local_is_saved_once_for_many_calls():
    module = laid_out("f(gcptr a) { call g(a); call g(a); call g(a); return (a); }")
    assert stack_stores(statements(module.procedures[0])) == ["a"]


def test_a_path_that_skips_the_call_never_touches_the_stack():
    [procedure] = laid_out("f(gcptr a, gcptr b) { if ((a & 7) == 0) { (a) = call g(a); } jump h(a, b); }").procedures
    [storing] = [block for block in post_order(procedure) if stack_stores(block.body)]
    assert storing.end.returns_to is not None and stack_stores(storing.body) == ["b"]
    [loading] = [b for b in post_order(procedure) for x in b.body if isinstance(getattr(x, "value", None), Load)]
    assert loading is storing.end.returns_to.end.target


def test_a_frame_of_more_than_58_words_has_a_large_bitmap():
    names = [f"x{number}" for number in range(70)]
    declarations = "".join(f"{'bits64' if n % 3 else 'gcptr'} {x}; {x} = bits64[t + {n}];" for n, x in enumerate(names))
    module = laid_out(f"f(bits64 t) {{ {declarations} call g(); return ({', '.join(names)}); }}")
    [point] = [block for block in post_order(module.procedures[0]) if block.label]
    [(_, size, low, high)] = [section.items for section in module.sections]
    assert (point.info_table[-2].value, size.value) == (Kind.LARGE_FRAME, 70)
    assert low.value | high.value << 64 == sum(1 << 69 - n for n in range(70) if n % 3)


def test_many_locals_round_many_calls_that_may_be_skipped_take_linear_code():
    def size(count):
        names = [f"x{number}" for number in range(count)]
        loads = "".join(f"gcptr {x}; {x} = gcptr[t + {8 * n}];" for n, x in enumerate(names))
        evaluations = "".join(f"if (({x} & 7) == 0) {{ ({x}) = call g({x}); }}" for x in names)
        module = laid_out(f"f(bits64 t) {{ {loads} {evaluations} return ({', '.join(names)}); }}")
        return len(statements(module.procedures[0]))

    assert size(160) < 4.5 * size(40)


def loads_in(block):
    values = [statement.value for statement in block.body if isinstance(statement, p.Assign)]
    return sum(isinstance(value, Load) and value.region is not Region.STACK for value in values)


@pytest.mark.parametrize(
    ("between", "fuel", "sinks"), [("", None, True), ("", 0, False), ("bits64[c] = 0;", None, False)]
)
def test_a_load_sinks_to_its_use_unless_a_store_may_change_it(between, fuel, sinks):
    text = f"f(bits64 a, bits64 c) {{ bits64 x; x = bits64[a]; {between} if (c != 0) {{ return (x); }} return (0); }}"
    [procedure] = laid_out(text, fuel).procedures
    [block] = [block for block in post_order(procedure) if loads_in(block)]
    assert isinstance(block.end, p.Transfer) == sinks


@pytest.mark.parametrize(("target", "is_checked"), [(COLLECT_FOR_FUNCTION, False), (Address("other"), True)])
def test_arguments_that_are_pushed_for_the_collector_need_no_stack_check(target, is_checked):
    module, procedure = p.Module("test"), p.Procedure("f")
    node, argument = procedure.parameters = [procedure.new_local(POINTER), procedure.new_local(POINTER)]
    restart = p.Block(end=p.Jump(target, [node], [argument]))
    procedure.entry.end = p.StackCheck(p.Block(end=p.Return([argument])), restart)
    module.procedures.append(procedure)
    lay_out(module, Fuel(None))
    assert any(isinstance(statement, p.Branch) for statement in statements(procedure)) == is_checked


def test_labels_that_are_made_up_avoid_those_in_the_text():
    module = laid_out('f() { call @"f$0"("text", @"string$0"); return (); }')
    [section], [point] = module.sections, [block for block in post_order(module.procedures[0]) if block.label]
    assert (section.items[0].name, point.label) == ("string$0$", "f$0$")


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        ("f() { call g(); return (); }", 0),
        ("STK_CHK_ALL(); f() { call g(); return (); }", 1),
        ("STK_CHK_ALL(); f() { jump g(frame)(); }", 1),
        ("STK_CHK_ALL(); f() { STK_CHK_GEN(); call g(); return (); }", 1),
        ("STK_CHK_ALL(); f(gcptr x) { jump g(x); }", 0),
    ],
)
def test_a_procedure_that_pushes_is_given_one_stack_check(text, checks):
    assert sum(isinstance(x, p.Branch) for x in statements(laid_out(text).procedures[0])) == checks
