"""Tables of one-line rules, shared by the simplifier and by instruction selection.

A rule is `PATTERN => RESULT`, then perhaps `if GUARD`; all three are S-expressions, and `#` starts a
comment. `{a b c}` writes several rules at once: every such group in a line steps together.

In a pattern, `(op x y)` matches an operation, with its commuted form if it has one. A name matches any
node, and the same node wherever it recurs; `_` matches any node; a number matches that constant, and
`(const c)` any constant. `op.nsw` asks for a flag, `op:word` or `x:word` for a class of types, and
`name@(op ...)` names an operation. The whole match is `self`. A vector matches as its lanes would.

A guard computes with integers, where a name that is bound to a constant is its unsigned value.
"""
