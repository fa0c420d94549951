"""Linear systems and graphs."""
