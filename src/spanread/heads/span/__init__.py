"""The span head, which finds the best span of a text."""
