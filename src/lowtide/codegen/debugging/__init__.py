"""Tell a debugger where a function's variables are: `values.py` follows them, and `description.py` writes them down.

Note [Snapshots]
Every stage hands an instruction's line on to whatever it makes of the instruction. So the line carries the rest, as its
`context`: first a snapshot of what the variables hold, and after allocation one of where they are.
"""
