"""The report of an evaluation: one HTML file that needs no script and no network."""
