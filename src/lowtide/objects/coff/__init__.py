"""COFF for x86-64: objects, assembly text, and the unwind tables of Windows."""
