"""The same programs, as each front end prints them."""

from pathlib import Path

import pytest
from llvmlite import ir

from tests.frontends.llvm.oracle import SAMPLES, clang_output, llc
from tests.toolchain import Toolchain, run_tool

FLAVOURS = {
    "debug": (0, ["-O0", "-g"]),
    "raw": (2, ["-O2", "-Xclang", "-disable-llvm-passes"]),
    "O3": (1, ["-O3", "-g"]),
}


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("version", [14, 19, 22])
@pytest.mark.parametrize("name", ["tour.c", "tour.cpp"])
def test_clang(host: Toolchain, name: str, version: int, flavour: str) -> None:
    level, flags = FLAVOURS[flavour]
    text = run_tool(f"clang-{version}", "-fPIE", "-S", "-emit-llvm", *flags, SAMPLES / name, "-o", "-")
    assert host.run(host.link(host.compile(text, level=level), cxx=True)) == clang_output(host, SAMPLES / name)


@pytest.mark.parametrize(("level", "flags"), [(0, ["-g"]), (2, ["-O"])], ids=["debug", "optimised"])
def test_rustc(host: Toolchain, level: int, flags: list[str]) -> None:
    text = host.file(".ll")
    run_tool("rustc", "--edition=2021", "-Ccodegen-units=1", *flags, "--emit=llvm-ir", SAMPLES / "tour.rs", "-o", text)
    folder = Path(run_tool("rustc", "--print", "target-libdir").strip())
    program = host.link(
        host.compile(text.read_text(), level=level), *folder.glob("libstd-*.so"), f"-Wl,-rpath,{folder}"
    )
    assert host.run(program) == f"{(2**64 - 1) * 12345 // 7} 32767 Less\ndrop 1\ntrue\n"


def test_llvmlite(host: Toolchain, level: int) -> None:
    """It quotes every name, mixes typed and opaque pointers, and gives an unknown triple and no layout."""
    i8, i32, i64, double = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
    module = ir.Module("a module", ir.Context())
    cell = module.context.get_identified_type("list cell")
    cell.set_body(i64, cell.as_pointer())
    text = ir.Constant(ir.ArrayType(i8, 11), bytearray(b"%ld %g %d\n\0"))
    format_ = ir.GlobalVariable(module, text.type, "format")
    format_.initializer, format_.global_constant, format_.linkage = text, True, "internal"
    printf = ir.Function(module, ir.FunctionType(i32, [i8.as_pointer()], var_arg=True), "printf")
    main = ir.Function(module, ir.FunctionType(i32, []), "main")
    entry, loop, done = (main.append_basic_block(name) for name in ("entry", "the loop", "déjà"))
    file = module.add_debug_info("DIFile", {"filename": "a.py", "directory": "/"})
    main.set_metadata("dbg", module.add_debug_info("DISubprogram", {"name": "main", "file": file, "line": 1}, True))

    b = ir.IRBuilder(entry)
    b.comment('a comment, with a " in it')
    first, second = b.alloca(cell), b.alloca(cell)
    b.store(ir.Constant(cell, [i64(40), None]), first)
    memcpy = module.declare_intrinsic("llvm.memcpy", [i8.as_pointer(), i8.as_pointer(), i64])
    b.call(memcpy, [b.bitcast(p, i8.as_pointer()) for p in (second, first)] + [i64(16), ir.IntType(1)(0)])
    opaque = b.inttoptr(b.ptrtoint(second, i64), ir.PointerType())
    b.branch(loop)
    b.position_at_end(loop)
    count = b.phi(i64)
    step = b.sadd_with_overflow(count, i64(1))
    following = b.extract_value(step, 0)
    count.add_incoming(i64(0), entry)
    count.add_incoming(following, loop)
    b.atomic_rmw("add", b.gep(second, [i32(0), i32(0)]), i64(1), "seq_cst")
    b.cbranch(b.icmp_signed("<", following, i64(2)), loop, done).set_weights([9, 1])
    b.position_at_end(done)
    power = b.call(module.declare_intrinsic("llvm.powi", [double]), [double(1.5), i32(2)])
    half = b.convert_from_fp16(b.convert_to_fp16(power), double)
    bits = b.ctpop(b.bswap(b.bitreverse(i32(0xF1))))
    start = format_.gep([i32(0), i32(0)])
    b.call(printf, [start, b.load(opaque, typ=i64), b.fma(half, double(2), double(1)), bits])
    b.ret(i32(0))
    assert host.execute(str(module), level=level) == "42 5.5 5\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("  ", "\t").replace(", ", ",\t"),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: text.replace("\n", ' ; define " }\n'),
        lambda text: text.rstrip(),
    ],
    ids=["byte-order mark", "CRLF", "CR", "tabs", "blank space", "comments", "no last newline"],
)
def test_how_a_file_is_saved_changes_nothing(host: Toolchain, change) -> None:
    text = (SAMPLES / "features.ll").read_text()
    assert host.translate(change(text), level=0) == host.translate(text, level=0)


def test_every_feature_runs_as_under_llvm(host: Toolchain, level: int) -> None:
    text = (SAMPLES / "features.ll").read_text()
    assert host.execute(text, level=level) == host.run(host.link(llc(host, text)))


def test_harmless_attributes_and_unknown_metadata_are_ignored(host: Toolchain) -> None:
    text = """
    define noundef range(i32 0, 9) i32 @main(i32 range(i32 1, 2) %n, ptr captures(none) %p) #0 !new !0 {
      %sum = or disjoint i32 0, 0, !unheard !0
      ret i32 %sum
    }
    attributes #0 = { nofree uwtable(sync) "tune-cpu"="generic" }
    !0 = !{}"""
    assert host.execute(text) == ""
