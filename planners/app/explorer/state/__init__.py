"""What the explorer holds and can do, with no display. `session` ties it together."""
