"""Containers' quotas, and make's jobserver."""

import os
import sys
from pathlib import Path

import pytest

from lowtide.support.cores import job_slots, quotas
from tests.toolchain import run_tool


def test_quotas_of_both_versions(tmp_path: Path) -> None:
    files = {
        "cpu.max": "max 100000",
        "pod/cpu.max": "250000 100000",
        "pod/job/cpu.max": "50000 100000",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "400000",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert quotas("0::/pod/job\n", str(tmp_path)) == [3, 1]
    assert quotas("5:cpuset:/old\n4:cpu,cpuacct:/old\n", str(tmp_path)) == [4]
    assert quotas("0::/\n", str(tmp_path)) == quotas("", str(tmp_path)) == []


def test_tokens_are_taken_from_a_named_pipe_and_given_back(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    os.mkfifo(path := tmp_path / "jobserver")
    monkeypatch.setenv("MAKEFLAGS", f"-j4 --jobserver-auth=fifo:{path}")
    with open(path, "r+b", buffering=0) as pipe:
        pipe.write(b"abc")
        with job_slots(3) as first, job_slots(8) as second, job_slots(8) as third:
            assert (first, second, third) == (3, 2, 1)
        assert sorted(pipe.read(9)) == sorted(b"abc")


def test_under_make(tmp_path: Path) -> None:
    (tmp_path / "ask.py").write_text("from lowtide.support.cores import job_slots\nwith job_slots(8) as n: print(n)\n")
    (tmp_path / "Makefile").write_text(f"all:\n\t+@{sys.executable} ask.py\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    assert [run_tool("make", *flags, cwd=tmp_path, env=environment) for flags in (["-j3"], [])] == ["3\n", "8\n"]


def test_descriptors_that_are_not_the_jobservers_are_left_alone(monkeypatch: pytest.MonkeyPatch) -> None:
    with open(__file__) as other:
        monkeypatch.setenv("MAKEFLAGS", f"-j4 --jobserver-auth={other.fileno()},{other.fileno()}")
        with job_slots(4) as granted:
            assert granted == 1
