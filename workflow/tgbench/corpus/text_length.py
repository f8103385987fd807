"""The default limits at which models truncate a text."""

# The published corpora are read within these limits, unless their own settings differ.
DEFAULT_MAX_WORDS = 400
DEFAULT_MAX_TOKENS = 128
