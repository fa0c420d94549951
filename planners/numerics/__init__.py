"""Compiled loops, threads and graph searches. Nothing here knows what an MDP is."""
