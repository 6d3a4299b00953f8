"""List the optimised IR and the assembly of one function. Neither is kept, so the library is compiled again."""

import re

from lowtide.builder.compiling import Listing
from lowtide.driver.compilation import compile_inputs
from lowtide.frontends.llvm.printer import print_function
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias
from lowtide.jit.failures import ArgumentError
from lowtide.jit.program import Program
from lowtide.objects.text import quote


def listings(program: Program, name: str) -> tuple[Listing, Listing]:
    found: list[str] = []

    def note(module: Module) -> None:
        symbol = module.symbols[name]
        function = symbol.target if isinstance(symbol, Alias) else symbol
        if not isinstance(function, Function):
            raise ArgumentError(f"'{name}' is not a function")
        found.extend([print_function(function), re.escape(quote(function.name))])

    options = program.options._replace(emit="asm")
    data, _ = compile_inputs(program.inputs, options, on_linked=program.prepare, on_optimised=note)
    text = data.decode(errors="replace")
    ir, label = found
    [code] = re.findall(rf"(?ms)^{label}:\n.*?(?=^\t\.size {label},)", text)
    return Listing(ir), Listing(re.sub(r"(?m)^(\t\.(cfi_|loc |file )|\.LF).*\n", "", code))
