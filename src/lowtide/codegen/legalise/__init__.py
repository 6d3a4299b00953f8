"""Legalise vectors: make every one a type and an operation that the processor has.

operations    first, whatever their length: use the processor's idioms, and expand what it lacks
indices       the addresses of gathers and scatters, as a base, indices and a scale
splitting     then split each node into registers, or failing that into scalars
parts         one vector as a list of legal values, and how those are regrouped
halves        shuffles for a processor that moves lanes only within half a register
accesses      loads and stores of parts, masked ones too

Note [Legal vectors]
A legal vector has a power of two of lanes, at least two, and fits in a register. A short one lies in the low part
of its register, with garbage above. Its lanes are integers of 8 to 64 bits or floats. A mask is legal only on a
processor that has mask registers; elsewhere a comparison gives integers as wide as its operands, with all their
bits alike, and SELECT and the masked accesses take those. LOW_HALF, HIGH_HALF and JOIN change a vector's length,
so a SHUFFLE's result is of the type of its operands.
"""
