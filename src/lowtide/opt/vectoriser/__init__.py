"""The loop vectoriser. `choice` is the way in."""
