"""The loop passes, a file for each. They share these, as the vectoriser does:

preheaders     one block ahead of each loop, for what is moved out of it
small_loop     the view of an innermost loop that is small enough to analyse in full
recurrences    the values that change by the same amount on every trip
trips          how many trips a loop is sure to make
accesses       the loads and stores whose addresses are recurrences
ahead          how a loop that makes several trips at once is joined to the original
"""
