"""SPARC V9 Linux."""
