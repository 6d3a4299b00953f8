"""The public API has to keep working for good, so a change to it must be deliberate."""

import inspect
from operator import attrgetter

import pytest

import lowtide
from lowtide import cmm, stg

NAMES = """jit compile Library Function Error Thrown __version__ Module Builder Block Value Variable Type
    Array Const Pointer Signature
    Struct boolean i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 ptr"""
MEMBERS = {
    "Module": "assembly declare define function ir string variable",
    "Function": "address assembly ctypes ir name",
    "Library": "",
    "Value": "to type",
    "Struct": "define fields offset",
    "Builder": """address_of all any at bitcast block branch break_ case catch const continue_ default elif_ else_ enter
        for_range if_ jump max min quotient remainder ret select sqrt switch tail_call throw trap try_ unreachable var
        while_""",
    "cmm.Module": "assembly declare define foreign function string text variable",
    "cmm.Record": "define fields",
    "cmm.Held": "",
    "stg.Module": "assembly data declare define foreign function text value",
    "stg.Term": "as_ to",
    "stg.Var": "as_ name to",
    "stg.Held": "constructor to",
    "stg.prelude": """concat_map drop fail filter fold_left fold_right head iterate length map put_line put_string range
        replicate reverse sum tail take take_while zip_with""",
}
MEMBERS["cmm.Builder"] = MEMBERS["Builder"] + " is_ new put"
PARAMETERS = {
    "jit": "source level cpu symbols libraries release_gil cache perf_map max_heap max_stack gc_stress",
    "compile": "source output target level emit cpu",
}


def test_the_names() -> None:
    assert set(lowtide.__all__) == set(NAMES.split())
    assert set(cmm.__all__) == set("Module Builder Record Array String Object Held".split())
    forms = "lambda_ let letrec if_ match cons do lazy strict throw try_ primitive"
    assert set(stg.__all__) == set(f"Module Data Term Var Held prelude {forms}".split())


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members_of_a_class(name: str) -> None:
    assert {member for member in dir(attrgetter(name)(lowtide)) if member[0] != "_"} == set(MEMBERS[name].split())


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_parameters_of_a_function(name: str) -> None:
    assert list(inspect.signature(getattr(lowtide, name)).parameters) == PARAMETERS[name].split()
