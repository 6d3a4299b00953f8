"""The table of passes, and the driver that takes each function through it, callees first."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Final, NamedTuple

from lowtide.analysis.call_graph import callees_first, is_closable, mentions, needed_symbols
from lowtide.ir.graph import Graph
from lowtide.ir.module import Function
from lowtide.ir.monitor import Monitor
from lowtide.ir.queries import calls_in
from lowtide.ir.symbols import Symbol
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up, drop_dead_code
from lowtide.opt.dead_stores import remove_dead_stores
from lowtide.opt.effects import infer_effects, infer_effects_in_module, use_effects
from lowtide.opt.form_switches import form_switches
from lowtide.opt.forward_loads import forward_loads
from lowtide.opt.if_conversion import convert_ifs
from lowtide.opt.inline import inline_calls, summarise
from lowtide.opt.loops.dead_loops import remove_dead_loops
from lowtide.opt.loops.hoist import hoist_invariants
from lowtide.opt.loops.repeat import repeat_bodies
from lowtide.opt.loops.rotate import rotate_loops
from lowtide.opt.loops.sink_stores import sink_stores
from lowtide.opt.loops.strength import reduce_strength
from lowtide.opt.loops.unroll import unroll_loops
from lowtide.opt.loops.widen import widen_counters
from lowtide.opt.propagate import propagate_in_function, propagate_in_module
from lowtide.opt.thread_jumps import thread_jumps
from lowtide.opt.vectoriser.choice import vectorise_loops


class Pass(NamedTuple):
    name: str
    level: int  # the lowest optimisation level that runs it
    run: Callable[[Function, Context], None]
    early: bool = False  # it runs on each function before any pass over the whole module
    waits: bool = False  # until all inlining is done, since it would hinder the function's callers


class ModulePass(NamedTuple):
    name: str
    level: int
    run: Callable[[Context], list[Function]]  # gives the functions that it has changed


def _simplify(function: Function, context: Context) -> None:
    clean_up(context.builder(function), context.fuel)


def _drop_unneeded_values(context: Context) -> list[Function]:
    if not any(map(is_closable, context.mentions)):
        return []
    from lowtide.opt.liveness import drop_unneeded_values

    return drop_unneeded_values(context)


def _with(has_work: Callable[[Graph], bool], module: str, name: str) -> Callable[[Function, Context], None]:
    """A pass that is not even imported until a function has what it works on."""
    loaded: list[Callable[[Function, Context], None]] = []

    def run(function: Function, context: Context) -> None:
        if has_work(function.body):
            if not loaded:
                loaded.append(getattr(import_module(f"lowtide.opt.{module}"), name))
            loaded[0](function, context)

    return run


def _lifetimes(graph: Graph) -> bool:
    return bool(graph.lifetime_markers)


def _slots(graph: Graph) -> bool:
    return bool(graph.slots)


def _calls(graph: Graph) -> bool:
    return any(map(calls_in, graph.blocks))


_promote: Final = _with(_slots, "promote", "promote_slots")

# A pass that changes anything is followed by `simplify`.
PASSES: Final[list[Pass | ModulePass]] = [
    Pass("scopes", 1, _with(_lifetimes, "share_slots", "note_scopes"), early=True),
    Pass("dead-code", 0, lambda function, _: drop_dead_code(function.body), early=True),
    Pass("promote", 1, _promote, early=True),
    Pass("simplify", 1, _simplify, early=True),
    ModulePass("whole-program", 2, propagate_in_module),
    ModulePass("liveness", 2, _drop_unneeded_values),
    ModulePass("cyclic-effects", 2, infer_effects_in_module),
    Pass("use-effects", 1, use_effects),
    Pass("inline", 0, inline_calls),
    Pass("promote", 1, _promote),
    Pass("forward-loads", 1, forward_loads),
    Pass("inline", 2, inline_calls),
    Pass("promote", 2, _promote),
    Pass("library-calls", 2, _with(_calls, "library_calls", "simplify_library_calls")),
    Pass("propagate", 2, propagate_in_function),
    Pass("thread-jumps", 2, thread_jumps),
    Pass("tail-recursion", 1, _with(_calls, "tail_recursion", "loop_tail_recursion")),
    Pass("if-convert", 2, convert_ifs),
    Pass("rotate", 2, rotate_loops),
    Pass("unroll", 2, unroll_loops),
    Pass("promote", 2, _promote),
    Pass("hoist", 2, hoist_invariants),
    Pass("forward-loads", 2, forward_loads),
    Pass("thread-jumps", 2, thread_jumps),
    Pass("if-convert", 2, convert_ifs),
    Pass("sink-stores", 2, sink_stores),
    Pass("widen", 2, widen_counters),
    Pass("dead-stores", 2, remove_dead_stores),
    Pass("dead-loops", 2, remove_dead_loops),
    Pass("infer-effects", 1, infer_effects),
    Pass("vectorise", 2, vectorise_loops, waits=True),
    Pass("strength", 2, reduce_strength, waits=True),
    Pass("repeat", 2, repeat_bodies, waits=True),
    Pass("form-switches", 2, form_switches, waits=True),
    Pass("share-slots", 1, _with(_slots, "share_slots", "share_slots"), waits=True),
]


OPTIONAL_PASSES: Final = [
    name for name in dict.fromkeys(pass_.name for pass_ in PASSES) if name not in ("scopes", "dead-code", "simplify")
]


def optimise_together(context: Context, monitor: Monitor) -> Iterator[Function]:
    """Give each function once it is through all but the waiting passes, and at the end drop what nothing needs.

    Neither a function that has been given nor the module may change afterwards: see Note [Settled functions].
    """
    passes = [pass_ for pass_ in PASSES if isinstance(pass_, Pass) and not pass_.waits]
    _survey([pass_ for pass_ in passes if pass_.early], context, monitor)
    passes = [pass_ for pass_ in passes if not pass_.early]
    for function in callees_first(context.mentions):
        before = context.fuel.spent, function.body.node_count
        _run_all(passes, function, context, monitor)
        if context.level or "alwaysinline" in function.attributes:
            with monitor.stage("inline", function):
                if context.mention_counts[function]:
                    summarise(function, context)
                else:
                    function.body.sweep()
        if context.mentions[function] and before != (context.fuel.spent, function.body.node_count):
            _update_mentions(function, context)
        yield function
    _drop_unneeded(context)


def optimise_alone(function: Function, context: Context, monitor: Monitor) -> None:
    """The waiting passes."""
    _run_all([pass_ for pass_ in PASSES if isinstance(pass_, Pass) and pass_.waits], function, context, monitor)


def _survey(early: list[Pass], context: Context, monitor: Monitor) -> None:
    """Take each function through the early passes as it proves to be needed, and then the module through its own."""

    def prepared_mentions(symbol: Symbol) -> list[Symbol]:
        if isinstance(symbol, Function) and symbol.has_body:
            _run_all(early, symbol, context, monitor)
        return mentions(symbol)

    context.mentions = needed_symbols(context.module, prepared_mentions)
    for pass_ in PASSES:
        if isinstance(pass_, ModulePass) and pass_.level <= context.level and pass_.name not in context.disabled:
            _run_on_module(pass_, context, monitor)
    context.mention_counts = Counter(symbol for named in context.mentions.values() for symbol in named)


def _run_on_module(pass_: ModulePass, context: Context, monitor: Monitor) -> None:
    with monitor.stage(pass_.name):
        changed = pass_.run(context)
    for function in changed:
        with monitor.stage(pass_.name, function, on_graph=True):
            pass
        with monitor.stage("simplify", function, on_graph=True):
            _simplify(function, context)
            context.mentions[function] = mentions(function)
    if changed:
        context.mentions = needed_symbols(context.module, context.mentions.__getitem__)


def _level_for(function: Function, context: Context) -> int:
    """What is always inlined is always tidied: that takes less time than generating code for each untidy copy."""
    if "optnone" in function.attributes:
        return 0
    return context.level or int("alwaysinline" in function.attributes)


def _run_all(passes: list[Pass], function: Function, context: Context, monitor: Monitor) -> None:
    level = _level_for(function, context)
    idle: set[str] = set()  # those that have found nothing to do since the last change, and so need not look again
    for pass_ in passes:
        if pass_.level <= level and pass_.name not in idle and (not pass_.level or pass_.name not in context.disabled):
            if _run(pass_, function, context, monitor, tidy=level > 0):
                idle.clear()
            else:
                idle.add(pass_.name)


def _run(pass_: Pass, function: Function, context: Context, monitor: Monitor, tidy: bool) -> bool:
    """Says whether it changed anything."""
    graph = function.body
    spent, blocks = context.fuel.spent, graph.block_count
    with monitor.stage(pass_.name, function, on_graph=True):
        pass_.run(function, context)
    # Only `alwaysinline` takes no fuel. Other new blocks are preheaders, which the next loop pass would make again.
    changed = context.fuel.spent > spent or (pass_.run is inline_calls and graph.block_count > blocks)
    if tidy and changed and pass_.run is not _simplify:
        with monitor.stage("simplify", function, on_graph=True):
            _simplify(function, context)
    return changed


def _update_mentions(function: Function, context: Context) -> None:
    """Free each callee whose only call has gone, or a chain of inlined calls would keep a copy at every step."""
    before, context.mentions[function] = context.mentions[function], mentions(function)
    remaining = set(context.mentions[function])
    for callee in before:
        if isinstance(callee, Function) and callee in context.summaries and context.mention_counts[callee] == 1:
            if callee not in remaining and callee.is_discardable and callee.comdat is None and callee is not function:
                callee.body.unlink()


def _drop_unneeded(context: Context) -> None:
    module, known = context.module, context.mentions
    needed = needed_symbols(module, lambda symbol: known[symbol] if symbol in known else mentions(symbol))
    for function in module.functions():
        if function not in needed:
            function.body.unlink()
    module.symbols = {name: symbol for name, symbol in module.symbols.items() if symbol in needed}
