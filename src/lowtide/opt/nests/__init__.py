"""Plan and transform loop nests, on the vectoriser's loop tree. `docs/loops.md` shows what each step does.

choice         the pass: which nests are worth a close look, and the remarks
planner        tries a few arrangements of a nest, and applies the cheapest
dependences    which loops carry dependences, and what must be tested for the answers to hold
rearrange      distribution, interchange, fusion, unswitching and index-set splitting
promotion      scalar replacement: array elements that are kept in registers across a loop
schedule       the search for the loop that gives the lanes and the loop that is unrolled and jammed
estimate       what a nest costs under such a schedule
skewing        jamming rows that depend on each other, as a wavefront
tiling         blocks for the caches, with accumulators in a buffer and panels packed
frame          what a transformed nest asks of its function's stack frame
"""
