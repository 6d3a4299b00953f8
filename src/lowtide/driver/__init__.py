"""One compile from end to end, on one core or several."""
