"""Tables as cells of text, and their Markdown and LaTeX forms."""
