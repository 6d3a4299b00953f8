"""The optional features that a function's attributes give it. Only intrinsics use them. They have LLVM's names."""

import re
from functools import cache
from typing import Final

from lowtide.ir.requests import value_of

# What each word of "target-features" brings, by a pattern for the word.
_BROUGHT: Final = {
    "crc|aes|sha2|sm4|rdm|dotprod|i8mm": "",
    "crypto": "aes sha2",
    "sha3": "sha2",
    r"v8\.[1-3]a": "crc rdm",
    r"v8\.[45]a|v9a": "crc rdm dotprod",
    r"v8\.[6-9]a|v9\.\da": "crc rdm dotprod i8mm",
}
_KNOWN: Final = frozenset("crc aes sha2 sha3 sm4 rdm dotprod i8mm".split())
# What each processor has, by a pattern for its name. The first that matches counts.
_CPUS: Final = {
    r"apple-(m\d|a1[3-9])|neoverse-v1|ampere1.*": "crc aes sha2 sha3 rdm dotprod",
    r"cortex-(a[56]5|a7[5-8]|x1).*|neoverse-[en]1": "crc aes sha2 rdm dotprod",
    r"cortex-(a[57]\d\d|x\d+)|neoverse-.*": "crc rdm dotprod i8mm",
    r"cortex-a\d\d|apple-.*|thunderx.*": "crc aes sha2",
}


@cache
def features_for(attributes: frozenset[str]) -> frozenset[str]:
    cpu = value_of(attributes, "target-cpu")
    found = next((has.split() for name, has in _CPUS.items() if re.fullmatch(name, cpu)), []) if cpu else []
    for word in [word[1:] for word in attributes if word[0] == "+"]:
        found += next(([word, *more.split()] for name, more in _BROUGHT.items() if re.fullmatch(name, word)), [])
    return _KNOWN.intersection(found).difference([word[1:] for word in attributes if word[0] == "-"])
