"""The text of an input, as every reader is given it."""

from lowtide.support.files import check_input, trying_to


class Input:
    """A source file's text, and its name, which chooses its language.

    The text has no byte-order mark, and its lines end in `\\n`, however it was saved.

    Bytes that are not UTF-8 are kept as surrogates: they are harmless in a comment, and a string gets them back.
    """

    __slots__ = ("name", "text")

    def __init__(self, name: str, content: str | bytes) -> None:
        text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
        self.name = name
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_bitcode(content: bytes) -> bool:
    return content.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b"))


def read_file(path: str) -> Input:
    return Input(path, read_bytes(path))


def read_bytes(path: str) -> bytes:
    with trying_to(f"read {path}"), open(path, "rb") as stream:
        check_input(path, stream.fileno())
        return stream.read()
