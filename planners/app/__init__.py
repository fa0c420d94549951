"""The `bellman-grid` command: the one place where the planners meet the grid world."""
