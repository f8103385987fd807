"""Code that several models share, or that is too long for a model's own file."""
