"""Real programs, compiled from the same IR by Lowtide and by clang -O2. Run `make benchmark`."""
