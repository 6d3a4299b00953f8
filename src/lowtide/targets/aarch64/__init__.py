"""AArch64 Linux."""
