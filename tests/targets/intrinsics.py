"""Hold calls of a target's intrinsics up against LLVM: both compile each call, and a driver compares what they give."""

import re
from pathlib import Path
from typing import NamedTuple

from tests.frontends.llvm.oracle import llc
from tests.toolchain import FRONT_END_FLAGS, Toolchain

DRIVER = Path(__file__).parent / "intrinsics_driver.c"


class Call(NamedTuple):
    """An argument is a type, for one that is loaded from the inputs, or else a type and a constant.

    A `ptr` points into the middle of the outputs, and `prepare` is code for what else an argument needs.
    """

    name: str
    result: str
    arguments: tuple[str | tuple[str, str], ...]
    prepare: str = ""

    def __str__(self) -> str:
        return f"{self.name}({', '.join(x if isinstance(x, str) else ' '.join(x) for x in self.arguments)})"

    def declaration(self) -> str:
        types = [x if isinstance(x, str) else x[0] for x in self.arguments]
        return f"declare {self.result} @llvm.{self.name}({', '.join(types)})"

    def function(self, name: str, attributes: str) -> str:
        lines, passed = [], []
        for n, argument in enumerate(self.arguments):
            if argument == "ptr":
                lines.append(f"%a{n} = getelementptr i8, ptr %out, i64 512")
            elif isinstance(argument, str):
                lines += [f"%p{n} = getelementptr i8, ptr %in, i64 {64 * n}", *_load(f"%a{n}", argument, f"%p{n}")]
            passed.append(f"{argument} %a{n}" if isinstance(argument, str) else " ".join(argument))
        call = f"call {self.result} @llvm.{self.name}({', '.join(passed)})"
        lines += [self.prepare, call] if self.result == "void" else [self.prepare, f"%r = {call}", *self._store()]
        return f"define void @{name}(ptr %in, ptr %out) {attributes} {{\n  " + "\n  ".join(lines) + "\n  ret void\n}"

    def _store(self) -> list[str]:
        if self.result.endswith("x i1>"):
            wide = self.result.replace("i1>", "i8>")
            return [f"%w = sext {self.result} %r to {wide}", f"store {wide} %w, ptr %out"]
        if not self.result.startswith("{"):
            return [f"store {self.result} %r, ptr %out"]
        lines = []
        for n, field in enumerate(self.result.strip("{ }").split(", ")):
            lines += [
                f"%r{n} = extractvalue {self.result} %r, {n}",
                f"%q{n} = getelementptr i8, ptr %out, i64 {64 * n}",
            ]
            lines.append(f"store {field} %r{n}, ptr %q{n}")
        return lines


def _load(name: str, type_: str, pointer: str) -> list[str]:
    if not type_.endswith("x i1>"):
        return [f"{name} = load {type_}, ptr {pointer}"]
    wide = type_.replace("i1>", "i8>")
    return [f"{name}.w = load {wide}, ptr {pointer}", f"{name} = icmp slt {wide} {name}.w, zeroinitializer"]


def module_of(calls: list[Call], features: str, table: str = "ours") -> str:
    """A function for each call, and a table of them that ends in a null pointer."""
    attributes = f'"target-features"="{features}" "min-legal-vector-width"="512"' if features else ""
    functions = [call.function(f"{table}{n}", "#0") for n, call in enumerate(calls)]
    pointers = "".join(f"ptr @{table}{n}, " for n in range(len(calls)))
    declarations = dict.fromkeys(call.declaration() for call in calls)
    listed = f"@{table} = constant [{len(calls) + 1} x ptr] [{pointers}ptr null]"
    return "\n".join([*declarations, *functions, listed, f"attributes #0 = {{ nounwind {attributes} }}"])


def differing(toolchain: Toolchain, calls: list[Call], features: str, level: int = 2) -> list[str]:
    """The calls for which Lowtide's code and LLVM's give different results."""
    ours = toolchain.compile(module_of(calls, features), level=level)
    theirs = llc(toolchain, module_of(calls, features, "theirs"), "-global-isel=false")
    return [str(calls[int(n)]) for n in toolchain.run(toolchain.link(ours, theirs, toolchain.gcc(DRIVER))).split()]


def badly_selected(toolchain: Toolchain, source: Path, ignored: str, *flags: str) -> dict[str, list[str]]:
    """The mnemonics of each function of a C file for which they are not those in the comment before it."""
    text = toolchain.translate(toolchain.clang(source, *FRONT_END_FLAGS[2], *flags), emit="asm").decode()
    found = {
        name: [line.split()[0] for line in re.findall(r"(?m)^\t(\w.*)", body) if not re.match(ignored, line)]
        for name, body in re.findall(r"(?ms)^(\w+):\n(.*?)\.cfi_endproc", text)
    }
    comments = re.findall(r"// (.*)\n.*? (\w+)\((?!\")", source.read_text())
    assert len(comments) == len(found)
    return {name: found[name] for words, name in comments if found[name] != words.split()}
