"""Tables, figures and pages from the analysis of finished runs."""
