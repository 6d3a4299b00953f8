"""What `run` and `build` do for a program that has STG or Cmm in it: they supply the runtime, and a way to start."""

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import Final

from lowtide.codegen.target import Target
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.attributes import STG
from lowtide.ir.module import Function, Module
from lowtide.support.errors import UsageError
from lowtide.support.inputs import Input

_RENAMED_MAIN: Final = "lowtide_program"
_DIRTY_HEADER: Final = re.compile(r"stg_\w*ARR_PTRS\w*_DIRTY_info")


class Start:
    """How a program starts: at C's `main`, at a Cmm procedure of that name, or by evaluating STG's `main`."""

    def __init__(self, sources: Sequence[str], options: Namespace, sees_all_code: bool = True) -> None:
        self.needs_runtime = any(path.endswith((".cmm", ".stg")) for path in sources)
        self.is_found = False
        self.starter = ""  # the runtime's function that starts it, unless it has C's `main`
        self.entry = ""
        self._options = options
        self._has_array_barriers = sees_all_code  # see Note [Remembering]

    def find(self, module: Module) -> None:
        main, closure = module.symbols.get("main"), module.symbols.get("main_closure")
        if isinstance(main, Function) and main.is_defined and not main.is_local:
            self.is_found = True
            if main.signature.convention == STG:
                main.name = _RENAMED_MAIN
                module.symbols[_RENAMED_MAIN] = module.symbols.pop("main")
                self.starter, self.entry = "lowtide_main_procedure", _RENAMED_MAIN
        elif self.needs_runtime and closure is not None and closure.is_defined and not closure.is_local:
            self.is_found, self.starter, self.entry = True, "lowtide_main_closure", closure.name
        if self.starter and any(_DIRTY_HEADER.fullmatch(name) for name in module.symbols):
            self._has_array_barriers = False
        flags = self._options
        if not self.starter and (flags.max_heap or flags.max_stack or flags.gc_stress or flags.gc_stats):
            raise UsageError("the flags of the runtime are for a program whose 'main' is in STG or in Cmm")

    def settings(self) -> tuple[int, int, int]:
        """The runtime's settings, which are the starter's arguments after the entry."""
        from lowtide.jit.runtime import Flags

        options = self._options
        flags = (Flags.STRESS if options.gc_stress else 0) | (Flags.REPORT_STATISTICS if options.gc_stats else 0)
        if self._has_array_barriers:
            flags |= Flags.ARRAY_BARRIERS
        return options.max_heap, options.max_stack, int(flags)

    def symbols(self) -> dict[str, int]:
        """The addresses of the runtime's symbols, if the program needs it loaded."""
        if not self.needs_runtime:
            return {}
        from lowtide.jit.runtime import runtime_symbols

        return runtime_symbols()

    def objects(self, target: Target) -> dict[str, bytes]:
        """The object files that must be linked with the program, by name."""
        if not self.needs_runtime:
            return {}
        from lowtide.jit.runtime import runtime_object

        objects = {"lowtide-runtime": runtime_object(target)}
        if self.starter:
            call = f"{self.starter}({self.entry}, {', '.join(map(str, self.settings()))})"
            text = f'foreign "C" main() {{ (bits32 status) = foreign "C" {call}; return (status); }}'
            objects["lowtide-start"] = compile_inputs([Input("start.cmm", text)], Options(target=target))[0]
        return objects
