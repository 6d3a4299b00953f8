"""The optimiser. `pipeline` lists the passes; each has a file."""
