"""Scores, statistics, rankings and verdicts of finished runs. Nothing here formats or draws."""
