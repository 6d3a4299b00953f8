"""The AArch64 target, for Linux."""
