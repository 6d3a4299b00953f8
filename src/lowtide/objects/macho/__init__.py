"""Mach-O, as object files and as text for Apple's assembler, which is LLVM's.

Note [Atoms]
Mach-O has no comdats, and no section for each function. Its linkers instead cut a section at every symbol, and then
drop, merge and reorder those atoms. So whatever stands alone needs a symbol, even a constant or a jump table, and a
label within a function must have none. Only a distance within one atom is known before linking, and a relocation
reaches such a label as an offset from its atom's symbol.

A file says whether it may be cut up. One with prefix data, or with an alias of the middle of a variable, may not.
"""
