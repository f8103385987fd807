"""Corpora: reading files, cleaning, and splitting."""
