"""python -m examples.shore PROGRAM [-o EXECUTABLE]"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import lowtide

from .generate import generate
from .syntax import ShoreError


def build(module: lowtide.Module, executable: str) -> int:
    with tempfile.NamedTemporaryFile(suffix=".o") as compiled:
        lowtide.compile(module, output=compiled.name)
        return subprocess.run(["c++", compiled.name, "-o", executable]).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description="Run a Shore program, or make an executable of it.")
    parser.add_argument("program", type=Path)
    parser.add_argument("-o", dest="executable")
    options = parser.parse_args()
    try:
        module = generate(options.program.read_text("utf-8"), str(options.program))
        return build(module, options.executable) if options.executable else lowtide.jit(module).main()
    except ShoreError as error:
        sys.exit(f"{options.program}:{error}")
    except (lowtide.Error, OSError) as error:
        sys.exit(f"{options.program}: {error}")


sys.exit(main())
