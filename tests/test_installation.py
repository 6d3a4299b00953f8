"""Installed in a new environment, far from the checkout, the command builds an example that runs."""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

import pytest

from lowtide.targets import NAMES
from tests.toolchain import ROOT, Toolchain, run_tool

ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LOWTIDE_MYPYC")}


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], env=ENVIRONMENT, check=True)


def as_wheel(project: Path) -> str:
    pip("wheel", "--no-deps", "--wheel-dir", project / "dist", project)
    [wheel] = project.glob("dist/*.whl")
    return str(wheel)


def as_git_url(project: Path) -> str:
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Everything"]):
        run_tool(*git, *step, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_install_and_build_an_example(package: Callable[[Path], str], tmp_path: Path) -> None:
    project, home = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    venv.create(home)
    pip("--python", home / "bin/python", "install", package(project))
    shutil.rmtree(project)

    assert list(home.glob("lib/*/site-packages/lowtide/py.typed"))
    run_tool(home / "bin/lowtide", "explore", ROOT / "examples/hello.ll", cwd=tmp_path, env=ENVIRONMENT)
    assert "class Explorer" in (tmp_path / "hello.html").read_text("utf-8")
    for target in NAMES:
        arguments = ["build", ROOT / "examples/hello.ll", "--target", target, "-o", target]
        run_tool(home / "bin/lowtide", *arguments, cwd=tmp_path, env=ENVIRONMENT)
        assert Toolchain(target, tmp_path).run(tmp_path / target) == "Hello from Lowtide\n"
    if package is as_wheel:  # the runtime is compiled from the installed sources, with no other program
        (tmp_path / "answer.stg").write_text("main () = print_int 42;")
        bare = {**ENVIRONMENT, "PATH": "", "XDG_CACHE_HOME": str(tmp_path)}
        assert run_tool(home / "bin/lowtide", "run", "answer.stg", cwd=tmp_path, env=bare) == "42\n"
