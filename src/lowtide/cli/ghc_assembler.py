"""What GHC runs as its assembler under `lowtide-ghc`.

The assembly for a Haskell module only says where the plugin has left its STG, which is compiled here. That of
a C file goes to the system's assembler. Any code from GHC's own generator is refused.
"""

import re
import sys
from pathlib import Path

from lowtide.cli import system
from lowtide.cli.reading import read_input
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import Error
from lowtide.targets import choose_target


def assemble(words: list[str]) -> None:
    source, output = words[words.index("-c") + 1], words[words.index("-o") + 1]
    text = Path(source).read_bytes()
    if marker := re.search(rb"lowtide-stg:([01]):([0-9a-f]+)", text):
        path = "".join(chr(int(digits, 16)) for digits in re.findall(rb".{6}", marker[2]))
        options = Options(level=2 * int(marker[1]), jobs=system.default_jobs())
        data, _ = compile_inputs([read_input(path)], options)
        system.write_output(output, data)
    elif re.search(rb'^\s*\.ident\s+"GHC ', text, re.MULTILINE):
        raise Error(f"error: {output} would hold code from GHC's own generator, which Lowtide never uses")
    else:
        system.run_tool([system.find_linker(choose_target("")), *words])


if __name__ == "__main__":
    sys.exit(system.exit_status("lowtide-ghc", lambda: assemble(sys.argv[1:])))
