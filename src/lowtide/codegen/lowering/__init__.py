"""Rewrite a graph until its types, operations and calls are ones that the target has."""
