"""The scalar loop passes, a file for each. They share these, as the vectoriser and the planner of nests do:

preheaders     one block ahead of each loop, for what is moved out of it
small_loop     a view of an innermost loop that is small enough to analyse in full
expander       nodes for the forms of scalar evolution, and for tests of them
remarks        what `--remarks` says about a loop
"""
