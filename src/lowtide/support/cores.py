"""How many cores this process may use: by its affinity, its container's quota, and make's jobserver."""

import math
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

_CONTROL_GROUPS: Final = "/sys/fs/cgroup"
_JOBSERVER: Final = r"--jobserver-(?:auth|fds)=(\S+)"


def available_cores() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *quotas(_contents("/proc/self/cgroup"), _CONTROL_GROUPS)])


def quotas(memberships: str, root: str) -> list[int]:
    """The limits, in cores, of a process's control groups and of those above them, in either version of the files."""
    found = []
    for controllers, group in re.findall(r"(?m)^\d+:(|(?:\w+,)*cpu(?:,\w+)*):(/.*)$", memberships):
        steps = group.rstrip("/").split("/")
        for depth in range(1, len(steps) + 1):
            folder = os.path.join(root, controllers, *steps[:depth])
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            numbers = " ".join(_contents(os.path.join(folder, name)) for name in names).split()
            if len(numbers) == 2 and all(number.isdecimal() and int(number) for number in numbers):
                found.append(math.ceil(int(numbers[0]) / int(numbers[1])))
    return found


def _contents(path: str) -> str:
    with suppress(OSError), open(path, errors="surrogateescape") as stream:
        return stream.read()
    return ""


@contextmanager
def job_slots(wanted: int) -> Iterator[int]:
    """Give how many jobs may run, up to `wanted`. Under a jobserver each but the first needs a free token."""
    flags = os.environ.get("CARGO_MAKEFLAGS") or os.environ.get("MAKEFLAGS", "")
    servers = re.findall(_JOBSERVER, flags.partition(" -- ")[0]) if wanted > 1 else []
    pipe = _open_jobserver(servers[-1]) if servers else None
    if pipe is None:
        yield 1 if servers else wanted
        return
    tokens = b""
    try:
        with suppress(BlockingIOError):
            tokens = os.read(pipe, wanted - 1)
        yield 1 + len(tokens)
    finally:
        os.write(pipe, tokens)
        os.close(pipe)


def _open_jobserver(address: str) -> int | None:
    """Open the jobserver's pipe afresh, so that reading without waiting changes nothing for its other users.

    Make closes the two descriptors for most commands, and their numbers may since have been used for other files.
    """
    paths = [address[5:]] if address.startswith("fifo:") else [f"/proc/self/fd/{end}" for end in address.split(",")]
    with suppress(OSError):
        first, last = os.stat(paths[0]), os.stat(paths[-1])
        if stat.S_ISFIFO(first.st_mode) and os.path.samestat(first, last):
            return os.open(paths[0], os.O_RDWR | os.O_NONBLOCK | os.O_CLOEXEC)
    return None
