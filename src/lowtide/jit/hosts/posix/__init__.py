"""What the systems that have POSIX signals and threads share."""
