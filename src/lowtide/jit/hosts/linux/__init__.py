"""Linux, with glibc."""
