"""Both of llvmlite's interfaces to pass managers. To run one only raises the level that a module is compiled at."""

from collections.abc import Callable
from typing import Any, Final

from lowtide.llvmlite.base import Handle, checked
from lowtide.llvmlite.machines import HIGHEST_LEVEL, TargetMachine
from lowtide.llvmlite.modules import ModuleRef, ValueRef, parsed

# The passes that only optimise or analyse, as in `add_sroa_pass`. One that prints or changes linkage is not offered.
_OPTIMISATIONS: Final = frozenset(
    f"add_{name}_pass"
    for name in """
    aggressive_dce aggressive_dead_code_elimination aggressive_instcombine aggressive_instruction_combining
    always_inliner arg_promotion argument_promotion basic_alias_analysis break_critical_edges cfg_simplification
    constant_merge dead_arg_elimination dead_code_elimination dead_store_elimination function_attrs function_inlining
    global_dce global_dead_code_eliminate global_opt global_optimizer gvn instruction_combine instruction_combining
    ipsccp jump_threading lcssa licm loop_deletion loop_rotate loop_simplification loop_simplify loop_strength_reduce
    loop_unroll loop_unroll_and_jam loop_unswitch mem_copy_opt memcpy_optimization merge_functions new_gvn
    partial_inliner partial_inlining post_order_function_attributes reassociate reassociate_expressions
    rpo_function_attrs sccp simplify_cfg sink sinking sroa strip_dead_prototype strip_dead_prototypes
    tail_call_elimination type_based_alias_analysis""".split()
)


class _PassManager(Handle):
    __slots__ = ("_level",)

    def __init__(self, level: int = 0) -> None:
        super().__init__()
        self._level = level

    def _optimise(self, *_: object, **__: object) -> None:
        self._level = HIGHEST_LEVEL

    def __getattr__(self, name: str) -> Callable[..., None] | Any:
        return self._optimise if name in _OPTIMISATIONS else super().__getattr__(name)

    def add_verifier(self) -> None:
        """A module is checked when it is read."""

    def add_target_library_info(self, triple: str) -> None:
        """The optimiser always knows the C library."""

    def _run(self, module: ModuleRef) -> bool:
        module._level = max(module._level, min(self._level, HIGHEST_LEVEL))
        return self._level > 0


class ModulePassManager(_PassManager):
    __slots__ = ()

    def run(self, module: ModuleRef, pb: "PassBuilder | None" = None) -> bool:
        return self._run(parsed(module))


class FunctionPassManager(_PassManager):
    """Running it on one function raises the level of that function's whole module."""

    __slots__ = ()

    def __init__(self, module: ModuleRef | None = None) -> None:
        super().__init__()

    def initialize(self) -> bool:
        return False

    def finalize(self) -> bool:
        return False

    def run(self, function: ValueRef, pb: "PassBuilder | None" = None) -> bool:
        return self._run(checked(function, ValueRef, "a parsed module's `get_function` gives one").module)


class PassManagerBuilder(Handle):
    """The older interface. Its settings other than `opt_level` are hints, which Lowtide's own costs overrule."""

    __slots__ = (
        "disable_unroll_loops",
        "inlining_threshold",
        "loop_vectorize",
        "opt_level",
        "size_level",
        "slp_vectorize",
    )

    def __init__(self) -> None:
        super().__init__()
        self.opt_level, self.size_level, self.inlining_threshold = 2, 0, -1
        self.disable_unroll_loops = self.loop_vectorize = self.slp_vectorize = False

    def populate(self, pm: _PassManager) -> None:
        pm._level = max(pm._level, self.opt_level)


class PipelineTuningOptions(Handle):
    """The newer interface. Its settings other than `speed_level` are hints too."""

    __slots__ = (
        "inlining_threshold",
        "loop_interleaving",
        "loop_unrolling",
        "loop_vectorization",
        "size_level",
        "slp_vectorization",
        "speed_level",
    )

    def __init__(self, speed_level: int = 2, size_level: int = 0) -> None:
        super().__init__()
        if speed_level not in range(4):
            raise ValueError(f"the speed level must be from 0 to 3, not {speed_level!r}")
        self.speed_level, self.size_level, self.inlining_threshold = speed_level, size_level, -1
        self.loop_interleaving = self.loop_unrolling = self.loop_vectorization = True
        self.slp_vectorization = False


class PassBuilder(Handle):
    __slots__ = ("_tuning",)

    def __init__(self, tm: TargetMachine, pto: PipelineTuningOptions) -> None:
        super().__init__()
        self._tuning = pto

    def getModulePassManager(self) -> ModulePassManager:
        return ModulePassManager(self._tuning.speed_level)

    def getFunctionPassManager(self) -> FunctionPassManager:
        manager = FunctionPassManager()
        manager._level = self._tuning.speed_level
        return manager
