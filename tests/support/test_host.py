"""On a system that the JIT does not know, Lowtide still compiles, and refuses the rest by name."""

import re
import sys

from tests.toolchain import ROOT, run_tool

SCRIPT = f"""
import os, signal, sys
sys.platform, sys.stderr = "haiku", sys.stdout
del os.uname, os.sysconf, os.fork, os.sched_getaffinity, signal.SIGCHLD, signal.SIGHUP
from lowtide import *
from lowtide.cli.start import main

hello = {str(ROOT / "examples/hello.ll")!r}
for action in lambda: jit(hello), lambda: native(abs), Session:
    try:
        action()
    except Error as error:
        print("not supported on haiku" in str(error))
print(compile(hello, target="aarch64")[:4] == b"\\x7fELF")
for words in ["run", hello], ["compile", hello], ["compile", hello, "--target", "x86_64", "-j2"]:
    sys.argv = ["lowtide", *words]
    print(main())
"""


def test_another_system(tmp_path):
    said = run_tool(sys.executable, "-c", SCRIPT, cwd=tmp_path)
    assert re.fullmatch(
        r"(True\n){4}.*on haiku.*\n1\n.*this machine is not supported.*\n1\n0\n",
        said,
    )
