"""The table of passes, and the driver that takes each function through it, callees first.

Note [Optimising once]
The only call of a local function is nearly always inlined, and its code is then optimised with the caller's. So such a
function has only the brief passes before its caller's turn, and the others after that, if it is still called.

Note [Laid-out code]
Code in the STG convention has been optimised before its stack was laid out, if it ever will be. It is only jumped to,
so the passes over a whole module of it find nothing, and some others find next to nothing outside its loops.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from lowtide.analysis.call_graph import callees_first, is_closable, is_plain, mentions, needed_symbols
from lowtide.analysis.contents import ANYTHING, BRANCHES, BULK, CALLS, LOADS, LOOPS, PHIS, SLOTS, STORES, Contents
from lowtide.ir.attributes import NON_NEGATIVE, STG
from lowtide.ir.module import Function
from lowtide.ir.monitor import Monitor, Remark
from lowtide.ir.requests import COROUTINE, UNDECIDED_FRAME
from lowtide.ir.symbols import Symbol, Variable
from lowtide.opt import answer_queries, inline
from lowtide.opt.checks import remove_checks
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up, drop_dead_code
from lowtide.opt.dead_stores import remove_dead_stores
from lowtide.opt.effects import infer_effects, infer_effects_in_module, use_effects
from lowtide.opt.form_switches import form_switches
from lowtide.opt.forward_copies import forward_copies
from lowtide.opt.forward_loads import forward_loads
from lowtide.opt.heap_slots import move_allocations_to_frame
from lowtide.opt.if_conversion import convert_ifs
from lowtide.opt.inline import inline_calls, summarise
from lowtide.opt.library_calls import simplify_library_calls
from lowtide.opt.loops.bound_counters import bound_counters
from lowtide.opt.loops.dead_loops import remove_dead_loops
from lowtide.opt.loops.hoist import hoist_invariants
from lowtide.opt.loops.hoist_checks import hoist_checks
from lowtide.opt.loops.partial_unrolling import unroll_partially
from lowtide.opt.loops.rotate import rotate_loops
from lowtide.opt.loops.sink_stores import sink_stores
from lowtide.opt.loops.strength import reduce_strength
from lowtide.opt.loops.unroll import unroll_loops
from lowtide.opt.loops.unswitch import unswitch_loops
from lowtide.opt.loops.widen import widen_counters
from lowtide.opt.merge_bytes import merge_bytes
from lowtide.opt.nests import choice as nests
from lowtide.opt.promote import promote_slots
from lowtide.opt.propagate import propagate_in_function, propagate_in_module
from lowtide.opt.reassociate import reassociate
from lowtide.opt.reference_counts import cancel_reference_counts
from lowtide.opt.retype import retype_phis
from lowtide.opt.share_slots import note_scopes, share_slots
from lowtide.opt.slp import seeds
from lowtide.opt.tail_recursion import loop_tail_recursion
from lowtide.opt.thread_jumps import thread_jumps
from lowtide.opt.vectoriser import choice, scalar_versions
from lowtide.opt.vectoriser.choice import vectorise_loops


class Pass(NamedTuple):
    """A pass over one function. `run` says whether it changed anything."""

    name: str  # as users type it
    level: int  # the lowest optimisation level that runs it
    run: Callable[[Function, Context], bool]
    needs: int = ANYTHING  # it runs only on a function that holds one of these kinds of thing
    early: bool = False  # it runs on each function before any pass over the whole module
    brief: bool = False  # it runs even on a function that is expected to be inlined: see Note [Optimising once]
    late: bool = False  # it runs once all inlining is done, since it would hinder the function's callers
    laid_out: bool = True  # it runs even on STG code that has no loop: see Note [Laid-out code]
    required: bool = False  # `--disable-pass` does not take it


class ModulePass(NamedTuple):
    """A pass over the whole module."""

    name: str
    level: int
    run: Callable[[Context], list[Function]]  # gives the functions that it has changed


def _simplify(function: Function, context: Context) -> bool:
    return clean_up(context.builder(function), context.fuel)


def _drop_unneeded_values(context: Context) -> list[Function]:
    if not any(map(is_closable, context.mentions)):
        return []
    from lowtide.opt.liveness import drop_unneeded_values

    return drop_unneeded_values(context)


def _split_coroutine(function: Function, context: Context) -> bool:
    if COROUTINE not in function.attributes:
        return False
    from lowtide.opt.coroutines.split import split_coroutine

    note_scopes(function, context)  # which level 0 has not done
    return split_coroutine(context.module, function, bool(_level_for(function, context)))


def _decide_allocation(function: Function, context: Context) -> bool:
    if UNDECIDED_FRAME not in function.attributes:
        return False
    from lowtide.opt.coroutines.elision import decide_allocation

    function.attributes -= {UNDECIDED_FRAME}
    decide_allocation(function.body, context.fuel)
    return True


DEAD_CODE: Final = Pass("dead-code", 0, lambda function, _: drop_dead_code(function.body), early=True, required=True)
SIMPLIFY: Final = Pass("simplify", 1, _simplify, early=True, required=True)

# A pass that changes anything is followed by `simplify`.
PASSES: Final[list[Pass | ModulePass]] = [
    Pass("scopes", 1, note_scopes, early=True, required=True),
    DEAD_CODE,
    Pass("promote", 1, promote_slots, early=True),
    SIMPLIFY,
    Pass("coroutines", 0, _split_coroutine, early=True, required=True),
    ModulePass("whole-program", 2, propagate_in_module),
    ModulePass("liveness", 2, _drop_unneeded_values),
    ModulePass("cyclic-effects", 2, infer_effects_in_module),
    Pass("use-effects", 1, use_effects, CALLS, brief=True),
    Pass(inline.NAME, 0, inline_calls, CALLS, brief=True),
    Pass("promote", 1, promote_slots, SLOTS, brief=True),
    Pass("elide-frame", 0, _decide_allocation, brief=True, required=True),
    Pass("reference-counts", 2, cancel_reference_counts),
    Pass("forward-loads", 1, forward_loads, LOADS | CALLS),
    Pass(answer_queries.NAME, 1, answer_queries.answer_after_inlining, CALLS, required=True),
    Pass(inline.NAME, 2, inline_calls, CALLS),
    Pass("promote", 2, promote_slots, SLOTS),
    Pass("retype", 2, retype_phis, PHIS),
    Pass("library-calls", 2, simplify_library_calls, CALLS),
    Pass("propagate", 2, propagate_in_function, PHIS),
    Pass("thread-jumps", 2, thread_jumps, BRANCHES),
    Pass("reference-counts", 2, cancel_reference_counts),
    Pass("tail-recursion", 1, loop_tail_recursion, CALLS),
    Pass("if-convert", 2, convert_ifs, BRANCHES),
    Pass("rotate", 2, rotate_loops, LOOPS),
    Pass("checks", 2, remove_checks, BRANCHES, laid_out=False),
    Pass("unroll", 2, unroll_loops, LOOPS),
    Pass("heap-slots", 2, move_allocations_to_frame, CALLS),
    Pass("promote", 2, promote_slots, SLOTS),
    Pass("bound-counters", 2, bound_counters, LOOPS),
    Pass("hoist", 2, hoist_invariants, LOOPS),
    Pass("forward-loads", 2, forward_loads, LOADS | CALLS),
    Pass(answer_queries.NAME, 2, answer_queries.answer_after_unrolling, CALLS, required=True),
    Pass("retype", 2, retype_phis, PHIS),
    Pass("thread-jumps", 2, thread_jumps, BRANCHES),
    Pass("if-convert", 2, convert_ifs, BRANCHES),
    Pass("checks", 2, remove_checks, BRANCHES, laid_out=False),
    Pass("widen", 2, widen_counters, LOOPS),
    Pass("merge-bytes", 2, merge_bytes, laid_out=False),
    Pass("forward-copies", 2, forward_copies, BULK),
    Pass("dead-stores", 2, remove_dead_stores, STORES | BULK, laid_out=False),
    Pass("sink-stores", 2, sink_stores, LOOPS),
    Pass("dead-loops", 2, remove_dead_loops, LOOPS),
    Pass("infer-effects", 1, infer_effects, brief=True),
    Pass(answer_queries.NAME, 0, answer_queries.answer_the_rest, late=True, required=True),
    Pass(nests.NAME, 2, nests.transform_nests, LOOPS, late=True),
    Pass(choice.NAME, 2, vectorise_loops, LOOPS, late=True),
    Pass(seeds.NAME, 2, seeds.vectorise_straight_code, late=True, laid_out=False),
    Pass(scalar_versions.NAME, 2, scalar_versions.version_checked_recurrences, LOOPS, late=True),
    Pass("hoist-checks", 2, hoist_checks, LOOPS, late=True),
    Pass("unswitch", 2, unswitch_loops, LOOPS, late=True),
    Pass("strength", 2, reduce_strength, LOOPS, late=True),
    Pass("repeat", 2, unroll_partially, LOOPS, late=True),
    Pass("reassociate", 2, reassociate, late=True, laid_out=False),
    Pass("form-switches", 2, form_switches, BRANCHES, late=True),
    Pass("share-slots", 1, share_slots, SLOTS, late=True),
]

_PROMISES: Final = frozenset(["noalias", "nonnull", NON_NEGATIVE])

OPTIONAL_PASSES: Final = list(
    dict.fromkeys(pass_.name for pass_ in PASSES if isinstance(pass_, ModulePass) or not pass_.required)
)


def run_main_passes(
    context: Context, monitor: Monitor, table: list[Pass | ModulePass] | None = None
) -> Iterator[Function]:
    """Run all but the late passes, yield each function as it is done, and at the end drop what nothing needs.

    Neither a function that has been given nor the module may change afterwards: see Note [Settled functions].
    """
    table = PASSES if table is None else table
    passes = [pass_ for pass_ in table if isinstance(pass_, Pass) and not pass_.late]
    on_module = [pass_ for pass_ in table if isinstance(pass_, ModulePass)]
    _run_early_passes([pass_ for pass_ in passes if pass_.early], on_module, context, monitor)
    passes = [pass_ for pass_ in passes if not pass_.early]
    brief = [pass_ for pass_ in passes if pass_.brief]
    order = callees_first(context.mentions)
    put_off = _to_be_absorbed(order, context) if brief and context.level else set()
    for function in order:
        if context.remark is not None and context.level and "optnone" in function.attributes:
            reason = "it is marked optnone, as clang marks every function at -O0"
            context.remark(Remark("optimise", function, "the code", False, reason, None))
        named = context.mentions[function]
        if function in put_off:
            _optimise(brief, function, context, monitor)
            if not inline.suits_its_only_call(function, context):
                put_off.remove(function)
        if function not in put_off:
            _optimise(passes, function, context, monitor)
            yield function
        remaining = set(context.mentions[function])
        for callee in named:
            if isinstance(callee, Function) and context.mention_counts[callee] == 1 and callee is not function:
                if callee not in remaining:
                    _free_if_absorbed(callee, context)
                elif callee in put_off:
                    _optimise(passes, callee, context, monitor)
                    yield callee
    _drop_unneeded(context)


def _to_be_absorbed(order: list[Function], context: Context) -> set[Function]:
    """The local functions that only one later function names, once. See Note [Optimising once]."""
    found, earlier = set(), set[Symbol]()
    for caller in order:
        for callee in [] if "optnone" in caller.attributes else context.mentions[caller]:
            if isinstance(callee, Function) and callee in earlier and context.mention_counts[callee] == 1:
                if is_closable(callee) and "noinline" not in callee.attributes and not _has_promises(callee):
                    found.add(callee)
        earlier.add(caller)
    return found


def _has_promises(function: Function) -> bool:
    """Whether its parameters say something that the optimiser could no longer use once it is inlined."""
    return any(not x.attributes.isdisjoint(_PROMISES) for x in function.signature.parameters)


def _optimise(passes: list[Pass], function: Function, context: Context, monitor: Monitor) -> None:
    """Run some of the main passes, and then bring up to date what callers know of the function."""
    changed = _run_all(passes, function, context, monitor)
    if context.level or "alwaysinline" in function.attributes:
        with monitor.stage(inline.NAME, function):
            if context.mention_counts[function]:
                summarise(function, context)
            else:
                function.body.sweep()
    if changed and context.mentions[function]:
        context.mentions[function] = mentions(function)


def run_late_passes(function: Function, context: Context, monitor: Monitor) -> None:
    """Run the late passes, which look at no other function."""
    _run_all([pass_ for pass_ in PASSES if isinstance(pass_, Pass) and pass_.late], function, context, monitor)


def _run_early_passes(early: list[Pass], on_module: list[ModulePass], context: Context, monitor: Monitor) -> None:
    """Run the early passes on each function as it proves to be needed, and then the passes over the whole module."""

    def prepared_mentions(symbol: Symbol) -> list[Symbol]:
        if isinstance(symbol, Function) and symbol.has_body:
            is_unoptimised = not _level_for(symbol, context) and COROUTINE not in symbol.attributes
            symbol.body.keeps_variables = is_unoptimised and is_plain(symbol)
            _run_all(early, symbol, context, monitor)
        return mentions(symbol)

    context.mentions = needed_symbols(context.module, prepared_mentions)
    is_laid_out = all(function.signature.convention == STG for function in context.module.functions())
    for pass_ in [] if is_laid_out else on_module:
        if pass_.level <= context.level and pass_.name not in context.disabled:
            _run_on_module(pass_, context, monitor)
    context.mention_counts = Counter(symbol for named in context.mentions.values() for symbol in named)
    context.mention_counts.update([startup.function for startup in context.module.startups])


def _run_on_module(pass_: ModulePass, context: Context, monitor: Monitor) -> None:
    with monitor.stage(pass_.name):
        changed = pass_.run(context)
    for function in changed:
        with monitor.stage(pass_.name, function, on_graph=True):
            pass
        with monitor.stage(SIMPLIFY.name, function, on_graph=True):
            _simplify(function, context)
            context.mentions[function] = mentions(function)
    if changed:
        context.mentions = needed_symbols(context.module, context.mentions.__getitem__)


def _level_for(function: Function, context: Context) -> int:
    """The level at which to optimise a function.

    What is always inlined is always tidied: that takes less time than generating code for each untidy copy.
    """
    if "optnone" in function.attributes:
        return 0
    return context.level or int("alwaysinline" in function.attributes)


def _run_all(passes: list[Pass], function: Function, context: Context, monitor: Monitor) -> bool:
    """Run the passes that are enabled for a function, and say whether any changed it."""
    level, changed = _level_for(function, context), False
    context.turn_to(function)
    idle: set[object] = set()  # each `run` that has found nothing to do since the last change; rows may share a name
    contents = Contents(function.body)
    is_laid_out = function.signature.convention == STG
    for pass_ in passes:
        if pass_.level > level or pass_.run in idle or (pass_.level and pass_.name in context.disabled):
            continue
        if not contents.has_any(LOOPS if is_laid_out and not pass_.laid_out else pass_.needs):
            if monitor.after is not None:
                with monitor.stage(pass_.name, function, on_graph=True) as stage:
                    stage.changed = False
        elif _run(pass_, function, context, monitor):
            if level and pass_.run is not _simplify:
                _run(SIMPLIFY, function, context, monitor)
            idle.clear()
            contents.note_change(function.body)
            changed = True
        else:
            idle.add(pass_.run)
    return changed


def _run(pass_: Pass, function: Function, context: Context, monitor: Monitor) -> bool:
    with monitor.stage(pass_.name, function, on_graph=True) as stage:
        stage.changed = pass_.run(function, context)
    return stage.changed


def _free_if_absorbed(callee: Function, context: Context) -> None:
    """Free a callee whose only call has gone, or a chain of inlined calls would keep a copy at every step."""
    if callee in context.summaries and callee.is_discardable and callee.comdat is None:
        callee.body.unlink()


def _drop_unneeded(context: Context) -> None:
    module, known = context.module, context.mentions
    needed = needed_symbols(module, lambda symbol: known[symbol] if symbol in known else mentions(symbol))
    for function in module.functions():
        if function not in needed:
            function.body.unlink()
    kept = {*needed, *[x for x in module.symbols.values() if not context.level and _is_plain_static(x)]}
    module.symbols = {name: symbol for name, symbol in module.symbols.items() if symbol in kept}


def _is_plain_static(symbol: Symbol) -> bool:
    """Whether it is a variable that a debugger may ask for, and that can be kept without keeping anything else."""
    is_static = isinstance(symbol, Variable) and symbol.linkage == "internal" and symbol.comdat is None
    return is_static and not mentions(symbol)
