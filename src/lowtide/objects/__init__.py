"""Object files: sections of items, written as ELF or as assembly text."""
