"""Translate ordinary Python functions to the builder's code, for `lowtide.native`.

`program.py` is the place to start. It walks each function's syntax tree with `statements.py` and `expressions.py`, in
which every name stands for an item: a constant, or some of the builder's values. An item's kind is its static type.

Note [Python's numbers and NumPy's]
NumPy lets a Python number take the type of the NumPy number that it meets, and only Python's raise on a division by
zero. So a kind says whose number it is. After `total = 0` and a loop of `total += a[i]`, that depends on whether the
loop ran. Such a number carries a flag that says which it is, and its Python value too if NumPy's type is narrower. Most
operations give the same either way and read neither, so the optimiser removes both. Any other is computed both ways. A
number that may also be NumPy's in Python's width, as `numpy.sqrt(total)` may, is *mixed*, and has a second flag.

Note [Kinds by iteration]
A loop's variables and a function's result need their kinds before the code that decides them has been seen. A walk
assumes the kinds found so far, and widens each that proves too narrow. If any was, its code is dropped and the function
is walked again. Kinds only widen, so this ends, usually after two or three walks.
"""
