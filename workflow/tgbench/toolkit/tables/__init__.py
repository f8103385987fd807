"""A user's table as the input of a command, and the copy of it that a command writes."""
