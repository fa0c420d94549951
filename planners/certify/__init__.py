"""Checks that given values are near the optimum. Nothing here solves a model.

A proof takes the user's model, the values, and perhaps a hint, which it checks. Where it needs a
derived model, it makes that model itself, and says for which backups the derivation is valid.
"""
