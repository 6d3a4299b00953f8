"""The names of `llvmlite.binding` that Lowtide offers. Any other raises an error that names it."""

from typing import Final, NoReturn

from lowtide.llvmlite.base import NotOffered
from lowtide.llvmlite.engine import (
    ExecutionEngine,
    add_symbol,
    address_of_symbol,
    check_jit_execution,
    load_library_permanently,
)
from lowtide.llvmlite.machines import (
    FeatureMap,
    Target,
    TargetData,
    TargetMachine,
    get_host_cpu_features,
    get_host_cpu_name,
    get_object_format,
    get_process_triple,
)
from lowtide.llvmlite.modules import ContextRef, Linkage, ModuleRef, TypeRef, ValueRef, link_modules, parse_assembly
from lowtide.llvmlite.passes import (
    FunctionPassManager,
    ModulePassManager,
    PassBuilder,
    PassManagerBuilder,
    PipelineTuningOptions,
)

__all__ = [
    "initialize", "initialize_native_target", "initialize_native_asmprinter", "initialize_native_asmparser",
    "initialize_all_targets", "initialize_all_asmprinters", "shutdown", "llvm_version_info",
    "parse_assembly", "link_modules", "create_context", "get_global_context",
    "ContextRef", "ModuleRef", "ValueRef", "TypeRef", "Linkage",
    "Target", "TargetMachine", "TargetData", "FeatureMap", "create_target_data",
    "get_default_triple", "get_process_triple", "get_object_format", "get_host_cpu_name", "get_host_cpu_features",
    "create_mcjit_compiler", "ExecutionEngine", "check_jit_execution",
    "add_symbol", "address_of_symbol", "load_library_permanently",
    "ModulePassManager", "FunctionPassManager", "PassManagerBuilder", "PassBuilder", "PipelineTuningOptions",
    "create_module_pass_manager", "create_function_pass_manager", "create_pass_manager_builder",
    "create_new_module_pass_manager", "create_new_function_pass_manager",
    "create_pass_builder", "create_pipeline_tuning_options",
]  # fmt: skip

llvm_version_info: Final = 19, 1, 0  # the version whose text Lowtide prints


def initialize() -> None:
    """Nothing needs to be set up, or shut down."""


initialize_native_target = initialize_native_asmprinter = initialize_native_asmparser = initialize
initialize_all_targets = initialize_all_asmprinters = shutdown = initialize

create_context = get_global_context = ContextRef
create_target_data = TargetData
get_default_triple = get_process_triple
create_mcjit_compiler = ExecutionEngine
create_module_pass_manager = create_new_module_pass_manager = ModulePassManager
create_function_pass_manager = create_new_function_pass_manager = FunctionPassManager
create_pass_manager_builder = PassManagerBuilder
create_pass_builder = PassBuilder
create_pipeline_tuning_options = PipelineTuningOptions


def __getattr__(name: str) -> NoReturn:
    raise NotOffered(f"`{name}`")
