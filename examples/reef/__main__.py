"""python -m examples.reef PROGRAM [-o FILE.stg]"""

import argparse
import sys
from pathlib import Path

import lowtide

from .check import check
from .generate import generate
from .syntax import Parser, ReefError

parser = argparse.ArgumentParser(description="Run a Reef program, or write it as STG for `lowtide build`.")
parser.add_argument("program", type=Path)
parser.add_argument("-o", dest="output", type=Path)
options = parser.parse_args()
try:
    check(program := Parser(options.program.read_text("utf-8")).program())
    module = generate(program)
    if options.output:
        options.output.write_text(module.text(), "utf-8")
    else:
        lowtide.jit(module).main()
except ReefError as error:
    sys.exit(f"{options.program}:{error.args[0]}: {error.args[1]}")
except (lowtide.Error, OSError) as error:
    sys.exit(f"{options.program}: {error}")
