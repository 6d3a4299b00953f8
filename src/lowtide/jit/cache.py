"""Keep compiled code in a folder, under a digest of everything that it was made from.

An entry is written whole and then renamed, so writers need no lock. It opens with a digest of its key
and content, so a damaged or misplaced one counts as absent, and is replaced.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lowtide.driver.sources import InMemory, Source
from lowtide.jit.interface import Description
from lowtide.support.errors import InputError
from lowtide.support.files import write_file
from lowtide.support.user_cache import compiler_stamp

Compiled = tuple[bytes, dict[str, Description]]


def _identify(source: Source) -> dict[str, str]:
    if isinstance(source, InMemory):
        return {"name": source.name, "fingerprint": source.fingerprint()}
    return {"name": source.name, "text": source.text}


class Entry:
    def __init__(
        self,
        folder: str | os.PathLike[str],
        inputs: Sequence[Source],
        target: str,
        level: int,
        given: Iterable[str] = (),
    ) -> None:
        key = json.dumps([compiler_stamp(), target, level, sorted(given), list(map(_identify, inputs))])
        self._path = Path(os.path.expanduser(folder), hashlib.sha256(key.encode()).hexdigest())

    def _digest(self, content: bytes) -> bytes:
        return hashlib.sha256(self._path.name.encode() + content).digest()

    def read(self) -> Compiled | None:
        try:
            whole = self._path.read_bytes()
        except OSError:
            return None
        digest, content = whole[:32], whole[32:]
        if digest != self._digest(content):
            return None
        interface, _, data = content.partition(b"\n")
        return data, json.loads(interface)

    def write(self, compiled: Compiled) -> None:
        """Store compiled code. A failure is ignored, since a cache that cannot be written is merely slow."""
        content = json.dumps(compiled[1]).encode() + b"\n" + compiled[0]
        with contextlib.suppress(OSError, InputError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_file(str(self._path), self._digest(content) + content)
