"""Cmm: the imperative language under STG, in which the collector's pointers differ from plain words."""
