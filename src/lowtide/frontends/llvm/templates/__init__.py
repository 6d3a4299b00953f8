"""Read the bodies of a large module quickly, by parsing each shape of line only once.

Note [Templates]
A front end prints the same few lines over and over, and only the names in them differ. So the names are cut out of a
body, and what is left of a line is its shape. The general parser reads a shape once, with a placeholder for each
name, and the nodes that it makes become a template. Every line of that shape is then built by filling the
template in. A line that has no template goes to the general parser, which shares the same state.

There is no second grammar here, and no positions. If anything is wrong or unusual, the work is dropped, and the general
parser reads the whole body again and reports what it finds.

Note [Variables while reading]
Half of an unoptimised function is loads, stores and lifetime markers of its local variables. A first look at the
templates finds the blocks, and the slots that are only loaded and stored, field by field. The blocks are then built
dominators first, with those fields in SSA form, and so their slots and accesses are never made. The name of such a slot
is never defined, so a use that was overlooked could only be an error. `promote` does the harder slots.
"""
