"""Optimise a module with a collector before its stack is laid out, by a round trip through the graph.

Note [Opaque objects]
Once the stack is laid out, a call is a jump and an object is some stores, and little can be done with either. So the
recorded instructions go through the optimiser first. There arithmetic, variables, control and calls are the graph's
own. An object has a type that only comparisons and choices take, and each other instruction is one node that the
optimiser cannot see into. So no pass can make a pointer into an object, or lose track of what is a pointer.
"""
