"""What a debugger is told of the source program, and how that stays true while the code changes.

Note [Variables beside the graph]
Nothing in the graph knows of variables, so `-g` cannot change the code. They are in a table beside it, `Graph.debug`.
That gives a node the point in the source that it came from, and each point says which value every variable has there.
The table names nodes weakly: it is among no node's uses, keeps nothing alive and makes no nodes.

So a variable's value belongs to the line that is shown, wherever that line's instruction has moved. It is shown if
some register or spill slot is sure to hold it, and otherwise it is optimised out.

A pass needs to do nothing. A node that it makes or copies shows no variables that a loop changes. A value
that it replaces is followed through `latest`. Whatever else it has made untrue, `upkeep.py` finds and drops after it.
Promotion, inlining and block duplication do tell the table what they did, since too much would be lost otherwise.
"""
