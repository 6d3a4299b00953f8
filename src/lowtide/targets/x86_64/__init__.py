"""The x86-64 target, from SSE2 to AVX-512.

cpus, native, features          which features a function has, and what the optimiser knows of them
registers, encoding, forms      how instructions are declared, encoded and printed
instructions, rules, selector   scalar code
vector_instructions, vectors    the tables for vectors, which load only when a function has some
vector_selector                 their selector, which is built on `masks` and `operands`
shuffles, wide_shuffles         the choice of instructions for a shuffle
idioms, group_sums              what several operations on vectors are one instruction for
intrinsics/                     the intrinsics, which load only when a module calls one
frame, peepholes, upper_halves  what follows register allocation; `jumps` follows layout
system_v, win64, vector_groups  the two calling conventions, and what they share
windows, windows_frame, msvc    the rest of the ABI on Windows
elf, loading                    the object format on Linux, and what the JIT needs
"""
