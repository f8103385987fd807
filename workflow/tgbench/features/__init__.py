"""Numeric representations of words and texts: vocabularies, word vectors and encoders."""
