"""Load what `rescue_code.py` builds, and tell it where glibc's routines start. See Note [Leaving with no guard]."""

import ctypes
import struct
from collections.abc import Iterator
from typing import Final

from lowtide.jit.hosts.interface import Load
from lowtide.jit.loader.process import HOST
from lowtide.jit.traps.rescue import ROUTINES
from lowtide.support.host import machine

MOST_ROUTINES: Final = 512

_FORWARDERS: Final = ("ato", "strto", "__isoc23_strto", "qsort", "vs", "vf", "vp")  # which end by jumping to another
_LONGEST_FORWARDER: Final = 48  # bytes


def load_rescue(load: Load) -> None:
    symbols = load("lowtide.jit.hosts.linux.rescue_code", "rescue_module")
    starts: dict[int, int] = {}
    for name, rule in ROUTINES.items():
        if address := HOST.look_up_in_process(name):
            for start in address, *(_first_jump(address) if name.startswith(_FORWARDERS) else ()):
                starts.setdefault(start, rule)
    table = b"".join(struct.pack("QQ", *row) for row in starts.items())
    ctypes.memmove(symbols["routines"], table, len(table))
    ctypes.PYFUNCTYPE(None)(symbols["install"])()


def _first_jump(start: int) -> Iterator[int]:
    """Where a short function seems to jump to. A wrong guess is harmless, unless it is just where another starts."""
    code = ctypes.string_at(start, _LONGEST_FORWARDER + 4)
    if machine() == "x86_64":
        if 0 <= (at := code.find(b"\xe9", 0, _LONGEST_FORWARDER)):
            yield (start + at + 5 + int.from_bytes(code[at + 1 : at + 5], "little", signed=True)) % (1 << 64)
        return
    for index, [word] in enumerate(struct.iter_unpack("<I", code)):
        if word >> 26 == 0b000101:
            yield start + 4 * (index + (word & 0x1FFFFFF) - (word & 0x2000000))
            return
