"""The choice head, which picks one of several options."""
