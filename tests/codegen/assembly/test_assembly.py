"""Inline assembly, from its constraints to the program that runs."""

import random
import re
from pathlib import Path

import pytest

import lowtide
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain, run_tool, seeds

HERE = Path(__file__).parent


@pytest.fixture
def x86(tmp_path: Path) -> Toolchain:
    return Toolchain("x86_64", tmp_path)


def program_for(toolchain: Toolchain, level: int = 2) -> str:
    return toolchain.clang(HERE / f"{toolchain.target}.c", *FRONT_END_FLAGS[level], "-g", "-w")


def function(*lines: str, attributes: str = "") -> str:
    return "\n".join([f"define i64 @f(i64 %x, ptr %p) {attributes} {{", *lines, "ret i64 %x", "}"])


def test_every_kind_of_operand(toolchain: Toolchain, level: int) -> None:
    assert toolchain.execute(program_for(toolchain, level), level=level) == "ok\n"


def test_the_printed_ir_means_the_same(toolchain: Toolchain) -> None:
    printed = toolchain.file(".ll", toolchain.translate(program_for(toolchain), emit="llvm"))
    run_tool("llvm-as-19", printed, "-o", toolchain.file(".bc"))
    assembly = toolchain.file(".s", toolchain.translate(printed.read_text(), level=0, emit="asm"))
    assert toolchain.run(toolchain.link(assembly)) == "ok\n"


def test_workers_make_the_same_object_and_the_jit_runs_it(host: Toolchain) -> None:
    text = program_for(host)
    alone, shared = (compile_inputs([Input("p.ll", text)], Options(jobs=jobs))[0] for jobs in (1, 3))
    assert alone == shared
    assert lowtide.jit(text).main() == 0


def test_intel_syntax(x86: Toolchain) -> None:
    source = r"""
        static long cell = 30;
        int main(void) {
            long sum = 1, local = 4;
            __asm__("add {%1, %0|%0, %1}; add %0, %2; add %0, qword ptr %3"
                    : "+r"(sum) : "i"(7), "m"(cell), "m"(local));
            return sum != 42;
        }"""
    x86.run(x86.link(x86.compile_source(x86.file(".c", source), 2, "-masm=intel")))


@pytest.mark.parametrize(
    ("cpu", "type_", "constraint", "expected"),
    [
        ("sandybridge", "<8 x float>", "x", r"# %ymm\d+ %xmm"),
        ("skylake-avx512", "<16 x i32>", "v", r"# %zmm\d+ %xmm"),
        ("skylake-avx512", "i16", "^Yk", r"# %k[1-7] %k"),
        ("skylake-avx512", "<8 x i1>", "k", r"# %k[1-7] %k"),
        ("baseline", "<8 x half>", "x", r"# %xmm\d+ %xmm"),
    ],
)
def test_vector_and_mask_registers(x86: Toolchain, cpu: str, type_: str, constraint: str, expected: str) -> None:
    x86.cpu = cpu
    statement = f'%w = call {type_} asm "# $0 ${{0:x}}", "={constraint},0"({type_} %v)'
    text = function(f"%v = load {type_}, ptr %p", statement, f"store {type_} %w, ptr %p")
    assert re.search(expected, x86.translate(text, emit="asm").decode())


def test_masks_carry_their_bits(x86: Toolchain) -> None:
    x86.use_cpu("skylake-avx512")
    source = """int main(int count) {
        unsigned short mask = count;
        __asm__("kshiftlw $4, %0, %0; korw %1, %0, %0" : "+&k"(mask) : "Yk"((unsigned short)0x8001));
        return mask != 0x8011;
    }"""
    x86.run(x86.link(x86.compile_source(x86.file(".c", source), 2, "-w", "-mavx512f")))


def test_every_register_may_be_an_output_that_is_not_used(x86: Toolchain) -> None:
    """That is how rustc says that a statement calls a function."""
    outputs, types = ",".join(f"={{xmm{n}}}" for n in range(16)), ", ".join(["float"] * 16)
    x86.translate(function(f'call {{ {types} }} asm sideeffect "call *$16", "{outputs},r"(ptr %p)'))


def test_a_label_may_be_a_block_address_as_in_llvm_14(x86: Toolchain) -> None:
    text = """define i32 @main() {
        callbr void asm "jmp ${0:l}", "i"(i8* blockaddress(@main, %out)) to label %on [label %out]
    on: ret i32 1
    out: ret i32 0
    }"""
    x86.execute(text)


ADDITIONS = {"x86_64": "add %{1}, %{0}", "aarch64": "add %{0}, %{0}, %{1}", "sparc64": "add %{0}, %{1}, %{0}"}
CLOBBERS = {
    "x86_64": "rax rbx rcx rdx rsi rbp r8 r11 r12 r15",
    "aarch64": "x0 x1 x8 x9 x16 x19 x20 x28 x30",
    "sparc64": "g1 g2 g4 o0 o5 o7 l0 l7 i0 i3",
}
ZEROING = {"x86_64": "xor %%{0}, %%{0}", "aarch64": "mov {0}, #0", "sparc64": "clr %%{0}"}


def random_statement(chance: random.Random, target: str) -> tuple[str, str]:
    """A statement that adds some variables to others while it spoils some registers, and C that does the same."""
    spoilt = chance.sample(CLOBBERS[target].split(), chance.randint(0, 4))
    count = chance.randint(2, 13 - len(spoilt))
    changed = chance.sample(range(20), chance.randint(1, count - 1))
    added = chance.choices([n for n in range(20) if n not in changed], k=count - len(changed))
    pairs = [(chance.randrange(len(changed)), index) for index in range(len(added))]
    lines = [ZEROING[target].format(name) for name in spoilt]
    lines += [ADDITIONS[target].format(to, len(changed) + source) for to, source in pairs]
    outputs, inputs = ", ".join(f'"+&r"(v{n})' for n in changed), ", ".join(f'"r"(v{n})' for n in added)
    clobbers = ", ".join(f'"{name}"' for name in ["cc", *spoilt])
    statement = f'__asm__("{"; ".join(lines)}" : {outputs} : {inputs} : {clobbers});'
    return statement, " ".join(f"v{changed[to]} += v{added[source]};" for to, source in pairs)


@pytest.mark.parametrize("seed", seeds(1))
def test_random_statements_among_many_live_values(toolchain: Toolchain, seed: int) -> None:
    chance = random.Random(seed)
    statements = [(chance.randrange(5), random_statement(chance, toolchain.target)) for _ in range(12)]
    start, digest = " ".join(f"unsigned long v{n} = x * {n * n + 1};" for n in range(20)), "0"
    for n in range(20):
        digest = f"({digest}) * 31 + v{n}"
    source = ""
    for which, name in enumerate(["with", "without"]):
        body = "\n".join(f"if (i % 5 != {skip}) {{ {both[which]} }}" for skip, both in statements)
        source += f"long {name}(long x) {{ {start} for (int i = 0; i < x; i++) {{ {body} }} return {digest}; }}\n"
    source += "int main(int count, char **_) { return with(count + 6) != without(count + 6); }"
    toolchain.run(toolchain.link(toolchain.compile_source(toolchain.file(".c", source), 2)))


def test_what_has_no_side_effects_is_dropped_and_hinders_no_load(host: Toolchain) -> None:
    text = """define i64 @f(ptr %p) {
        %x = load i64, ptr %p
        %unused = call i64 asm "unused", "=r,r"(i64 %x) memory(none)
        %y = call i64 asm "pure", "=r,r"(i64 %x) memory(none)
        %same = load i64, ptr %p
        %z = call i64 asm sideeffect "volatile", "=r,r,r,~{memory}"(i64 %y, i64 %same)
        %changed = load i64, ptr %p
        ret i64 %changed
    }"""
    printed = host.translate(text, emit="llvm").decode()
    assert re.findall(r'load|"(?:unused|pure|volatile)"', printed) == ["load", '"pure"', '"volatile"', "load"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('call void asm sideeffect "nop\\0A\\09wrong $0", "r"(i64 %x)', "the assembler rejects 'wrong "),
        ('call void asm sideeffect "nop", "n"(i64 %x)', "needs a constant"),
        ('call void asm sideeffect "nop", "I"(i64 123456789)', "needs a constant that is in its range"),
        ('call void asm sideeffect "nop", "r"(i256 0)', "'r' of operand 0 is not supported with i256"),
        ('call void asm sideeffect "nop", "{nowhere}"(i64 0)', "'{nowhere}' of operand 0 is not supported"),
        ('call void asm sideeffect "nop ${0:j}", "r"(i64 0)', "the modifier 'j' does not apply to operand 0"),
        ('call void asm sideeffect "nop", "{r8},{r8}"(i64 %x, i64 1)', "name one register"),
        (f'call void asm sideeffect "nop", "{"r," * 39}r"({"i64 %x, " * 39}i64 0)', "more registers than there are"),
    ],
    ids=range(8),
)
def test_an_error_points_at_its_statement(toolchain: Toolchain, statement: str, cause: str) -> None:
    with pytest.raises(InputError) as caught:
        toolchain.translate('module asm "nop"\n' + function('call void asm sideeffect "nop", ""()', statement))
    assert cause in caught.value.cause and str(caught.value).startswith("module0.ll:4:26: error: ")


def test_an_error_points_at_its_line_of_module_assembly(host: Toolchain) -> None:
    with pytest.raises(InputError, match=r"module0.ll:2:12: error: the assembler rejects '\.wrong'"):
        host.translate('module asm "nop"\nmodule asm ".wrong"\nmodule asm "nop"')


def test_a_warning_is_passed_on(host: Toolchain, capsys: pytest.CaptureFixture[str]) -> None:
    host.translate(function('call void asm sideeffect ".warning \\22beware\\22", ""()'))
    assert re.fullmatch("module0.ll:2:26: warning: .*: beware\n", capsys.readouterr().err)


def test_a_naked_function_has_no_frame(toolchain: Toolchain) -> None:
    with pytest.raises(InputError, match="@f is naked"):
        toolchain.translate(function("call void %p()", "call void %p()", attributes="naked"))


def test_a_local_that_assembly_names_is_not_renamed(host: Toolchain) -> None:
    text = """@cell = internal global i8 0
        @llvm.used = appending global [1 x ptr] [ptr @cell]
        module asm ".quad cell" """
    with pytest.raises(InputError, match="assembly names @cell"):
        host.translate(text, text)


def test_only_instructions_need_an_assembler(toolchain: Toolchain, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    comments = function('%y = call i64 asm sideeffect "${:comment} $0\\0A# one\\0A/* two */", "=r,0"(i64 %x)')
    unreached = 'define internal void @g() {\n call void asm sideeffect "nop", ""()\n ret void\n}'
    assert toolchain.translate(comments, unreached).startswith(b"\x7fELF")
    assert b"# one" in toolchain.translate(comments, emit="asm")
    package = "binutils" if toolchain.target == HOST else f"binutils-{toolchain.triple}".replace("_", "-")
    with pytest.raises(InputError, match=rf"module0.ll:2:26: error: .* \(apt install {package}\)"):
        toolchain.translate(function('call void asm sideeffect "nop", ""()'))
