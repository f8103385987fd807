"""What `predict` adds to a model's probabilities: out-of-scope flags, nearest rows, and a fast student."""
