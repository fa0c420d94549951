"""What a command works on: a grid world or a named model, each with its own formats."""
