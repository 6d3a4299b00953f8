"""What all of the stand-in's classes share: llvmlite's kinds of error, and the refusal of what is not offered."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from lowtide.support.errors import Error, InputError

_T = TypeVar("_T")


class NotOffered(Error, NotImplementedError, AttributeError):
    """A part of `llvmlite.binding` that the stand-in lacks. `hasattr` says that it is absent."""

    def __init__(self, what: str) -> None:
        super().__init__(f"Lowtide's stand-in for llvmlite.binding does not offer {what}")


class Refused(InputError, RuntimeError):
    """Wrong or unsupported input, for which llvmlite raises a RuntimeError."""


@contextmanager
def as_runtime_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refused(error.cause, error.place) from None


def checked(value: object, wanted: type[_T], advice: str) -> _T:
    """Refuse an argument of the wrong class, and say what makes one of the right class."""
    if not isinstance(value, wanted):
        raise Refused(f"this must be a {wanted.__name__}, not {type(value).__name__}: {advice}")
    return value


class Handle:
    """An object that llvmlite would have to free. Its attributes are only those that its class declares."""

    __slots__ = ("__weakref__", "closed")

    def __init__(self) -> None:
        self.closed = False

    def close(self) -> None:
        self.closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        raise NotOffered(f"`{type(self).__name__}.{name}`")

    def __setattr__(self, name: str, value: object) -> None:
        try:
            super().__setattr__(name, value)
        except AttributeError:
            raise NotOffered(f"setting `{type(self).__name__}.{name}`") from None
