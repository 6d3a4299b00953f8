"""Calls between Python and the modules of `lowtide.cmm`."""
