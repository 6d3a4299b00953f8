"""The code generator. It is the same for every target: `target.Target` is all that it knows of one."""
