"""Several models as one: the folds of a run, and blends."""
