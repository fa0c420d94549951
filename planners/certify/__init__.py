"""Proofs that values are near the optimum, and nothing else. docs/guarantees.md argues them."""
