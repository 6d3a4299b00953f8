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


def test_a_mac_compiles_for_itself():
    script = f"""
import os, sys, types
sys.platform, os.uname = "darwin", lambda: types.SimpleNamespace(machine="arm64")
import lowtide, lowtide.jit.host as jit
from lowtide.targets import is_this_machine
jit.check_target("aarch64-apple-darwin")
print(lowtide.compile({str(ROOT / "examples/hello.ll")!r})[:4].hex(), is_this_machine(jit.host()))
print(jit.host().triple, jit.host().abi.object_format.name)
"""
    assert run_tool(sys.executable, "-c", script) == "cffaedfe True\narm64-apple-macosx11.0.0 ELF\n"


def test_another_system(tmp_path):
    said = run_tool(sys.executable, "-c", SCRIPT, cwd=tmp_path)
    assert re.fullmatch(
        r"(True\n){4}.*on haiku.*\n1\n.*this machine is not supported.*\n1\n0\n",
        said,
    )
