"""The estimator, and what the commands for a user's own data do. The benchmark never imports this package."""
