"""The code that AArch64 and SPARC share, as load-store targets with 32-bit instructions. It is no target itself."""
