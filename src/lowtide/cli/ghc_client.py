"""What GHC runs as each of its tools. It is a script that imports nothing of Lowtide's: see Note [Serving GHC]."""

import _socket
import os
import sys

SOCKET_VARIABLE = "LOWTIDE_GHC_SOCKET"


def _ask(words: list[str]) -> int:
    """Have `lowtide-ghc` do the work, and give its status. Raises `OSError` if it is busy or cannot be reached."""
    path = os.environ.get(SOCKET_VARIABLE, "")
    server = _socket.socket(_socket.AF_UNIX)
    os.lockf(os.open(os.path.join(os.path.dirname(path) or os.devnull, "lock"), os.O_CREAT | os.O_RDWR), os.F_TLOCK, 0)
    server.connect(path)
    server.sendall(os.fsencode("\0".join(words)))
    server.shutdown(_socket.SHUT_WR)
    return ord(server.recv(1) or b"\1")


if __name__ == "__main__":
    try:
        sys.exit(_ask(sys.argv[1:]))
    except OSError:
        os.execv(sys.executable, [sys.executable, "-Pm", "lowtide.cli.ghc_tools", *sys.argv[1:]])
