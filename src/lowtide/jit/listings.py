"""List the assembly and the optimised IR of one function."""

from lowtide.builder.compiling import Listing
from lowtide.driver.compilation import compile_inputs
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias
from lowtide.jit.failures import ArgumentError
from lowtide.jit.program import Program


def assembly(program: Program, name: str) -> Listing:
    if not program.transcripts:  # the code came from a cache
        program.compile(None)
    if name not in program.transcripts:
        raise ArgumentError(f"'{name}' is not a function")
    return Listing(program.transcripts[name].text())


def optimised_ir(program: Program, name: str) -> Listing:
    """Generating code uses a graph up, so this optimises the library again."""
    from lowtide.frontends.llvm.printer import print_function

    found: list[str] = []

    def note(module: Module) -> None:
        symbol = module.symbols[name]
        function = symbol.target if isinstance(symbol, Alias) else symbol
        if not isinstance(function, Function):
            raise ArgumentError(f"'{name}' is not a function")
        found.append(print_function(function))

    compile_inputs(program.inputs, program.options, on_linked=program.prepare, on_optimised=note)
    return Listing(found[0])
