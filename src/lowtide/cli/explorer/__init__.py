"""`lowtide explore`: recording a compile, and write it up as one page for a browser."""
