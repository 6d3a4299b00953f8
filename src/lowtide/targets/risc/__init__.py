"""What the load-store targets with 32-bit instructions share. It is no target itself."""
