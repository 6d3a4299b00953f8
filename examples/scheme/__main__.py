"""A small Scheme, with tail calls, generators and a REPL. Each input is compiled into one live heap.

    $ python -m examples.scheme
    > (define (count n) (yield n) (count (+ n 1)))
    > (define next (make-generator (lambda () (count 7))))
    > (list (next) (next) 'and (next))
    (7 8 and 9)
    > (car (next))
    error: input:1: this object is no Pair
    > (define (count n) (yield "replaced"))
    > (next)
    replaced

With a file it runs that, and with `--cmm` it prints the program for `lowtide build`. Numbers are integers of 62 bits,
and `define` is only for the top level. The REPL does not show #f.
"""

import argparse
import sys
from pathlib import Path

import lowtide

from .compiler import Compiler
from .syntax import Mistake, Unfinished, expand_top, read

PRELUDE = Path(__file__).with_name("prelude.scm")


def compile_file(compiler: Compiler, path: Path) -> lowtide.Value:
    return compiler.compile(list(map(expand_top, read(path.read_text()))), path.name, is_sealed=True)


def inputs():
    """Read lines until they hold whole forms."""
    text = ""
    while True:
        try:
            text += input(("  " if text else "> ") if sys.stdin.isatty() else "") + "\n"
            yield [("call", 1, ("name", "%answer"), [form]) for form in map(expand_top, read(text))]
        except EOFError:
            return
        except Unfinished:
            continue
        except Mistake as mistake:
            print("error:", mistake)
        text = ""


def repl(compiler: Compiler) -> None:
    session = lowtide.Session()
    for number, answers in enumerate(inputs()):
        forms = [answer[3][0] if answer[3][0][0] == "define" else answer for answer in answers]
        run = compiler.compile(forms, "input", is_sealed=False)
        with compiler.module.define(compiler.module.declare(f"input{number}", None)):
            run()
        try:
            session.add(compiler.module)[f"input{number}"]()
        except lowtide.Error as error:
            print("error:", error.value if isinstance(error, lowtide.Thrown) else error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--cmm", action="store_true")
    options, compiler = parser.parse_args(), Compiler()
    compile_file(compiler, PRELUDE)
    if options.file is None:
        return repl(compiler)
    try:
        run = compile_file(compiler, options.file)
        with compiler.module.define(compiler.module.declare("main", None)):
            run()
        print(compiler.module.text()) if options.cmm else lowtide.jit(compiler.module).main()
    except (Mistake, OSError, lowtide.Error) as error:
        sys.exit("\n  ".join([f"error: {error}", *getattr(error, "__notes__", [])]))


main()
