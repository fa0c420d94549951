"""The explorer. `session` is its state and knows nothing of pygame; the rest draw it and drive it."""
