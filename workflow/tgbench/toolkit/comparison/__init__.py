"""Ranking models on a user's file: the workflow that `compare` runs, and what it writes."""
