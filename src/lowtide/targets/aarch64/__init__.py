"""The AArch64 target, for Linux and macOS."""
