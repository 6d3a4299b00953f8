"""Cmm: procedures whose frames and objects a collector can see."""
