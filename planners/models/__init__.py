"""The MDP, policies, and a reader for each form that a model comes in."""
