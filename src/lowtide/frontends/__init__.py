"""The input languages, each of which ends in the graph."""
