"""The passes that a module with a collector goes through before its stack is laid out. See Note [Opaque objects]."""

from contextlib import suppress
from functools import partial

from lowtide.builder.instructions import Address, Operand
from lowtide.builder.records.optimiser.encoding import Encoding
from lowtide.builder.records.optimiser.from_graph import Inexpressible, from_graph
from lowtide.builder.records.optimiser.objects import fold_objects, stored_members
from lowtide.builder.records.optimiser.to_graph import to_graph
from lowtide.builder.records.unit import CollectedUnit
from lowtide.builder.unit import Body
from lowtide.driver.sources import Optimising
from lowtide.ir.layout import DataLayout
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.opt import inline
from lowtide.opt.context import Context
from lowtide.opt.pipeline import DEAD_CODE, SIMPLIFY, ModulePass, Pass, run_main_passes
from lowtide.opt.promote import promote_slots
from lowtide.opt.thread_jumps import thread_jumps


def _passes(objects: Pass) -> list[Pass | ModulePass]:
    """The rest wait until the stack is laid out, when they can see the loads and the stores."""
    return [
        DEAD_CODE,
        Pass("promote", 1, promote_slots, early=True),
        SIMPLIFY,
        Pass(inline.NAME, 1, inline.inline_calls),
        objects,
        Pass(inline.NAME, 2, inline.inline_calls),  # of the code that a known closure holds
        Pass("thread-jumps", 2, thread_jumps),
        objects,
        Pass("promote", 1, promote_slots),
        objects,
        Pass("promote", 1, promote_slots),
    ]


def optimise(unit: CollectedUnit, how: Optimising) -> CollectedUnit:
    """Make a unit that does the same, and has only the functions that are still needed."""
    module = Module("collected", how.target.triple, DataLayout(how.target.layout))
    encoding, roots = Encoding(module, unit), _roots(unit)
    functions = {name: Function(name, encoding.signature(body.signature)) for name, body in unit.bodies.items()}
    module.symbols.update(functions)
    for name, function in functions.items():
        function.linkage, function.dso_local = "external" if name in roots else "internal", True
        to_graph(encoding, function, unit.bodies[name])
    objects, monitor = Pass("objects", 1, partial(fold_objects, encoding, stored_members(unit))), Monitor()
    for _ in run_main_passes(Context(module, how.level, how.fuel, monitor, how.disabled), monitor, _passes(objects)):
        pass

    bodies: dict[str, Body] = {}
    waiting = list(roots)
    while waiting:
        if (name := waiting.pop()) not in bodies:
            body, graph = unit.bodies[name], functions[name].body
            if graph.blocks:  # or else it was inlined, and only a function that stays as it was recorded needs it
                with suppress(Inexpressible):
                    body = from_graph(encoding, graph, body)
                graph.unlink()
            bodies[name] = body
            operands = [x for block in body.blocks for each in block.instructions for x in each.operands]
            waiting += _functions_among(operands, unit)
    optimised = unit.snapshot()
    optimised.bodies = {name: bodies[name] for name in unit.bodies if name in bodies}
    return optimised


def _roots(unit: CollectedUnit) -> dict[str, None]:
    """The functions that are exported, or that the module's data names."""
    data = [field for static in unit.statics for field in static.fields.values()]
    data += [variable.initial for variable in unit.variables.values() if variable.initial is not None]
    exported = [name for name, body in unit.bodies.items() if body.exported or unit.is_open]
    return dict.fromkeys(exported + _functions_among(data, unit))


def _functions_among(operands: list[Operand], unit: CollectedUnit) -> list[str]:
    return [operand.name for operand in operands if isinstance(operand, Address) and operand.name in unit.bodies]
