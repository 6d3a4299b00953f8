"""The functions that a built module calls, and that the JIT supplies. `failed_checks.py` has one more."""

from typing import Final

# `void lowtide_print(char *text)` writes text from `malloc`, and frees it. A module has a default, which uses `printf`.
PRINT: Final = "lowtide_print"
# There is no default for this one. See Note [Parallel loops].
PARALLEL: Final = "lowtide_parallel"
