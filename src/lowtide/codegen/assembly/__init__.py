"""Inline assembly, as GCC does it: choose places from the constraints, and fill in the template.

syntax      what a target says: its constraint letters, its registers' names and how it spells operands
binding     choose an alternative, and for each operand a constant, a class of registers or memory
lowering    convert the operands in the graph to legal values for those places
slots       the registers that one statement needs, and those of them that must be chosen in advance
selection   one machine instruction, with the copies round it
template    the text, once registers are allocated and the frame is laid out

Lowtide encodes none of it. The driver gives the text of the whole module to the system's assembler.
"""
