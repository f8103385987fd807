"""Layers and sparse operations that several models share."""
