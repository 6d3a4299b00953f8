"""Reef: a small ML, compiled with `lowtide.stg`. docs/functional-tutorial.md explains it."""
