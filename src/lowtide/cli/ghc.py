"""`lowtide-ghc`: GHC parses, checks and simplifies, Lowtide generates all the code, and GHC links.

GHC runs as usual, with `ghc_tools.py` in place of its tools. The one version whose STG Lowtide knows also gets a plugin
in place of its code generator. Any other goes through its LLVM back end, as far as the text of the IR.

Note [Loading the plugin]
Before GHC loads any plugin, it loads the objects and libraries of its command line into itself, as shared
libraries. So C is compiled as position-independent code, and a library that is only an archive goes straight
to the linker.
"""

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from lowtide.cli import ghc_client, system
from lowtide.cli.ghc_tools import TOOLS, run_and_serve
from lowtide.cli.reading import read_input
from lowtide.cli.signals import tidying_up
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.support.errors import Error
from lowtide.support.files import producing
from lowtide.support.user_cache import cache_folder, compiler_stamp
from lowtide.support.version import VERSION
from lowtide.targets import choose_target

GHC_VERSION: Final = "9.0.2"

_PLUGIN: Final = Path(__file__).parents[1] / "frontends" / "stg" / "LowtidePlugin.hs"
_PACKAGE: Final = "lowtide-plugin"
_REFUSED: Final = ("-C", "-e", "--interactive")
_OWN_TOOLS: Final = ("-pgma", "-pgmlo", "-pgmlc", "-optlo", "-optlc")
_ONLY_THROUGH_LLVM: Final = "-prof -fhpc -ticky -fno-omit-yields -S -keep-s-file -keep-s-files".split()
_PASSING_ON: Final = "-optP -optF -optL -optc -optcxx -opta -optl -optlm".split()  # the next word is another tool's
_SOURCES: Final = (".hs", ".lhs", ".hs-boot", ".c", ".cpp", ".s", ".S")
_DESCRIPTION: Final = f"""\
name: {_PACKAGE}
version: 1
id: {_PACKAGE}
key: {_PACKAGE}
exposed-modules: {_PLUGIN.stem}
import-dirs: ${{pkgroot}}
library-dirs: ${{pkgroot}}
hs-libraries: HS{_PACKAGE}
"""
_TOOL: Final = """\
#!/bin/sh
case $1 in -version | --version) printf 'Lowtide\\n  LLVM version {llvm}.0.0\\n'; exit; esac
exec {client} "$@"
"""


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    return system.exit_status("lowtide-ghc", lambda: _run(words))


def _run(words: list[str]) -> None:
    words, for_runtime = _split_runtime_flags(words)
    words = _attach_values(words)
    for word in words:
        if word in _REFUSED or word.startswith(_OWN_TOOLS):
            raise Error(f"error: {word} is not supported")
    ghc = _find_ghc()
    tools = _cached("tools", ghc, _write_tools)
    if "-fllvm" in words or (tools / "version").read_text() != GHC_VERSION:
        # GHC compiles a module again if the preprocessor's flags have changed, but not if its back end has.
        words += ["-fllvm", "-pgmlo", str(tools / "opt"), "-pgmlc", str(tools / "llc")]
        words += [f"-optP-DLOWTIDE_{compiler_stamp().rpartition('-')[2]}"]
    elif not (words := _with_plugin(words, ghc)):
        return
    run_and_serve([ghc, "-pgma", str(tools / "as"), *words, *for_runtime])


def _with_plugin(words: list[str], ghc: str) -> list[str]:
    """Give GHC's arguments for exporting STG, or none if there is only Cmm, which this compiles."""
    for word in words:
        if word in _ONLY_THROUGH_LLVM:
            raise Error(f"error: {word} is not supported without -fllvm")
    home = _cached("plugin", ghc, _build_plugin)
    objects = {word: _compile_cmm(word, words, ghc) for word in words if word.endswith(".cmm")}
    if "-c" not in words:
        words = [objects.get(word, word) for word in words]
    elif objects:
        words = [word for word in words if word not in objects]
        if not any(word.endswith(_SOURCES) for word in words):
            return []
    # Under `-plugin-package`, GHC 9.0 would find every module out of date each time.
    plugin = ["-package-db", str(home / "packages"), "-package", _PACKAGE, f"-fplugin={_PLUGIN.stem}"]
    plugin += ["-fplugin-trustworthy", f"-fplugin-opt={_PLUGIN.stem}:{compiler_stamp()}", f"-L{home / 'empty'}"]
    # See Note [Loading the plugin].
    words = ["-optc-fPIC", "-optcxx-fPIC", *(f"-optl{x}" if _is_only_an_archive(x, words) else x for x in words)]
    return words + plugin


def _split_runtime_flags(words: list[str]) -> tuple[list[str], list[str]]:
    """Separate GHC's own arguments from its runtime's, which go from `+RTS` to `-RTS`, or to the end."""
    own: list[str] = []
    for_runtime: list[str] = []
    is_inside = False
    for word in words:
        is_inside = is_inside or word == "+RTS"
        (for_runtime if is_inside else own).append(word)
        is_inside = is_inside and word != "-RTS"
    return own, for_runtime


def _attach_values(words: list[str]) -> list[str]:
    """Write `-optP -C` as one word, so that it is not taken for GHC's `-C`, and likewise `-l m` and `-L lib`."""
    rest = iter(words)
    return [word + next(rest, "") if word in (*_PASSING_ON, "-l", "-L") else word for word in rest]


def _is_only_an_archive(word: str, words: list[str]) -> bool:
    if not word.startswith("-l"):
        return False
    folders = [other[2:] for other in words if other.startswith("-L")]
    return _is_library(f"lib{word[2:]}.a", folders) and not _is_library(f"lib{word[2:]}.so", folders)


def _is_library(name: str, folders: list[str]) -> bool:
    if any(Path(folder, name).exists() for folder in folders):
        return True
    found = system.tool_output([system.find_linker(choose_target("")), f"-print-file-name={name}"])
    return os.path.isabs(found.strip())


def _compile_cmm(source: str, words: list[str], ghc: str) -> str:
    """Compile a Cmm file, for which GHC has no hook, to where GHC would put its object. Return that path."""
    values = dict(zip(words, words[1:], strict=False))
    output = Path(values.get("-odir") or values.get("-outputdir") or "", Path(source).with_suffix(".o"))
    output = Path(values["-o"]) if "-c" in words and "-o" in values else output
    folders, definitions = ([word[2:] for word in words if word.startswith(flag)] for flag in ("-I", "-D"))
    options = Options(
        include_folders=[*folders, str(_library_folder(ghc) / "include")],
        definitions=["__GLASGOW_HASKELL__=900", *definitions],
    )
    with producing(str(output)):
        data, _ = compile_inputs([read_input(source)], options)
    output.parent.mkdir(parents=True, exist_ok=True)
    system.write_output(str(output), data)
    return str(output)


def _library_folder(ghc: str) -> Path:
    return Path(os.fsdecode(system.tool_output([ghc, "--print-libdir"]).strip()))


def _find_ghc() -> str:
    name = os.environ.get("LOWTIDE_GHC", "ghc")
    found = shutil.which(name)
    if found is None:
        raise Error(f"error: '{name}' is not a program: install GHC, or set LOWTIDE_GHC to name it")
    return found


def _cached(kind: str, ghc: str, make: Callable[[str, Path], None]) -> Path:
    """A folder in the user's cache, which is made on first use with each GHC."""
    program = Path(ghc).resolve()
    place = f"{program} {program.stat().st_mtime_ns} {[sys.executable, __file__] if kind == 'tools' else ''}"
    key = hashlib.sha256(os.fsencode(place) + _PLUGIN.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]
    home = Path(cache_folder(), f"ghc-{kind}-{VERSION}-{key}")
    if not home.is_dir():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tidying_up(), tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            make(ghc, Path(scratch, kind))
            try:
                Path(scratch, kind).rename(home)
            except OSError:
                if not home.is_dir():  # else another run has just made it
                    raise
    return home


def _write_tools(ghc: str, home: Path) -> None:
    """Write a script for each tool, and note GHC's version. The scripts claim an LLVM that this GHC supports."""
    version, platform = (
        system.tool_output([ghc, flag]).decode().strip() for flag in ("--numeric-version", "--print-target-platform")
    )
    wanted = choose_target("").abi.ghc_platform
    if not wanted:
        raise Error(f"error: GHC's runtime is not supported on {platform}")
    if platform.split("-")[::2] != wanted.split("-")[::2]:  # the vendor does not matter
        raise Error(f"error: {ghc} is GHC {version} for {platform}, and Lowtide needs one for {wanted}")
    home.mkdir()
    (home / "version").write_text(version)
    llvm = 12 if [int(part) for part in version.split(".")[:2]] < [9, 8] else 15
    for name in TOOLS:
        client = shlex.join([sys.executable, "-IS", ghc_client.__file__, name])
        (home / name).write_bytes(os.fsencode(_TOOL.format(llvm=llvm, client=client)))
        (home / name).chmod(0o755)


def _build_plugin(ghc: str, home: Path) -> None:
    """Build the plugin as a package.

    GHC links a program with each plugin that compiled it. So the package names no dependencies, and the linker finds
    empty archives first: the real library would bring in all of GHC, which keeps every CAF alive.
    """
    (home / "packages").mkdir(parents=True)
    (home / "empty").mkdir()
    for suffix in ("", f"-ghc{GHC_VERSION}"):
        (home / "empty" / f"libHS{_PACKAGE}{suffix}.a").write_bytes(b"!<arch>\n")
    source = Path(shutil.copy(_PLUGIN, home))
    command = [ghc, "-v0", "-package-env", "-", "-package", "ghc", "-this-unit-id", _PACKAGE]
    system.run_tool([*command, "-O", "-dynamic-too", "-c", source])
    shared = home / f"libHS{_PACKAGE}-ghc{GHC_VERSION}.so"
    system.run_tool([*command, "-dynamic", "-shared", source.with_suffix(".dyn_o"), "-o", shared])
    (home / "packages" / f"{_PACKAGE}.conf").write_text(_DESCRIPTION)
    library = _library_folder(ghc)
    databases = [f"--global-package-db={library / 'package.conf.d'}", f"--package-db={home / 'packages'}"]
    system.run_tool([library / "bin" / "ghc-pkg", "recache", *databases])
