"""The `bellman-grid` command: a module for each subcommand, and what they share."""
