"""The intrinsics of x86-64, which load only when a module calls one. See Note [Target intrinsics].

table         a row for each intrinsic that is one instruction
instructions  the forms that only those rows use
rows          how a row is read, and checked against a call
selection     how a row becomes its instruction
expansions    the intrinsics that are ordinary operations
lookup        finds one or the other by name
"""
