"""Reading data files as examples, splitting them, and writing predictions."""
