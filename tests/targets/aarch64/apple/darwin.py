"""Build programs for macOS with no SDK, link them with `ld64.lld`, and run them on stand-ins for that system.

Freestanding code runs under Unicorn. Code that needs libraries runs under QEMU, with Linux's: see `host.c`.
"""

import re
import struct
from pathlib import Path

import unicorn
from unicorn import arm64_const as arm64

from tests.toolchain import Toolchain, run_tool

TARGET = "arm64-apple-macos11"
IMAGE, STUBS, STACK, STACK_SIZE = 1 << 32, 1 << 20, 1 << 30, 1 << 24
PATIENCE = 20_000_000  # microseconds
# Linux's headers, which declare what `host.c` binds.
HEADERS = [
    "-U__nonnull",
    "-U__weak",
    "-D_FORTIFY_SOURCE=0",
    "-nostdlibinc",
    "-isystem",
    "/usr/aarch64-linux-gnu/include",
]


class Program:
    """A linked program, as it lies in memory at its own address. Each import's place holds its addend."""

    def __init__(self, path: Path) -> None:
        self.path, self.memory, self.sections = path, bytearray(), {}
        data, at = path.read_bytes(), 32
        for _ in range(struct.unpack_from("<I", data, 16)[0]):
            command, size, *fields = struct.unpack_from("<II16x4Q8xI", data, at)
            if command == 0x19 and fields[0] >= IMAGE:
                address, extent, offset, length, count = fields
                self.memory = self.memory.ljust(address - IMAGE, b"\0") + data[offset : offset + length].ljust(
                    extent, b"\0"
                )
                for name, start, length in struct.iter_unpack("<16s16xQQ32x", data[at + 72 : at + 72 + 80 * count]):
                    self.sections[name.rstrip(b"\0").decode()] = range(start, start + length)
            elif command == 0x80000028:
                self.main = IMAGE + struct.unpack_from("<Q", data, at + 8)[0]
            at += size
        self.imports = {}
        tables = run_tool("llvm-objdump-19", "--macho", "--bind", "--lazy-bind", path)
        for address, addend, name in re.findall(r"(?m)^\S+ +\S+ +0x(\w+) +(?:pointer +(\S+) +)?\S+ +(\S+)", tables):
            self.imports[int(address, 16)] = name
            struct.pack_into("<q", self.memory, int(address, 16) - IMAGE, int(addend or 0))

    def pointers(self, section: str) -> list[int]:
        return [struct.unpack_from("<Q", self.memory, at - IMAGE)[0] for at in self.sections.get(section, [])[::8]]


class Darwin(Toolchain):
    """Where the other toolchains have GCC, this has clang's own code generator."""

    def __init__(self, folder: Path) -> None:
        super().__init__(TARGET, folder)
        self.triple = TARGET

    def clang(self, source: Path, *flags: str) -> str:
        return super().clang(source, *HEADERS, *flags)

    def gcc(self, source: Path, *flags: str) -> Path:
        output = self.file(".o")
        headers = [] if source.suffix == ".s" else HEADERS
        run_tool("clang-19", f"--target={TARGET}", "-O1", "-w", "-c", *headers, *flags, source, "-o", output)
        return output

    def with_dwarf_frames(self, source: Path, *flags: str) -> Path:
        """clang's object, with a directive that no compact encoding has, since GCC's unwinder cannot read those."""
        text = self.gcc(source, "-S", *flags).read_text()
        return self.gcc(self.file(".s", text.replace(".cfi_startproc", ".cfi_startproc\n.cfi_escape 0")))

    def link(self, *inputs: Path | str) -> Program:
        output, system = self.file(""), ["-platform_version", "macos", "11.0", "11.0", "-undefined", "dynamic_lookup"]
        run_tool("ld64.lld-19", "-arch", "arm64", *system, "--threads=1", *inputs, "-o", output)
        return Program(output)

    def run(self, program: Program, host: Path) -> str:
        """What a program prints when `host.c`, which has been built, runs it."""
        steps = [(name, address) for address, name in program.imports.items()]
        if data := program.sections.get("__thread_data"):
            steps += [("thread-data", data.start), ("thread-end", data.stop)]
        memory = bytearray(program.memory)
        if frames := program.sections.get("__eh_frame"):
            memory[frames.stop - IMAGE : frames.stop - IMAGE + 4] = bytes(4)  # GCC's unwinder wants an end mark
            steps.append(("frames", frames.start))
        steps += [("at-exit", address) for address in program.pointers("__mod_term_func")]
        steps += [*[("call", address) for address in program.pointers("__mod_init_func")], ("main", program.main)]
        words = [str(word) for step in steps for word in step]
        return run_tool("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", host, self.file("", bytes(memory)), *words)


def build_host(folder: Path) -> Path:
    libraries = ["-rdynamic", "-Wl,--no-as-needed", "-lstdc++", "-lgcc_s"]
    return Toolchain("aarch64", folder).link(Path(__file__).with_name("host.c"), "-w", *libraries)


class Emulator:
    """Runs a freestanding program under Unicorn. Its methods whose names start with `c_` are the C library."""

    def __init__(self, program: Program) -> None:
        self.program, self.output = program, ""
        self.cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        cpu.ctl_set_cpu_model(arm64.UC_CPU_ARM64_MAX)
        for start, size in (IMAGE, len(program.memory)), (STUBS, 1 << 16), (STACK, STACK_SIZE):
            cpu.mem_map(start, -(-size // 4096) * 4096)
        cpu.mem_write(IMAGE, bytes(program.memory))
        self._stubs = {STUBS + 8 * number: name for number, name in enumerate(set(program.imports.values()), 1)}
        for stub, name in self._stubs.items():
            cpu.mem_write(stub, struct.pack("<I", 0xD65F03C0))  # ret
            for address in [address for address, wanted in program.imports.items() if wanted == name]:
                cpu.mem_write(address, struct.pack("<Q", stub))
        cpu.hook_add(unicorn.UC_HOOK_CODE, self._on_stub, begin=STUBS + 8, end=STUBS + (1 << 16))

    def run(self) -> int:
        """Run `main`, and give its result. It must leave x18 alone."""
        settings = {"SP": STACK + STACK_SIZE - 256, "LR": STUBS, "X18": 0x1818, "CPACR_EL1": 3 << 20}
        for name, value in settings.items():
            self.cpu.reg_write(getattr(arm64, f"UC_ARM64_REG_{name}"), value)
        self.cpu.emu_start(self.program.main, STUBS, timeout=PATIENCE)
        assert (self.cpu.reg_read(arm64.UC_ARM64_REG_PC), self.cpu.reg_read(arm64.UC_ARM64_REG_X18)) == (STUBS, 0x1818)
        return self.cpu.reg_read(arm64.UC_ARM64_REG_W0)

    def _on_stub(self, cpu: unicorn.Uc, address: int, size: int, _: object) -> None:
        arguments = [cpu.reg_read(arm64.UC_ARM64_REG_X0 + number) for number in range(3)]
        result = getattr(self, "c" + self._stubs[address])(*arguments)
        if result is not None:
            cpu.reg_write(arm64.UC_ARM64_REG_X0, result)

    def c_memcpy(self, to: int, source: int, size: int) -> None:
        self.cpu.mem_write(to, bytes(self.cpu.mem_read(source, size)))

    def c_memset(self, to: int, byte: int, size: int) -> None:
        self.cpu.mem_write(to, bytes([byte & 255]) * size)

    def c_printf(self, format_: int, *_: int) -> None:
        """Print a format with one `%ld`."""
        text = self.cpu.mem_read(format_, 100).partition(b"\0")[0].decode()
        self.output += text % struct.unpack("<q", self.cpu.mem_read(self.cpu.reg_read(arm64.UC_ARM64_REG_SP), 8))
