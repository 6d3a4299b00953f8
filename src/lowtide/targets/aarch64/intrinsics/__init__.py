"""The intrinsics of AArch64, which load only when a module calls one. See Note [Target intrinsics].

table       a row for each intrinsic that is one instruction
variants    the forms that a row stands for: one for each arrangement of lanes
selection   how a variant becomes its instruction
expansions  the intrinsics that are ordinary operations
lookup      finds one or the other by name
"""
