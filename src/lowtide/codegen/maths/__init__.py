"""Expand the maths functions in line, from arithmetic that works on scalars and on vectors of any length.

expansion      chooses the formula for each opcode
reals          the notation that the formulae are written in
exponentials   exp and its kin, the hyperbolic functions and the error functions
logarithms     log and its kin, the inverse hyperbolic functions and pow
trigonometry   sin, cos, tan and their inverses
quadrants      the reduction of an angle of any size
rounding       floor and its kin, where the processor lacks them
coefficients   the constants and polynomials, which a script derives

Note [One answer]
An argument gives the same bits whether it is a scalar or in any lane of any vector, so a result does not depend on
which version of a loop computed it. Each function therefore has one formula, whose nodes have no flags that would let a
later stage round them otherwise. A product is fused with a sum wherever the formula says `mul_add` and the processor
can. An instruction that only vectors have stands in only for steps that are exact. A rare path changes only the lanes
that need it. No approximation is folded by the host's own library.
"""
