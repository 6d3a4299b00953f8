"""A small Scheme on `lowtide.cmm`."""
