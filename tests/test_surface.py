"""The public API has to keep working for good, so a change to it must be deliberate. `surface.txt` lists it."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

import lowtide
from lowtide import Array, Pointer, cmm, i64, stg
from tests.toolchain import ROOT

# Only Lowtide makes the instances of the other classes.
CONSTRUCTED = "Session Module Packed Struct Union Signature".split()
CONSTRUCTED += "cmm.Module cmm.Record cmm.Immediate stg.Module stg.Var".split()


@pytest.fixture(scope="module")
def samples() -> dict[str, list[object]]:
    """Instances of each class, since their attributes are public too."""
    module, records, terms = lowtide.Module(), cmm.Module(), stg.Module()
    function, leaf, data = module.declare("f", None, [i64]), cmm.Record("Leaf", x=i64), terms.data("T", A=[])
    with module.define(function) as b, records.define(records.declare("g", leaf)) as c:
        block, variables = b.block(), [b.var(0), c.var(0), module.variable("v", i64), records.variable("w", leaf)]
        c.ret(c.new(leaf))
    terms.value("a", data.A)
    library = lowtide.jit([module, records, terms], level=0)
    return {
        "Session": [lowtide.Session()],
        "Library": [lowtide.jit(stg.Module())],
        "Function": [library.f, library.g],
        "Error": [lowtide.Error()],
        "Failure": [lowtide.Failure()],
        "Thrown": [lowtide.Thrown(1)],
        "Module": [module],
        "Builder": [b],
        "Block": [block],
        "Value": [function, b.parameters[0]],
        "Variable": variables,
        "Type": [lowtide.boolean],
        "Array": [Array[i64], Array[i64, 2]],
        "NDArray": [lowtide.NDArray[i64, 2]],
        "Packed": [lowtide.Packed("P", x=i64)],
        "Const": [lowtide.Const[i64]],
        "Pointer": [Pointer[i64]],
        "Signature": [function.type],
        "Struct": [lowtide.Struct("S", x=i64)],
        "Union": [lowtide.Union("U", x=i64)],
        "Vector": [lowtide.Vector[i64, 2]],
        "cmm.Module": [records],
        "cmm.Builder": [c],
        "cmm.Record": [leaf],
        "cmm.Array": [cmm.Array[i64]],
        "cmm.Immediate": [cmm.Immediate("Small", x=i64)],
        "cmm.Tail": [cmm.Tail[i64]],
        "cmm.Weak": [cmm.Weak[leaf]],
        "cmm.Held": [library.g()],
        "stg.Module": [terms],
        "stg.Data": [data],
        "stg.Term": [data.A, stg.lazy(1)],
        "stg.Var": [stg.Var("x")],
        "stg.Held": [library.a],
    }


def exports() -> dict[str, object]:
    packages = {"": lowtide, "cmm.": cmm, "stg.": stg}
    return {prefix + name: getattr(package, name) for prefix, package in packages.items() for name in package.__all__}


def members(instance: object) -> list[str]:
    return [name for name in dir(instance) if name[0] != "_" and not hasattr(Exception, name)]


def parameters(function: object) -> str:
    """An operand is positional-only, so that its name is free to change, and an option is keyword-only."""
    listed = inspect.signature(function).parameters.values()
    assert all(each.kind is not each.POSITIONAL_OR_KEYWORD for each in listed), function
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in listed])
    return str(bare).replace("<class 'object'>", "object")


def describe(name: str, export: object, samples: dict[str, list[object]]) -> Iterator[str]:
    yield name + (parameters(export) if inspect.isfunction(export) or name in CONSTRUCTED else "")
    if inspect.isfunction(export) or isinstance(export, str):
        return
    first, *others = samples[name] if isinstance(export, type) else [export]
    assert all(isinstance(each, export) and members(each) == members(first) for each in others), name
    attributes = []
    for member in members(first):
        if inspect.isfunction(getattr(type(first), member, None)):
            yield f"    {member}{parameters(getattr(first, member))}"
        else:
            attributes.append(member)
    yield from [f"    {' '.join(attributes)}"] * bool(attributes)


def test_the_surface_is_as_listed(samples: dict[str, list[object]]) -> None:
    lines = [line for name, export in exports().items() for line in describe(name, export, samples)]
    assert "\n".join([*lines, ""]) == Path(__file__).with_name("surface.txt").read_text()


def test_every_name_is_documented(samples: dict[str, list[object]]) -> None:
    pages = ("jit", "native", "sessions", "builder", "records", "terms")
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```$", "", text)))))
    listed = "\n".join(line for name, export in exports().items() for line in describe(name, export, samples))
    operands = r"\([^()]*(\(\)[^()]*)*/|\*\w+|=('[^']*'|\w+)"
    assert set(re.findall(r"\w+", re.sub(operands, " ", listed))) - quoted == set()
