"""Windows, with Microsoft's linker and C library."""

from typing import Final

from lowtide.targets.x86_64.windows import WITH_MSVC

ABI: Final = WITH_MSVC
