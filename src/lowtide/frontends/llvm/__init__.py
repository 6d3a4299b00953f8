"""LLVM IR text: the reader and the printer."""
