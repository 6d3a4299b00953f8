"""Vectorise straight-line code: superword-level parallelism, after Larsen and Amarasinghe.

seeds      the pass: finds adjacent stores, long sums and vectors built from scalars, and keeps what pays
packing    makes the vector of a bundle of scalars, from the vectors of their operands
accesses   finds the runs of loads and stores within which accesses may move, and says which can be merged
"""
