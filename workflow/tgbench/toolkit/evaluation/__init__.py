"""Scoring a fitted classifier on labelled texts."""
