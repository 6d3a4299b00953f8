"""What every layer needs and no compiler is about: errors, files and the user's cache."""
