"""Making programs from Python: the builder, `records/` for collected data, and `terms/` for functional programs."""
