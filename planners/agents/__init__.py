"""Agents: playing them, training them, grading them and finding their bugs."""
