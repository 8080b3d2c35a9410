"""Writing predictions. The output's extension chooses the format."""
