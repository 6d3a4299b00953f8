"""Hold instructions up against GNU as: our bytes and relocations must be those that it makes of our text."""

import re
from collections.abc import Iterable

from lowtide.codegen.machine import Instr
from lowtide.objects.model import SectionKind
from lowtide.targets import find_target
from lowtide.targets.risc.forms import InstructionSet, WordForm
from tests.toolchain import Toolchain, run_tool


def word_forms(instructions: InstructionSet) -> dict[str, WordForm]:
    return {name: form for name, form in instructions.forms.items() if isinstance(form, WordForm)}


def field_names(form: WordForm) -> dict[str, str]:
    """Each field of the template, with its option."""
    return dict(placeholder[1:-1].partition(":")[::2] for placeholder in form.fields)


def assert_agrees(toolchain: Toolchain, instrs: Iterable[Instr], *flags: str) -> None:
    target = find_target(toolchain.target)
    file, code = target.new_file("forms"), target.assemble(list(instrs), with_text=True)
    file.section(SectionKind.CODE).items.append(code)
    ours, theirs = toolchain.file(".o", file.format.write_object(file)), toolchain.file(".o")
    run_tool(f"{toolchain.triple}-as", *flags, toolchain.file(".s", file.format.write_assembly(file)), "-o", theirs)
    listings = [run_tool(f"{toolchain.triple}-objdump", "-drz", path) for path in (ours, theirs)]
    actual, expected = (re.findall(r"^\s+[0-9a-f]+:.*", listing, re.MULTILINE) for listing in listings)
    assert len(actual) == len(code.data) // 4 + len(code.fixups)
    assert [pair for pair in zip(actual, expected, strict=True) if pair[0] != pair[1]][:5] == []
