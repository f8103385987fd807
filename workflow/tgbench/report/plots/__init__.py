"""Figures. Each comes with a caption, which is never drawn inside the image."""
