"""`lowtide explore`: watch a compile, and write it up as one page for a browser."""
