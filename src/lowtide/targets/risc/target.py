"""The base of the targets whose instructions are one word each."""

from lowtide.codegen.abi import Abi
from lowtide.codegen.machine import Instr
from lowtide.codegen.target import Target
from lowtide.objects.model import Code
from lowtide.targets.risc.forms import InstructionSet


class RiscTarget(Target):
    """A target that encodes and prints its instructions from an `InstructionSet`."""

    def __init__(self, abi: Abi, instructions: InstructionSet) -> None:
        super().__init__(abi)
        self._instructions = instructions
        self.function_alignment = self.loop_alignment = 4

    def encode(self, instr: Instr, code: Code) -> None:
        self._instructions.encode(instr, code)

    def text(self, instr: Instr) -> list[str]:
        return self._instructions.text(instr)

    def assemble(self, instrs: list[Instr], with_text: bool) -> Code:
        """Encode a sequence of instructions, and print it too if that is wanted."""
        code = Code()
        for instr in instrs:
            self.encode(instr, code)
            if with_text:
                code.lines += self.text(instr)
        return code
