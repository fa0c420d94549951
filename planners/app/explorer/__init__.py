"""The explorer: its `state`, and a folder for each front end that shows and drives it."""
