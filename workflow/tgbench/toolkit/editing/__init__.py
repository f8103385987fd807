"""Copying a user's file with new cells in one column, and everything else unchanged."""
