"""The source stays fit for mypyc. `make test-compiled` builds it, and runs all the tests against the result."""

import ast
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lowtide
from lowtide.support.version import is_compiled
from setup import HOT_PACKAGES
from tests.toolchain import ROOT, run_tool


def test_no_lambda_has_parameters_that_mypyc_loses() -> None:
    """It silently ignores `*rest` and default values there."""
    faults = [
        f"{path}:{node.lineno}"
        for package in HOT_PACKAGES
        for path in (ROOT / "src/lowtide" / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Lambda) and (node.args.vararg or node.args.kwarg or node.args.defaults)
    ]
    assert not faults


def test_no_generator_expression_is_endless() -> None:
    """It makes a list of one that is not the argument of `next`, `any` or the like."""
    paths = [path for package in HOT_PACKAGES for path in (ROOT / "src/lowtide" / package).rglob("*.py")]
    assert not [path for path in paths if re.search(r"= \(.* for \w+ in (itertools\.)?count\(", path.read_text())]


def test_no_compiled_object_is_copied() -> None:
    """`copy.copy` calls a compiled class with no arguments."""
    paths = [path for package in HOT_PACKAGES for path in (ROOT / "src/lowtide" / package).rglob("*.py")]
    assert not [path for path in paths if re.search(r"(?m)^(from|import) copy\b", path.read_text())]


def test_no_interpreted_class_inherits_from_a_compiled_one() -> None:
    hot = tuple(f"lowtide.{package}.".replace("/", ".") for package in HOT_PACKAGES)
    names = [module.name for module in pkgutil.walk_packages(lowtide.__path__, "lowtide.")]
    left_out = (*hot, "lowtide.__main__", "lowtide.jit.hosts.darwin.", "lowtide.jit.hosts.windows.")
    modules = [importlib.import_module(name) for name in names if not name.startswith(left_out)]
    classes = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    interpreted = [each for each in classes if not each.__module__.startswith(hot)]
    assert len(interpreted) > 100
    assert not [each for each in interpreted if any(base.__module__.startswith(hot) for base in each.__mro__)]


@pytest.mark.skipif(is_compiled(), reason="the build has shown it")
def test_mypyc_accepts_the_source(tmp_path: Path) -> None:
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "setup.py"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-c", "import setup; setup.compiled_extensions()"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Unsupported" not in done.stdout + done.stderr, done.stdout + done.stderr
    functions = [
        text for path in tmp_path.glob("build/*.c") for text in re.split(r"\n(?=\S.*CPyDef_)", path.read_text())
    ]
    assert len(functions) > 1000
    traps = [insists_on_none, compares_a_fresh_box, releases_an_unset_result]
    assert not [(text.partition("(")[0], trap.__name__) for text in functions for trap in traps if trap(text)]


def insists_on_none(c_function: str) -> bool:
    """Once a field has been tested for None, mypy takes it to stay so across calls, and compiled code checks that."""
    return 'CPy_TypeError("None"' in c_function


def releases_an_unset_result(c_function: str) -> bool:
    """A `Final` field of a call's result is borrowed, and the result is released even on paths that made no call."""
    results = set(re.findall(r"(cpy_r_r\d+) = CPyDef_", c_function))
    results &= set(re.findall(r"\*\)(cpy_r_r\d+)\)->", c_function))
    set_at_label: dict[str, set[str]] = {}
    assigned: set[str] | None = set()  # on every path to here, or None if none leads here
    for line in c_function.replace("} else\n    ", "}\n").splitlines() if results else []:
        if label := re.match(r"(CPyL\d+):", line):
            jumped = set_at_label.get(label[1])
            assigned = jumped if assigned is None else assigned if jumped is None else assigned & jumped
        elif assigned is not None:
            if result := re.match(r" *(cpy_r_r\d+) = ", line):
                assigned = assigned | {result[1]}
            elif (released := re.match(r" *CPy_DecRef\((\w+)\)", line, re.I)) and released[1] in results - assigned:
                return True
            if jump := re.search(r"goto (CPyL\d+)", line):
                set_at_label[jump[1]] = assigned & set_at_label.get(jump[1], assigned)
            if re.match(r"    (goto|return|CPy_Unreachable)", line):
                assigned = None
    return False


def compares_a_fresh_box(c_function: str) -> bool:
    """Compiled code passes a tuple or a number by value, so `is` between two of them is never true."""
    boxes = set(re.findall(r"(cpy_r_r\d+) = (?:PyTuple_New|CPyTagged_StealAsObject|PyFloat_FromDouble)", c_function))
    return any(boxes.intersection(pair) for pair in re.findall(r"= (cpy_r_\w+) [!=]= (cpy_r_\w+);", c_function))


@pytest.mark.skipif(not is_compiled(), reason="needs the compiled build")
@pytest.mark.parametrize("target", ["x86_64", "aarch64", "sparc64"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_both_builds_make_the_same_object(target: str, level: str, tmp_path: Path) -> None:
    source = tmp_path / "classes.ll"
    flags = f"--target={target}-linux-gnu -O2 -g -w -S -emit-llvm -Xclang -disable-llvm-passes"
    run_tool("clang-19", *flags.split(), ROOT / "tests/programs/classes.cpp", "-o", source)
    # `python -m` looks in the current folder first.
    for name, folder, kind in [("pure.o", ROOT / "src", "pure Python"), ("compiled.o", tmp_path, "mypyc")]:
        assert kind in run_tool(sys.executable, "-m", "lowtide", "--version", cwd=folder)
        run_tool(sys.executable, "-m", "lowtide", "compile", level, source, "-o", tmp_path / name, cwd=folder)
    assert (tmp_path / "pure.o").read_bytes() == (tmp_path / "compiled.o").read_bytes()


INTERRUPTED = """
import signal, squares

def ring(*_):
    raise KeyboardInterrupt

signal.signal(signal.SIGALRM, ring)
for _ in range(20):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        while True:
            assert squares.last(3**20000, 10) == 3**40000
    except KeyboardInterrupt:
        print(squares.__file__.endswith(".so"))
"""


@pytest.mark.skipif(not is_compiled(), reason="it takes a C compiler many seconds")
def test_a_signal_during_a_big_multiplication_is_an_exception(tmp_path: Path) -> None:
    shutil.copytree(ROOT / "src/lowtide/support", tmp_path / "src/lowtide/support")
    shutil.copy(ROOT / "setup.py", tmp_path)
    source = "def last(x: int, count: int) -> int:\n    return [x * x for _ in range(count)][-1]\n"
    (tmp_path / "squares.py").write_text(source)
    build = "import setup; setup.setup(py_modules=[], ext_modules=setup.extensions_for(['squares.py']))"
    subprocess.run([sys.executable, "-c", build, "-q", "build_ext", "--inplace"], cwd=tmp_path, check=True)
    assert run_tool(sys.executable, "-c", INTERRUPTED, cwd=tmp_path) == "True\n" * 20
