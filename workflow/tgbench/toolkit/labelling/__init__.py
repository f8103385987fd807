"""Selecting rows to label or review, exporting them, and merging their labels back."""
