"""Lowtide: an optimising native-code back end."""

from lowtide.errors import Error
from lowtide.version import VERSION as __version__

__all__ = ["Error", "__version__"]
