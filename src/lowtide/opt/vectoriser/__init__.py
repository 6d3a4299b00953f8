"""The loop vectoriser.

choice         the pass: which loops are worth a close look, and the remarks
vector_loop    one loop, from its analysis to its checks at run time
paths          its branches, as conditions and selects
body           its expressions, in the forms that suit vectors, by way of `ranges`
carried        the values that it carries from one trip to the next
values         its values, for several trips at once
memory         its loads and stores, for several trips at once
overlaps       when those may be reordered
"""
