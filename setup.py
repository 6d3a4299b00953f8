"""A plain install is pure Python. With LOWTIDE_MYPYC=1, mypyc compiles the hot packages from the same source."""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup

# What is left out does little for each instruction, or relies on being interpreted, as the builder does.
HOT_PACKAGES = ["ir", "analysis", "debugging", "rules", "opt", "objects", "codegen", "targets", "frontends"]
# One inherits from a class of pcpp's. The others are dataclasses, or recurse through generators.
INTERPRETED = [
    "cmm/preprocessor.py",
    *(f"stg/{name}.py" for name in "syntax parser reader checker printer simplify tidy trampoline".split()),
]
BUILDING_COMMANDS = {"bdist_wheel", "editable_wheel", "build", "build_ext"}


def compiled_extensions() -> list[Extension]:
    """This checks the source and generates the C."""
    paths = [path for package in HOT_PACKAGES for path in Path("src/lowtide", package).rglob("*.py")]
    left_out = ["__init__.py", *INTERPRETED]
    return extensions_for(sorted(str(path) for path in paths if not any(map(path.match, left_out))))


def extensions_for(modules: list[str]) -> list[Extension]:
    """The first holds all the code. It gets a multiplication that Ctrl-C cannot make fail."""
    from mypyc.build import mypycify

    extensions = mypycify(modules, opt_level="2", debug_level="0", multi_file=True, group_name="lowtide_compiled")
    extensions[0].sources.append("src/lowtide/support/multiply.c")
    extensions[0].define_macros.append(("PyNumber_Multiply", "lowtide_multiply"))
    if sys.platform == "linux":  # this inlines mypyc's own runtime, and calls between modules
        extensions[0].extra_compile_args = [*extensions[0].extra_compile_args, "-flto", "-fno-plt"]
        extensions[0].extra_link_args = ["-flto=auto"]
    return extensions


if __name__ == "__main__":
    if os.environ.get("LOWTIDE_MYPYC") != "1":
        setup()
    elif BUILDING_COMMANDS.isdisjoint(sys.argv):
        setup(setup_requires=["mypy>=2.5"])  # pip asks this first, when mypy is not yet there to import
    else:
        setup(ext_modules=compiled_extensions())
