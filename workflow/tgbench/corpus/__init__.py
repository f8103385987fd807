"""Corpora: downloading, reading and writing files, cleaning, and splitting."""
