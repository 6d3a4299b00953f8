"""ELF, as object files and as text for the GNU assembler."""
