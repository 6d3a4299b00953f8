"""The stand-in for `llvmlite.binding`: against llvmlite's own answers, and under SymPy."""

import ctypes
import subprocess
import sys

import llvmlite.binding
import pytest
from llvmlite import ir

import lowtide
import lowtide.llvmlite.binding as llvm

CALLEE = "@count = global i64 40\ndefine i64 @bump(i64 %x) {\n %y = add i64 %x, 1\n ret i64 %y\n}"
CALLER = """
@count = external global i64
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @step, ptr null}]
@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @step, ptr null}]
declare i64 @bump(i64)
declare i64 @stand_in_test_twice(i64)
define void @step() {
  %x = load i64, ptr @count
  %y = call i64 @bump(i64 %x)
  store i64 %y, ptr @count
  ret void
}
define i64 @f(i64 %x) {
  %y = call i64 @bump(i64 %x)
  %z = call i64 @stand_in_test_twice(i64 %y)
  ret i64 %z
}
"""
SLOTS = "define i64 @f() {\n %p = alloca i64\n store i64 3, ptr %p\n %x = load i64, ptr %p\n ret i64 %x\n}"
UNARY = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)
TWICE = UNARY(lambda x: 2 * x)


def machine(binding=llvm, **options):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(**options)


def use_an_engine(binding) -> list[object]:
    host = machine(binding, cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten())
    binding.add_symbol("stand_in_test_twice", ctypes.cast(TWICE, ctypes.c_void_p).value)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), host)
    engine.add_module(binding.parse_assembly(CALLEE))
    engine.finalize_object()
    engine.add_module(caller := binding.parse_assembly(CALLER))
    seen = [UNARY(engine.get_function_address("f"))(4), engine.get_function_address("absent")]
    count = ctypes.c_long.from_address(engine.get_global_value_address("count"))
    for step in engine.finalize_object, engine.run_static_constructors, engine.run_static_destructors:
        step()
        seen.append(count.value)
    pytest.raises(KeyError, engine.add_module, caller)
    engine.remove_module(caller)
    return seen


def inspect_a_module(binding) -> list[object]:
    module = binding.parse_assembly(CALLER)
    module.verify()
    seen = [(f.name, f.is_declaration, int(f.linkage)) for f in module.functions]
    module.link_in(binding.parse_assembly(CALLEE))
    module.triple, module.data_layout = binding.get_process_triple(), str(machine(binding).target_data)
    pytest.raises(NameError, module.get_function, "count")
    pytest.raises(RuntimeError, module.clone().link_in, binding.parse_assembly(CALLEE))
    pytest.raises(RuntimeError, binding.parse_assembly, "define oops")
    count = module.get_global_variable("count")
    seen.append(binding.parse_assembly(str(module)).get_function("bump").is_declaration)
    return [*seen, count.is_declaration, str(count.global_value_type), module.triple, module.data_layout]


def measure_types(binding) -> list[object]:
    data = machine(binding).target_data
    struct = ir.LiteralStructType([ir.IntType(8), ir.ArrayType(ir.DoubleType(), 3), ir.IntType(16)])
    return [struct.get_abi_size(data), struct.get_abi_alignment(data), struct.get_element_offset(data, 2)]


@pytest.mark.parametrize("use", [use_an_engine, inspect_a_module, measure_types])
def test_it_agrees_with_llvmlite(use) -> None:
    assert use(llvm) == use(llvmlite.binding)


def test_a_name_can_be_used_again_once_its_module_is_removed() -> None:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine())
    for n in range(2):
        engine.add_module(module := llvm.parse_assembly(f"define i64 @f(i64 %x) {{\n ret i64 {n}\n}}"))
        assert UNARY(engine.get_function_address("f"))(0) == n
        engine.remove_module(module)
        assert engine.get_function_address("f") == 0


def test_a_mapped_name_and_a_missing_one() -> None:
    module = llvm.parse_assembly("declare i64 @g(i64)\n@pointer = global ptr @g")
    engine = llvm.create_mcjit_compiler(module, machine())
    pytest.raises(RuntimeError, engine.finalize_object).match("<string>:1:13: error: nothing defines 'g'")
    engine.add_global_mapping(module.get_function("g"), 0x12340)
    assert ctypes.c_size_t.from_address(engine.get_global_value_address("pointer")).value == 0x12340


def test_each_kind_of_pass_manager_sets_the_level() -> None:
    plain = machine(opt=0)
    builder, older = llvm.create_pass_builder(plain, llvm.create_pipeline_tuning_options(3)), llvm.ModulePassManager()
    llvm.create_pass_manager_builder().populate(older)
    (single := llvm.create_new_function_pass_manager()).add_sroa_pass()
    for optimise in (
        older.run,
        lambda module: builder.getModulePassManager().run(module, builder),
        lambda module: single.run(module.get_function("f"), builder),
    ):
        module = llvm.parse_assembly(SLOTS)
        before = plain.emit_assembly(module)
        assert "alloca" in str(module)
        optimise(module)
        assert "alloca" not in str(module) and len(plain.emit_assembly(module)) < len(before)
    assert lowtide.jit(module).f() == 3


def test_an_object_for_another_target() -> None:
    other = llvm.Target.from_triple("sparc64-unknown-linux-gnu").create_target_machine(reloc="pic")
    assert other.emit_object(llvm.parse_assembly(CALLEE))[:6] == b"\x7fELF\2\2"
    pytest.raises(RuntimeError, llvm.create_mcjit_compiler, llvm.parse_assembly(""), other).match("cannot run")


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: llvm.create_lljit_compiler, "`create_lljit_compiler`"),
        (lambda: llvm.parse_assembly("").as_bitcode, "`ModuleRef.as_bitcode`"),
        (lambda: llvm.ModulePassManager().add_internalize_pass, "`ModulePassManager.add_internalize_pass`"),
        (lambda: setattr(llvm.parse_assembly(SLOTS).get_function("f"), "linkage", 8), "setting `ValueRef.linkage`"),
        (lambda: machine(features="+retpoline"), "features='+retpoline'"),
        (lambda: machine(codemodel="large").emit_object(llvm.parse_assembly("")), "large code model"),
    ],
)
def test_what_is_not_offered_is_named(use, name: str) -> None:
    assert name in str(pytest.raises(NotImplementedError, use).value)


def test_sympys_own_tests_pass_without_llvm() -> None:
    script = """if True:
        import lowtide.llvmlite
        lowtide.llvmlite.install()
        from sympy.printing.tests import test_llvmjit
        tests = [test for name, test in vars(test_llvmjit).items() if name.startswith("test_")]
        for test in tests:
            test()
        print(len(tests) > 10, "libllvmlite" in open("/proc/self/maps").read())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
    pytest.raises(lowtide.Error, lowtide.llvmlite.install).match("already imported")


def test_a_module_that_was_never_parsed_is_refused() -> None:
    target, empty = llvm.Target.from_default_triple(), llvm.parse_assembly("")
    machine = target.create_target_machine()
    engine = llvm.create_mcjit_compiler(empty, machine)
    for take in engine.add_module, machine.emit_object, empty.link_in, llvm.create_module_pass_manager().run:
        with pytest.raises(RuntimeError, match="parse_assembly"):
            take(ir.Module())
    with pytest.raises(RuntimeError, match="create_target_machine"):
        llvm.create_mcjit_compiler(empty, target)
