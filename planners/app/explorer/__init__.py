"""The explorer. `session` is its state and knows no pygame; the rest draw it and drive it."""
