"""The SPARC V9 target, for Linux."""
