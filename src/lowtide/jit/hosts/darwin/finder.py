"""The callback through which Apple's unwinder asks about an address that is in none of dyld's images."""

import struct


def finder_code(header: int) -> bytes:
    """Code for `find(address, sections)`, which says that any address is in an image with this header and no tables."""
    code = [
        0x580000C2,  # ldr x2, header
        0xA9007C22,  # stp x2, xzr, [x1]
        0xA9017C3F,  # stp xzr, xzr, [x1, 16]
        0xF900103F,  # str xzr, [x1, 32]
        0x52800020,  # mov w0, 1
        0xD65F03C0,  # ret
    ]
    return struct.pack("<6IQ", *code, header)
