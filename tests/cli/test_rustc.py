"""`lowtide-rustc`, under cargo."""

import os
import sys
from pathlib import Path

from lowtide.support.version import PRODUCER
from tests.toolchain import run_tool

PACKAGE = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
FILES = {
    "Cargo.toml": PACKAGE.format("app") + '[dependencies]\nsums = { path = "sums" }\n[profile.release]\nlto = true\n',
    "src/main.rs": 'fn main() { println!("{}", sums::of_squares(10)); }',
    "sums/Cargo.toml": PACKAGE.format("sums"),
    "sums/src/lib.rs": "pub fn of_squares(n: u64) -> u64 { (0..n).map(|x| x * x).sum() }",
    "lowtide-rustc": f"#!{sys.executable}\nfrom lowtide.cli.start import main_rustc\nraise SystemExit(main_rustc())",
}


def test_cargo_builds_a_library_and_a_program(tmp_path: Path) -> None:
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "lowtide-rustc").chmod(0o755)
    environment = os.environ | {"RUSTC_WRAPPER": str(tmp_path / "lowtide-rustc"), "MAKEFLAGS": ""}
    assert run_tool("cargo", "run", "--quiet", "--offline", "--release", cwd=tmp_path, env=environment) == "285\n"
    [library] = tmp_path.glob("target/release/deps/libsums-*.rlib")
    assert PRODUCER.encode() in library.read_bytes()
    assert PRODUCER.encode() in (tmp_path / "target/release/app").read_bytes()
